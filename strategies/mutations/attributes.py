"""Mutations of a node's signature: its attributes, optional inputs and outputs, operator and opset."""

from typing import Any

import numpy as np

from ...programs import edits, operators, schemas
from ...programs.errors import skip_inapplicable
from ...programs.program import Node
from ..attributes import filter_available_operators
from ..builder import Builder
from ..family import MIN_OPSET
from ..operators.attribute_effects import set_attribute
from ..operators.attribute_values import draw_attribute_value, get_attribute_rules, is_flag
from .graph_edits import add_consumer, declare_output_ranks
from .mutation import pick_candidate, register_mutation, require_applicable

SCALAR_INPUT_VALUES: dict[str, tuple[Any, ...]] = {
    "ratio": (np.float32(0.5), np.float32(0)),
    "training_mode": (False, True),
    "k": (1, -1),
}


def _get_schema(builder: Builder, node: Node) -> schemas.Schema:
    return schemas.get_schema(node.op, builder.opset, node.domain)


def _draw_affected_nodes(builder: Builder, node: Node, all_one_in: int) -> list[Node]:
    """Return `node` alone or, with probability 1 / `all_one_in`, all nodes with its operator."""
    if builder.one_in(all_one_in):
        return [other for other in builder.program.nodes if (other.op, other.domain) == (node.op, node.domain)]
    return [node]


def _get_mutable_attributes(builder: Builder) -> list[tuple[Node, str]]:
    """Return each node with each attribute of its schema that a value can be drawn for, whether it is set or not."""
    nodes = [node for node in builder.program.nodes if not node.domain and node.op != "Constant"]
    return [(node, key) for node in nodes for key in get_attribute_rules(node.op, builder.opset)]


@register_mutation(key="attribute", weight=13)
def change_attribute(builder: Builder) -> None:
    """Set an attribute on one node, or on all nodes with its operator."""
    candidates = _get_mutable_attributes(builder)
    # A flag gets twice the weight: its one other value always matters, while many values of other attributes do not.
    candidates += [(node, key) for node, key in candidates if is_flag(node.op, builder.opset, key)]
    node, key = pick_candidate(builder, candidates)
    value = draw_attribute_value(builder, node, key)
    for affected_node in _draw_affected_nodes(builder, node, all_one_in=2):
        set_attribute(builder, affected_node, key, value)


@register_mutation(key="several-attributes", weight=3)
def change_several_attributes(builder: Builder) -> None:
    """Set about half of the attributes of one node, because some values have an effect only together."""
    node, _ = pick_candidate(builder, _get_mutable_attributes(builder))
    keys = [key for key in get_attribute_rules(node.op, builder.opset) if builder.one_in(2)]
    require_applicable(len(keys) > 1, "fewer than two attributes were drawn")
    for key in keys:
        with skip_inapplicable(key):
            set_attribute(builder, node, key, draw_attribute_value(builder, node, key))


@register_mutation(key="empty-list", weight=2)
def empty_list_option(builder: Builder) -> None:
    """Make `axes` an empty list. Depending on the operator, that selects no axis or all of them."""
    schemas_by_node = {node: _get_schema(builder, node) for node in builder.program.nodes}
    nodes = [node for node, schema in schemas_by_node.items() if "axes" in (*schema.attributes, *schema.inputs)]
    node = pick_candidate(builder, nodes)
    declare_output_ranks(builder)
    node.attrs["axes"] = []
    schemas.convert_attributes_to_inputs(node, builder.opset, lambda value: builder.constant(value).name)


@register_mutation(key="omit-attribute", weight=4)
def omit_attribute(builder: Builder) -> None:
    """Remove an attribute, so that its default applies."""
    node, key = pick_candidate(builder, [(node, key) for node in builder.program.nodes for key in node.attrs])
    del node.attrs[key]


def _get_optional_inputs(builder: Builder) -> list[tuple[Node, int]]:
    """Return each node with the index of each optional input of its schema, whether present or omitted."""
    nodes = builder.program.nodes
    return [(node, index) for node in nodes for index in sorted(_get_schema(builder, node).optional_inputs)]


@register_mutation(key="omit-input", weight=3)
def omit_optional_input(builder: Builder) -> None:
    """Remove an optional input. A trailing one is sometimes written as an empty name."""
    present_inputs = [(node, index) for node, index in _get_optional_inputs(builder) if node.get_input(index)]
    node, input_index = pick_candidate(builder, present_inputs)
    for affected_node in _draw_affected_nodes(builder, node, all_one_in=3):
        schemas.set_input(affected_node, input_index, "")
    if builder.one_in(4):
        node.inputs += [""] * (input_index + 1 - len(node.inputs))


def _get_second_input_length(builder: Builder, node: Node) -> int:
    """Return the length of Slice's `starts` or Pad's `pads`."""
    shape = builder[node.get_input(1)].shape
    require_applicable(shape, "the second input is a scalar")
    return shape[0]


def _draw_optional_input_value(builder: Builder, node: Node, parameter_name: str) -> Any:
    data = builder[node.inputs[0]]
    match parameter_name:
        case "min" | "max" | "constant_value":
            return np.array(builder.pick((1, 0, 3, -2))).astype(data.dtype)
        case "B" | "C":
            output = builder[node.outputs[0]]
            bias_shape = output.shape[1:2] if "Conv" in node.op else output.shape[-1:]
            return builder.draw_values(bias_shape, output.dtype)
        case "axes":
            axis_count = 1
            if len(node.inputs) > 1:
                axis_count = _get_second_input_length(builder, node) // (2 if node.op == "Pad" else 1)
            return builder.shuffled(range(data.rank))[:axis_count]
        case "steps":
            return [builder.pick((2, 1, -1)) for _ in range(_get_second_input_length(builder, node))]
        case _:
            return pick_candidate(builder, SCALAR_INPUT_VALUES.get(parameter_name, ()))


@register_mutation(key="add-input", weight=4)
def add_optional_input(builder: Builder) -> None:
    """Supply a constant for an optional input that is omitted."""
    omitted_inputs = [
        (node, index)
        for node, index in _get_optional_inputs(builder)
        if node.get_input(0) and not node.get_input(index)
    ]
    node, input_index = pick_candidate(builder, omitted_inputs)
    value = _draw_optional_input_value(builder, node, _get_schema(builder, node).inputs[input_index])
    schemas.set_input(node, input_index, builder.constant(value).name)


@register_mutation(key="add-output", weight=5)
def add_optional_output(builder: Builder) -> None:
    """Request an optional output, and usually make a graph output depend on it."""
    nodes = builder.program.nodes
    candidates = [(node, index) for node in nodes for index in _get_schema(builder, node).optional_outputs]
    node, output_index = pick_candidate(builder, candidates)
    node.outputs += [builder.generate_name("t") for _ in range(output_index + 1 - len(node.outputs))]
    if not builder.one_in(4):
        output = builder[node.outputs[output_index]]
        builder.output(add_consumer(builder, output) if builder.one_in(2) else output)


@register_mutation(key="sibling-operator", weight=3)
def replace_operator(builder: Builder) -> None:
    """Replace an operator by another of its group, such as Add by Sub or ReduceMean by ReduceSum."""
    nodes = [node for node in builder.program.nodes if node.op in operators.OPERATOR_GROUPS and not node.domain]
    node = pick_candidate(builder, nodes)
    group = filter_available_operators(builder, operators.OPERATOR_GROUPS[node.op])
    edits.change_operator(builder.program, node, pick_candidate(builder, [op for op in group if op != node.op]))


@register_mutation(key="opset", weight=1)
def lower_opset(builder: Builder) -> None:
    """Convert the program to an older opset, where some inputs are attributes."""
    require_applicable(not builder.program.functions, "a local function imports the current opset")
    edits.convert_opset(builder.program, pick_candidate(builder, range(builder.opset - 1, MIN_OPSET - 1, -1)))
