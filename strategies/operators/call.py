"""The result of a recipe, and the draws that recipes share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from ...programs import schemas, signatures
from ..builder import Builder, Shape
from ..tensor_values import ValueRange

# Excludes zero, so that a divisor, a scale or a variance is valid in an integer type too.
POSITIVE_RANGE = (1, 3)


@dataclass(frozen=True)
class Tensor:
    """An operand with random values. Without `dtype`, it has the type that is drawn for its formal input."""

    shape: Shape
    within: ValueRange | None = None
    dtype: DTypeLike | None = None


class Call:
    """The operands of one node, and those options whose values depend on the operands.

    An operand is a Tensor, a tuple of them (a sequence), a number or list (a constant), or None (omitted). An option
    becomes an attribute or an input, whichever the opset defines, and is left out if it is None or the opset has
    neither. Attributes that are not mentioned are drawn from the schema.
    """

    def __init__(self, *operands: Any, output_count: int = 1, **options: Any) -> None:
        self.operands = operands
        self.output_count = output_count
        self.options = options


# Takes the builder and the operator's name.
Recipe = Callable[[Builder, str], Call]
RECIPES: dict[str, Recipe] = {}


def register_recipe(*ops: str) -> Callable[[Recipe], Recipe]:
    def add_recipe(recipe: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(ops, recipe))
        return recipe

    return add_recipe


def draw_shape(builder: Builder, ranks: Sequence[int] = (2, 3, 4, 1)) -> list[int]:
    return builder.sizes(builder.pick(ranks))


def draw_optional[T](builder: Builder, value: T) -> T | None:
    """Return `value` or None with equal probability."""
    return builder.pick((None, value))


def has_option(builder: Builder, op: str, key: str) -> bool:
    """Return whether `op` has an attribute or an input named `key` at the builder's opset."""
    schema = schemas.get_schema(op, builder.opset)
    return key in schema.attributes or key in schema.inputs


def draw_flag(builder: Builder, op: str, key: str) -> int:
    """Draw 0 or 1 for the attribute `key`. Return 0 if the opset does not have it."""
    return builder.integer(0, 1) if has_option(builder, op, key) else 0


def draw_enumeration_value(builder: Builder, op: str, key: str) -> str | None:
    """Draw a legal value of the string attribute `key`. Return None if the opset does not have it."""
    if not has_option(builder, op, key):
        return None
    return builder.pick(signatures.get_enumeration_values(op, builder.opset, key))


def draw_indices(builder: Builder, shape: Shape, size: int) -> list[Any]:
    """Draw nested lists of indices into an axis of `size`. They may be negative from opset 11."""
    minimum = -size if builder.opset >= 11 and builder.one_in(3) else 0
    indices: list[Any] = builder.draw_values(shape, int, (minimum, size - 1)).tolist()
    return indices


def replace_size(shape: Shape, axis: int, size: int) -> list[int]:
    """Return a copy of `shape` that has `size` at `axis`."""
    result = list(shape)
    result[axis] = size
    return result
