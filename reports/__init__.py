"""Writes and reads the files of a campaign, and prints its results."""
