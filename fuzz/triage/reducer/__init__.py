"""The graph reducer, which makes any failing program small and simple, whether generated or a user's model."""
