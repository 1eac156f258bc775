"""Program generation: a family builds a pattern, and mutations edit the resulting graph."""
