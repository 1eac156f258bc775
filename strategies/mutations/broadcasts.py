"""Mutations of the shape of an operand that broadcasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...programs import dtypes, edits, operators
from ...programs.program import Array, Node
from ..builder import Builder, Shape
from .candidates import get_data_arrays
from .graph_edits import declare_output_ranks, replace_operand
from .mutation import pick_candidate, register_mutation, require_applicable

# The inputs that broadcast, for operators that are not elementwise.
BROADCAST_INPUT_INDICES = {"Gemm": (2,), "LayerNormalization": (1, 2), "RMSNormalization": (1,), "MatMul": (0, 1)}


class BroadcastOperand(NamedTuple):
    node: Node
    input_index: int
    array: Array
    output_shape: tuple[int, ...]


def _get_broadcast_input_indices(node: Node) -> Sequence[int]:
    if node.op in operators.BROADCASTING:
        return range(len(node.inputs))
    return BROADCAST_INPUT_INDICES.get(node.op, ())


def _draw_broadcast_operand(builder: Builder) -> BroadcastOperand:
    """Draw a graph input or, with three times the weight, an initializer that a node broadcasts."""
    program = builder.program
    arrays = get_data_arrays(program)
    uses = [
        (node, index)
        for node in program.nodes
        for index in _get_broadcast_input_indices(node)
        if node.get_input(index) in arrays
    ]
    constant_uses = [(node, index) for node, index in uses if node.inputs[index] not in program.inputs]
    node, input_index = pick_candidate(builder, constant_uses * 2 + uses)
    array = arrays[node.inputs[input_index]]
    require_applicable(array.size, "the operand is empty")
    return BroadcastOperand(node, input_index, array, builder[node.outputs[0]].shape)


def resize_array(builder: Builder, array: Array, shape: Shape) -> Array:
    """Repeat or truncate `array` to `shape`. If a float array grows, all elements but the first usually change.

    A pass that reads only the first element then still matches the pattern, and computes a wrong result.
    """
    require_applicable(min(shape, default=0) >= 0, "the inferred shape has a negative dimension")
    resized = np.resize(array, shape)
    if resized.size > array.size and dtypes.is_float(array.dtype) and not builder.one_in(3):
        factors = builder.draw_values([resized.size - 1], array.dtype, (1.5, 3))
        offset = 0 if array.any() else 1
        resized.flat[1:] = resized.flat[1:] * factors + offset
    return resized


@register_mutation(key="higher-rank", weight=8)
def increase_operand_rank(builder: Builder) -> None:
    """Prepend dimensions of size 1 to an operand, often until its rank exceeds that of the output."""
    node, input_index, array, output_shape = _draw_broadcast_operand(builder)
    output_rank = len(output_shape)
    rank = builder.pick((output_rank + 1, output_rank, output_rank + 1, array.ndim + 1))
    require_applicable(rank > array.ndim, "the operand already has the drawn rank")
    replace_operand(builder, node, input_index, array.reshape((1,) * (rank - array.ndim) + array.shape))


@register_mutation(key="scalar-data", weight=2)
def convert_inputs_to_scalars(builder: Builder) -> None:
    """Make the graph inputs scalars. A constant of shape [1], which passes treat as a scalar, then raises the rank."""
    program = builder.program
    is_elementwise = all(node.op in operators.BROADCASTING or node.op in operators.UNARY for node in program.nodes)
    require_applicable(is_elementwise, "an operator needs an input with axes")
    for name, array in get_data_arrays(program).items():
        require_applicable(array.size, "a tensor is empty")
        shape = (1,) if name not in program.inputs and builder.one_in(2) else ()
        program.type_hints.pop(name, None)
        edits.set_tensor_value(program, name, array.ravel()[:1].reshape(shape))


@register_mutation(key="another-broadcast", weight=6)
def change_broadcast_shape(builder: Builder) -> None:
    """Give an operand one element, the shape of the output, or one element per index of one output axis."""
    node, input_index, array, output_shape = _draw_broadcast_operand(builder)
    per_axis_shapes = [(size,) + (1,) * (len(output_shape) - axis - 1) for axis, size in enumerate(output_shape)]
    shapes = [(1,), (), output_shape, *per_axis_shapes, *per_axis_shapes]
    shape = builder.pick([shape for shape in shapes if shape != array.shape])
    replace_operand(builder, node, input_index, resize_array(builder, array, shape))


@register_mutation(key="widening", weight=4)
def make_operand_larger_than_data(builder: Builder) -> None:
    """Make an operand larger than the node's other inputs along one axis, so that those inputs broadcast."""
    program = builder.program
    node, input_index, array, output_shape = _draw_broadcast_operand(builder)
    shape = [1] * (len(output_shape) - array.ndim) + list(array.shape)
    full_size_inputs = [
        name
        for name, other in program.inputs.items()
        if other.shape == output_shape and name != node.inputs[input_index]
    ]
    if full_size_inputs and output_shape and builder.one_in(2):
        # Shrink the graph inputs along an axis, so that the operand alone determines the output's size there.
        axis = builder.integer(0, len(output_shape) - 1)
        kept_indices = range(min(1, output_shape[axis]))
        for name in full_size_inputs:
            edits.set_tensor_value(program, name, program.inputs[name].take(kept_indices, axis))
        if shape[axis] == 1:
            shape[axis] = output_shape[axis]
            replace_operand(builder, node, input_index, resize_array(builder, array, shape))
    else:
        replace_operand(builder, node, input_index, resize_array(builder, array, [2, *shape]))


@register_mutation(key="narrowed", weight=4)
def collapse_dimension(builder: Builder) -> None:
    """Set one dimension of a graph input or initializer to 1, so that tensors computed from it broadcast."""
    program = builder.program
    arrays = get_data_arrays(program)
    dimensions = [(name, axis) for name, array in arrays.items() for axis, size in enumerate(array.shape) if size > 1]
    name, axis = pick_candidate(builder, dimensions)
    edits.set_tensor_value(program, name, arrays[name].take([0], axis))
    if dims := program.symbolic_dims.get(name):
        program.symbolic_dims[name] = (*dims[:axis], 1, *dims[axis + 1 :])


@register_mutation(key="run-time-broadcast", weight=3)
def broadcast_symbolic_dimension(builder: Builder) -> None:
    """Give an operand a symbolic dimension that is 1 at run time, so that the broadcast cannot be inferred."""
    program = builder.program
    node, input_index, array, _ = _draw_broadcast_operand(builder)
    operand_axis = pick_candidate(builder, [axis for axis, size in enumerate(array.shape) if size > 1])
    declare_output_ranks(builder)
    node.inputs[input_index] = builder.fed(array.take([0], operand_axis)).name
    is_named = builder.one_in(2)
    for name, other in get_data_arrays(program).items():
        # Broadcasting aligns shapes at their last axis.
        axis = other.ndim - array.ndim + operand_axis
        if axis >= 0 and name not in program.weights:
            dimension = f"n{other.shape[axis]}" if is_named else None
            program.symbolic_dims[name] = (*other.shape[:axis], dimension, *other.shape[axis + 1 :])
