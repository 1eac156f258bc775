"""Operand shapes and values for the operators whose schemas do not determine them."""

from ..call import RECIPES, Recipe
from . import containers, images, indexing, linear_algebra, numeric, sequence_models, shapes, text

__all__ = [
    "containers",
    "get_recipe",
    "images",
    "indexing",
    "linear_algebra",
    "numeric",
    "sequence_models",
    "shapes",
    "text",
]


def get_recipe(op: str) -> Recipe:
    """Return the recipe of `op`. An operator without one, such as that of a new opset, is treated as elementwise."""
    return RECIPES.get(op, numeric.draw_elementwise_call)
