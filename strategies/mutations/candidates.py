"""Queries for the parts of a program that mutations edit. They do not look into subgraphs."""

from typing import NamedTuple

from ...programs import dtypes, edits
from ...programs.program import Array, Node, Program
from ..builder import Builder


class NodeInput(NamedTuple):
    """One input of one node."""

    node: Node
    input_index: int
    # The tensor at that input when the query ran. Empty if the input is omitted.
    name: str


def get_node_inputs(program: Program) -> list[NodeInput]:
    return [NodeInput(node, index, name) for node in program.nodes for index, name in enumerate(node.inputs)]


def get_data_node_inputs(program: Program) -> list[NodeInput]:
    """Return the node inputs that carry data, as opposed to shapes, axes and bounds."""
    shape_operands = edits.get_shape_operands(program)
    return [use for use in get_node_inputs(program) if use.name and use.name not in shape_operands]


def get_constant_names(program: Program) -> list[str]:
    """Return the initializers that no graph input overrides."""
    return [name for name in program.weights if name not in program.inputs]


def get_intermediate_names(program: Program) -> list[str]:
    """Return the node outputs that another node consumes."""
    consumed_names = {name for node in program.nodes for name in node.inputs}
    return [name for node in program.nodes for name in node.outputs if name and name in consumed_names]


def get_data_arrays(program: Program) -> dict[str, Array]:
    """Return the graph inputs and initializers that carry numeric or boolean data."""
    return {name: array for name, array in edits.get_data_tensors(program).items() if array.dtype.kind != "O"}


def get_data_inputs(program: Program) -> dict[str, Array]:
    """Return the graph inputs that carry numeric or boolean data."""
    return {name: array for name, array in get_data_arrays(program).items() if name in program.inputs}


def get_float_node_outputs(builder: Builder) -> list[str]:
    types = builder.types
    names = (name for node in builder.program.nodes for name in node.outputs)
    return [name for name in names if name in types and dtypes.is_float(types[name].dtype)]
