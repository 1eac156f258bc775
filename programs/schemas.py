"""Cached operator schemas, and conversion of the options that are attributes in some opsets and inputs in others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper

from .program import Array, Node

_OPTIONAL = defs.OpSchema.FormalParameterOption.Optional


@dataclass(frozen=True)
class Attribute:
    # The name of the AttributeProto type, such as "FLOAT" or "INTS".
    kind: str
    required: bool
    default: Any


@dataclass(frozen=True)
class Schema:
    attributes: dict[str, Attribute]
    # The names of the formal inputs.
    inputs: tuple[str, ...]
    # Indices into the node's inputs and outputs.
    optional_inputs: frozenset[int]
    optional_outputs: tuple[int, ...]

    def get_input_name(self, input_index: int) -> str:
        """Return the formal name of an input. The last formal input also names every index after it (variadic)."""
        return self.inputs[min(input_index, len(self.inputs) - 1)] if self.inputs else str(input_index)


UNKNOWN_SCHEMA = Schema({}, (), frozenset(), ())


@cache
def get_schema(op: str, opset: int, domain: str = "") -> Schema:
    """Return the schema of `op` at `opset`, or UNKNOWN_SCHEMA if ONNX defines none."""
    try:
        onnx_schema = defs.get_schema(op, opset, domain)
    except defs.SchemaError:
        return UNKNOWN_SCHEMA
    return Schema(
        {name: _convert_attribute(attribute) for name, attribute in sorted(onnx_schema.attributes.items())},
        tuple(formal.name for formal in onnx_schema.inputs),
        frozenset(index for index, formal in enumerate(onnx_schema.inputs) if formal.option == _OPTIONAL),
        tuple(index for index, formal in enumerate(onnx_schema.outputs) if formal.option == _OPTIONAL),
    )


def _convert_attribute(attribute: defs.OpSchema.Attribute) -> Attribute:
    kind = str(attribute.type).removeprefix("AttrType.")
    return Attribute(kind, attribute.required, _decode_default(attribute.default_value))


def _decode_default(default: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(default) if default.type else None
    return value.decode() if isinstance(value, bytes) else value


def has_schema(op: str, opset: int) -> bool:
    return get_schema(op, opset) is not UNKNOWN_SCHEMA


def set_input(node: Node, input_index: int, name: str) -> None:
    """Set the input at `input_index`, or omit it if `name` is empty. Trailing omitted inputs are removed."""
    node.inputs += [""] * (input_index + 1 - len(node.inputs))
    node.inputs[input_index] = name
    while node.inputs and not node.inputs[-1]:
        node.inputs.pop()


def convert_attributes_to_inputs(node: Node, opset: int, add_constant: Callable[[Any], str]) -> None:
    """Replace each attribute that is an input at `opset` with a constant. `add_constant` returns the new name."""
    schema = get_schema(node.op, opset, node.domain)
    for key in [key for key in node.attrs if key not in schema.attributes and key in schema.inputs]:
        set_input(node, schema.inputs.index(key), add_constant(node.attrs.pop(key)))


def convert_inputs_to_attributes(node: Node, old_opset: int, new_opset: int, constants: dict[str, Array]) -> None:
    """Replace each constant input at `old_opset` with an attribute, if it is an attribute at `new_opset`."""
    old_schema, new_schema = get_schema(node.op, old_opset, node.domain), get_schema(node.op, new_opset, node.domain)
    for input_index, key in enumerate(old_schema.inputs):
        if key in new_schema.attributes and node.get_input(input_index) in constants:
            node.attrs[key] = np.asarray(constants[node.get_input(input_index)]).tolist()
            set_input(node, input_index, "")
