"""Sets the constants, shapes and attributes of the builder's program."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...programs import dtypes, edits
from ..builder import Builder
from ..operators.attribute_effects import set_attribute
from .nodes import repair_program

# Passes also compare sizes with limits such as 2**31, which no test program should have.
MAX_SIZE, MAX_RANK, MAX_ELEMENT_COUNT = 128, 6, 1 << 16
# ONNX shape inference divides by these, and a division by zero would terminate the process.
POSITIVE_ATTRIBUTES = ("strides", "dilations", "kernel_shape", "group", "blocksize", "block_size", "num_outputs")


def set_constant(builder: Builder, name: str, value: Any) -> None:
    """Make the input or weight `name` a weight with `value`, in its present element type."""
    program = builder.program
    dtype = program.get_inputs_and_weights()[name].dtype
    program.inputs.pop(name, None)
    program.weights[name] = np.array(value).astype(dtype)


def set_elements(builder: Builder, name: str, indices: Sequence[int], value: Any) -> None:
    """Set the elements at the flat `indices` of the weight `name`."""
    array = builder.program.weights[name].copy()
    array.flat[list(indices)] = value
    builder.program.weights[name] = array


def toggle_constant(builder: Builder, name: str) -> None:
    """Turn a graph input into a weight, or a weight into a graph input."""
    program = builder.program
    if name in program.inputs:
        program.weights[name] = program.inputs.pop(name)
    else:
        program.inputs[name] = program.weights.pop(name)


def set_shape(builder: Builder, names: Sequence[str], shape: Sequence[int]) -> None:
    """Resize the inputs or weights `names`, which keep their range of values."""
    is_small = len(shape) <= MAX_RANK and math.prod(shape) <= MAX_ELEMENT_COUNT
    builder.require(is_small and all(type(size) is int and 0 < size <= MAX_SIZE for size in shape), "shape-too-large")
    for name in names:
        array = builder.program.get_inputs_and_weights()[name]
        resized = np.resize(array, shape)
        if dtypes.is_float(array.dtype) and resized.size > array.size:
            resized = builder.draw_values(shape, array.dtype, (float(array.min()), float(array.max())))
        edits.set_tensor_value(builder.program, name, resized)
    # Without this attribute, a convolution takes the kernel from the new shape of its weight.
    for node in builder.program.nodes:
        if node.op.startswith("Conv") and node.get_input(1) in names:
            node.attrs.pop("kernel_shape", None)


def set_rank(builder: Builder, name: str, rank: int) -> None:
    """Add or remove leading axes of the input or weight `name`, and of the other inputs that have its shape."""
    builder.require(0 <= rank <= MAX_RANK, "shape-too-large")
    shape = builder.program.get_inputs_and_weights()[name].shape
    names = [name]
    if name in builder.program.inputs:
        names = [key for key, value in builder.program.inputs.items() if value.shape == shape]
    set_shape(builder, names, [*builder.sizes(rank), *shape][len(shape) :])


def resize_dimension(builder: Builder, old_size: int, new_size: int) -> None:
    builder.require(0 < new_size <= MAX_SIZE, "shape-too-large")
    for value in builder.program.get_inputs_and_weights().values():
        sizes = (new_size if size == old_size else size for size in value.shape)
        builder.require(math.prod(sizes) <= MAX_ELEMENT_COUNT, "shape-too-large")
    edits.resize_dimension(builder.program, old_size, new_size)


def set_node_attribute(builder: Builder, node_index: int, key: str, value: Any) -> None:
    builder.require(key not in POSITIVE_ATTRIBUTES or np.min(value) > 0, "attribute-is-not-positive")
    set_attribute(builder, builder.program.nodes[node_index], key, value)


def set_operand(builder: Builder, node_index: int, input_index: int, name: str) -> None:
    """Connect an operand to the value `name`, which must not depend on the node."""
    program = builder.program
    node = program.nodes[node_index]
    builder.require(name not in edits.get_dependent_values(program, node.outputs), "cycle")
    node.inputs[input_index] = name
    edits.sort_nodes(program)


def apply_and_repair(edit: Callable[[Builder], object], builder: Builder) -> None:
    edit(builder)
    builder.adopt_program(builder.program)
    repair_program(builder)
