"""Rules that decide whether a difference between the two sides is tolerated."""
