"""Loads and runs a pass that the user supplies."""
