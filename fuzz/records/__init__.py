"""Typed records of findings and campaigns, without I/O."""
