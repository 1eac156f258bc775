"""The built-in families and mutations, by key."""

from .families import FAMILIES
from .mutations import WEIGHTED_MUTATIONS

__all__ = ["FAMILIES", "WEIGHTED_MUTATIONS"]
