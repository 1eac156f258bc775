"""Edits of a program, with which a campaign searches for programs that fire a user pass."""
