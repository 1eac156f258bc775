"""Draws a value for any attribute of a schema, from its kind, its default and its documentation."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ...programs import dtypes, schemas, signatures
from ...programs.program import DType, Node
from ..attributes import draw_axes
from ..builder import Builder

FLOAT_VALUES = (0.5, 2.0, 0.0, -1.0, 1.0)
POSITIVE_FLOAT_VALUES = (1e-2, 0.5, 1e-12, 2.0)
# Float attributes that bound, stabilize or average something. A negative value has no meaning for them.
POSITIVE_FLOAT_PATTERN = re.compile(r"epsilon|clip|softcap|momentum|spatial_scale|lambd")
DTYPE_PATTERN = re.compile(r"to|(output_)?d(ata)?type|output_type")
PRECISION_PATTERN = re.compile(r"stash_type|.*precision")
# An integer attribute with a default of 0 or 1 is a flag, unless its name says that it counts something.
COUNT_PATTERN = re.compile(r"group|size|heads|dim$|_dims|height|width|ratio|dilation|output_mode|^k$")
# The first word of a description such as "A list of 3 (or 6 if bidirectional) activation functions" that is a count.
LIST_LENGTH_PATTERN = re.compile(r"list of (\d)")


@dataclass(frozen=True)
class AttributeRule:
    """`draw_value` draws the attributes of `kind` whose whole name matches `name_pattern`."""

    kind: str
    name_pattern: str | re.Pattern[str]
    draw_value: Callable[[Builder, Node, str], Any]


def draw_element_type(builder: Builder, allowed_types: tuple[DType, ...]) -> DType:
    """Draw one of `allowed_types`. Those that NumPy lacks have few kernels, so they are drawn less often."""
    return builder.pick([*filter(dtypes.is_native, allowed_types * 3), *allowed_types])


def _get_default(builder: Builder, node: Node, key: str) -> Any:
    return schemas.get_schema(node.op, builder.opset).attributes[key].default


def _get_input_rank(builder: Builder, node: Node) -> int:
    # A sequence has no tensor type. Each of its elements has at least one axis.
    if node.op == "ConcatFromSequence":
        return 1
    dims = builder.get_type(node.get_input(0)).dims
    builder.require(dims, "rank-not-known")
    return len(dims or ())


def _draw_result_type(builder: Builder, node: Node, key: str) -> int:
    result_types = signatures.get_signature(node.op, builder.opset).outputs[0].dtypes
    # The text that a number converts to is not specified.
    return dtypes.to_onnx_type(draw_element_type(builder, tuple(filter(dtypes.STRING.__ne__, result_types))))


def _draw_precision(builder: Builder, node: Node, key: str) -> int:
    return dtypes.to_onnx_type(builder.pick((dtypes.FLOAT32, dtypes.FLOAT64)))


@cache
def is_flag(op: str, opset: int, key: str) -> bool:
    """Return whether the attribute is an integer that can only be 0 or 1."""
    attribute = schemas.get_schema(op, opset).attributes[key]
    is_integer = get_attribute_rules(op, opset)[key].draw_value is _draw_integer
    return is_integer and attribute.default in (0, 1) and not COUNT_PATTERN.search(key)


def _draw_integer(builder: Builder, node: Node, key: str) -> int:
    default = _get_default(builder, node, key)
    current: int = node.attrs.get(key, default) or 0
    if is_flag(node.op, builder.opset, key):
        return builder.usually(1 - current, current)
    minimum = -1 if key in ("k", "ignore_index") else min(1, 1 if default is None else default)
    return builder.pick([value for value in (1, 2, 3, 0, -1, current * 2) if value >= minimum])


def _draw_float(builder: Builder, node: Node, key: str) -> float:
    return builder.pick(POSITIVE_FLOAT_VALUES if POSITIVE_FLOAT_PATTERN.fullmatch(key) else FLOAT_VALUES)


def _draw_enumeration_value(builder: Builder, node: Node, key: str) -> str:
    return builder.pick(signatures.get_enumeration_values(node.op, builder.opset, key))


def _draw_activations(builder: Builder, node: Node, key: str) -> list[str]:
    match = LIST_LENGTH_PATTERN.search(signatures.get_attribute_description(node.op, builder.opset, key))
    direction_count = 2 if node.attrs.get("direction") == "bidirectional" else 1
    return [_draw_enumeration_value(builder, node, key) for _ in range(direction_count * int(match[1] if match else 1))]


def _draw_equation(builder: Builder, node: Node, key: str) -> str:
    """Permute the labels of one term of an Einsum equation, or make its output implicit."""
    terms = re.split(r"(,|->)", node.attrs.get(key, ""))
    if "->" in terms and builder.one_in(4):
        return "".join(terms[:-2])
    term_index = builder.pick(range(len(terms) - 1, -1, -2))
    terms[term_index] = "".join(builder.shuffled(re.findall(r"\.\.\.|\w", terms[term_index])))
    return "".join(terms)


def _draw_window_list(builder: Builder, node: Node, key: str) -> list[int]:
    spatial_rank = _get_input_rank(builder, node) - 2
    builder.require(spatial_rank > 0, "no-spatial-axes")
    values = (0, 1) if "pad" in key else (1, 2)
    return [builder.pick(values) for _ in range(spatial_rank * (2 if key == "pads" else 1))]


def _draw_kernel_shape(builder: Builder, node: Node, key: str) -> list[int]:
    if key not in node.attrs and node.get_input(1):
        return list(builder[node.inputs[1]].shape[2:])
    return _draw_window_list(builder, node, key)


def _draw_output_shape(builder: Builder, node: Node, key: str) -> list[int]:
    return [size - builder.integer(0, 1) for size in builder[node.outputs[0]].shape[2:]]


def _change_list_element(builder: Builder, node: Node, key: str) -> list[Any]:
    values = list(node.attrs.get(key, ()))
    index = builder.integer(0, len(values) - 1)
    values[index] += builder.pick((1, -1))
    return values


def _draw_fill_value(builder: Builder, node: Node, key: str) -> Any:
    builder.require(node.inputs, "no-other-value")
    return builder.draw_values([1], dtypes.from_onnx_type(_draw_result_type(builder, node, key)))


# The first rule that matches applies.
RULES = (
    AttributeRule("INT", "(.*_)?axis", lambda builder, node, _: builder.axis(_get_input_rank(builder, node))),
    AttributeRule("INT", "start|end", lambda builder, node, _: builder.axis(_get_input_rank(builder, node) + 1)),
    AttributeRule("INT", DTYPE_PATTERN, _draw_result_type),
    AttributeRule("INT", PRECISION_PATTERN, _draw_precision),
    AttributeRule("INT", ".*", _draw_integer),
    AttributeRule("FLOAT", ".*", _draw_float),
    AttributeRule("STRING", "equation", _draw_equation),
    AttributeRule("STRING", ".*", _draw_enumeration_value),
    AttributeRule("STRINGS", "activations", _draw_activations),
    AttributeRule(
        "INTS", "axes", lambda builder, node, _: builder.usually(draw_axes(builder, _get_input_rank(builder, node)), [])
    ),
    AttributeRule("INTS", "perm", lambda builder, node, _: builder.shuffled(range(_get_input_rank(builder, node)))),
    AttributeRule("INTS", "kernel_shape", _draw_kernel_shape),
    AttributeRule("INTS", "strides|dilations|pads|output_padding", _draw_window_list),
    AttributeRule("INTS", "output_shape", _draw_output_shape),
    AttributeRule("INTS", ".*", _change_list_element),
    # One value for each of the at most six activations of a recurrent layer. Unused values are ignored.
    AttributeRule("FLOATS", "activation_.*", lambda builder, *_: [builder.pick((0.5, 0.25)) for _ in range(6)]),
    AttributeRule("FLOATS", ".*", _change_list_element),
    AttributeRule("TENSOR", ".*", _draw_fill_value),
)


@cache
def get_attribute_rules(op: str, opset: int) -> dict[str, AttributeRule]:
    """Return the rule of each attribute of a standard operator, except subgraphs and free text."""
    rules = {}
    for key, attribute in schemas.get_schema(op, opset).attributes.items():
        rule = next(
            (rule for rule in RULES if rule.kind == attribute.kind and re.fullmatch(rule.name_pattern, key)), None
        )
        if rule and (
            rule.draw_value is not _draw_enumeration_value or signatures.get_enumeration_values(op, opset, key)
        ):
            rules[key] = rule
    return rules


def draw_attribute_value(builder: Builder, node: Node, key: str) -> Any:
    """Draw a value for `key`, which is one of `get_attribute_rules`. Raises RejectionError if `node` has none."""
    return get_attribute_rules(node.op, builder.opset)[key].draw_value(builder, node, key)
