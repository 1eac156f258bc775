"""One adapter for each built-in target. Modules without a docstring are copied verbatim into repro.py."""
