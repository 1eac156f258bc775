"""`fusefuzz compare`: tests whether two model files compute the same, and locates a difference."""
