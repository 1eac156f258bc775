"""Example passes, which the documentation and the tests use."""
