"""A campaign: workers evaluate rounds of programs, and a coordinator merges their results in order."""
