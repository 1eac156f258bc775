"""The properties that every optimized program must have."""
