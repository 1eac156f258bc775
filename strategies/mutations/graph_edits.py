"""Small edits that several mutations share."""

from collections.abc import Callable

from ...programs import dtypes, edits
from ...programs.program import Array, Node
from ..builder import Builder, Value


def replace_operand(builder: Builder, node: Node, input_index: int, array: Array) -> None:
    """Connect one input of `node` to a new tensor: a graph input if the old one was, and otherwise an initializer."""
    is_graph_input = node.inputs[input_index] in builder.program.inputs
    replacement = builder.fed(array) if is_graph_input else builder.constant(array)
    node.inputs[input_index] = replacement.name


def insert_after(builder: Builder, name: str, build_nodes: Callable[[Value], Value]) -> None:
    """Insert the nodes that `build_nodes` adds between the tensor `name` and all its uses."""
    program = builder.program
    start_index = len(program.nodes)
    result = build_nodes(builder[name])
    # The new nodes are detached while the uses are replaced, so that they keep consuming `name`.
    new_nodes = program.nodes[start_index:]
    del program.nodes[start_index:]
    edits.replace_uses(program, name, result.name)
    program.nodes += new_nodes


def add_consumer(builder: Builder, x: Value) -> Value:
    """Add a node whose output changes whenever `x` does, and which passes do not remove."""
    if x.dtype in (dtypes.FLOAT32, dtypes.FLOAT64, dtypes.FLOAT16):
        return builder.Neg(x)
    return builder.cast(x, dtypes.FLOAT32)


def declare_output_ranks(builder: Builder) -> None:
    """Record the rank of each graph output before an edit that prevents inferring it. An output must declare one."""
    types = builder.types
    builder.program.type_hints |= {
        name: types[name].with_unknown_dims() for name in builder.program.outputs if name in types
    }
