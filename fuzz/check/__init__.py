"""`fusefuzz check`: tests whether a target changes what a user's model computes."""
