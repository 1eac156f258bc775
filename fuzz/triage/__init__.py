"""Turns a failing program into a finding: bisect the passes, reduce the program, and compute an id."""
