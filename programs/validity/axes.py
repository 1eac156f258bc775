"""Rules for the options that select axes: `axes`, `axis` and `perm`."""

from ..operators import ARG_REDUCTIONS, GLOBAL_POOLS, REDUCTIONS, SOFTMAXES
from ..program import Node
from ..schemas import get_schema
from .reasons import ValidityReason
from .rule import NEGATIVE_INDEX_OPSET, ValidationContext, ValidityRule

MULTI_AXIS_OPERATORS = ("Slice", "Pad", "Resize", "Squeeze", "Unsqueeze", *REDUCTIONS)
SINGLE_AXIS_OPERATORS = ("Concat", "Split", "Gather", "Flatten", "LayerNormalization", *SOFTMAXES, *ARG_REDUCTIONS)
# The specification defines no result of these reductions for zero elements.
NON_EMPTY_REDUCTIONS = ("ReduceMean", *GLOBAL_POOLS, *ARG_REDUCTIONS)


def _get_axes_and_rank(node: Node, context: ValidationContext) -> tuple[list[int], int]:
    """Return the node's `axes` and the rank that they refer to. The list is empty if either is unknown."""
    result: tuple[list[int], int] | None = context.node_cache.get(node)
    if result is None:
        input_dims, axes = context.get_input_dims(node, 0), context.get_option(node, "axes")
        if input_dims is None or not isinstance(axes, list) or not all(isinstance(axis, int) for axis in axes):
            result = [], 0
        else:
            # The axes of Unsqueeze refer to its output.
            result = axes, len(input_dims) + (len(axes) if node.op == "Unsqueeze" else 0)
        context.node_cache[node] = result
    return result


def _get_minimum_axis(rank: int, opset: int) -> int:
    return -rank if opset >= NEGATIVE_INDEX_OPSET else 0


def _has_axes_out_of_range(node: Node, context: ValidationContext) -> bool:
    axes, rank = _get_axes_and_rank(node, context)
    return bool(axes) and (min(axes) < _get_minimum_axis(rank, context.opset) or max(axes) >= rank)


def _has_repeated_axis(node: Node, context: ValidationContext) -> bool:
    axes, rank = _get_axes_and_rank(node, context)
    return len(axes) > 1 and len({axis % rank for axis in axes}) != len(axes)


def _has_axis_out_of_range(node: Node, context: ValidationContext) -> bool:
    axis = node.attrs.get("axis")
    if axis is None and (attribute := get_schema(node.op, context.opset).attributes.get("axis")):
        axis = attribute.default
    input_dims = context.get_input_dims(node, 0)
    if input_dims is None or axis is None:
        return False
    rank = len(input_dims)
    # The axis of Flatten is a boundary between dimensions, so it may equal the rank.
    maximum_axis = rank if node.op == "Flatten" else rank - 1
    return not _get_minimum_axis(rank, context.opset) <= axis <= maximum_axis


def _reduces_empty_axis(node: Node, context: ValidationContext) -> bool:
    return 0 in (context.get_input_dims(node, 0) or ()) and 0 not in (context.get_output_dims(node) or ())


def _has_invalid_permutation(node: Node, context: ValidationContext) -> bool:
    input_dims, perm = context.get_input_dims(node, 0), node.attrs.get("perm")
    return input_dims is not None and perm is not None and sorted(perm) != list(range(len(input_dims)))


RULES = (
    ValidityRule(ValidityReason.AXIS_OUT_OF_RANGE, MULTI_AXIS_OPERATORS, _has_axes_out_of_range),
    ValidityRule(ValidityReason.AXIS_REPEATED, MULTI_AXIS_OPERATORS, _has_repeated_axis),
    ValidityRule(ValidityReason.AXIS_OUT_OF_RANGE, SINGLE_AXIS_OPERATORS, _has_axis_out_of_range),
    ValidityRule(ValidityReason.REDUCES_NO_ELEMENTS, NON_EMPTY_REDUCTIONS, _reduces_empty_axis),
    ValidityRule(ValidityReason.PERM_IS_NO_PERMUTATION, ["Transpose"], _has_invalid_permutation),
)
