"""Mutations of tensor shapes, and of what the model declares about them."""

import math
from collections.abc import Sequence

import numpy as np

from ...programs import edits
from ...programs.program import Program
from ..builder import Builder
from .broadcasts import resize_array
from .candidates import get_data_arrays, get_data_inputs
from .graph_edits import declare_output_ranks, insert_after
from .mutation import pick_candidate, register_mutation, require_applicable

# One more than the 16 floats of an AVX-512 register, so that a vectorized kernel has a remainder to process.
UNALIGNED_SIZE = 17
# Past the size thresholds of passes (127 bytes, 1 kB, 8192 elements), then past the lengths at which a sum of 8-bit
# products overflows int32: 33,026 for unsigned operands and 133,145 for signed ones.
LARGE_SIZES = (40, 300, 9000, 40_000, 140_000)
# Keeps a program below a few milliseconds per run.
MAX_LARGE_TENSOR_ELEMENTS = 600_000


def _get_sizes_above_one(program: Program) -> list[int]:
    return sorted({size for array in get_data_arrays(program).values() for size in array.shape if size > 1})


@register_mutation(key="empty-dimension", weight=6)
def make_dimension_empty(builder: Builder) -> None:
    """Set all dimensions of one size to 0, or one dimension of one graph input."""
    program = builder.program
    if builder.one_in(2):
        edits.resize_dimension(program, pick_candidate(builder, _get_sizes_above_one(program)), 0)
    else:
        name = pick_candidate(builder, [name for name, array in get_data_inputs(program).items() if array.ndim])
        array = program.inputs[name]
        axis = builder.integer(0, array.ndim - 1)
        edits.set_tensor_value(program, name, array.take(np.zeros(0, int), axis))


@register_mutation(key="another-size", weight=3)
def change_dimension_size(builder: Builder) -> None:
    """Set all dimensions of one size to 1, to another size of the program, or to UNALIGNED_SIZE."""
    sizes = _get_sizes_above_one(builder.program)
    old_size = pick_candidate(builder, sizes)
    new_size = builder.pick([size for size in (1, 1, *sizes, *sizes, UNALIGNED_SIZE) if size != old_size])
    edits.resize_dimension(builder.program, old_size, new_size)


@register_mutation(key="large-dimension", weight=1, is_final=True)
def make_dimension_large(builder: Builder) -> None:
    """Set all dimensions of one size to a large size, and sometimes all 8-bit data to the limit of its type."""
    program = builder.program
    old_size, new_size = pick_candidate(builder, _get_sizes_above_one(program)), builder.pick(LARGE_SIZES)
    for name in edits.get_value_names(program) - {""}:
        shape = builder.types[name].shape if name in builder.types else None
        require_applicable(shape is not None, "the size of a tensor is not known")
        element_count = math.prod(new_size if size == old_size else size for size in shape or ())
        require_applicable(element_count <= MAX_LARGE_TENSOR_ELEMENTS, "a tensor would be too large")
    edits.resize_dimension(program, old_size, new_size)
    is_saturated = builder.one_in(2)
    for name, array in get_data_arrays(program).items():
        if new_size in array.shape and array.dtype.kind == "f":
            # Resizing repeats a few elements. The factors make them distinct and keep their signs.
            edits.set_tensor_value(program, name, array * builder.draw_values(array.shape, array.dtype, (0.5, 1)))
        elif new_size in array.shape and is_saturated and array.dtype in (np.int8, np.uint8) and array.ndim > 1:
            edits.set_tensor_value(program, name, np.full_like(array, np.iinfo(array.dtype).max))


@register_mutation(key="another-rank", weight=2)
def change_input_rank(builder: Builder) -> None:
    """Add or remove the leading dimension of a graph input, or make the input a vector or a scalar."""
    program = builder.program
    name, array = pick_candidate(builder, list(get_data_inputs(program).items()))
    require_applicable(array.size, "the input is empty")
    rank = builder.pick([rank for rank in (array.ndim + 1, array.ndim - 1, 1, 0) if rank >= 0 and rank != array.ndim])
    if rank > array.ndim:
        replacement = resize_array(builder, array, [2, *array.shape])
    else:
        replacement = array[(0,) * (array.ndim - rank)]
    program.type_hints.pop(name, None)
    edits.set_tensor_value(program, name, replacement)


def _draw_symbolic_axes(builder: Builder, form: str, rank: int) -> Sequence[int]:
    if form == "first axis":
        return [0]
    if form == "one axis":
        return [builder.integer(0, rank - 1)]
    return range(rank)


@register_mutation(key="symbolic-dimensions", weight=4)
def make_dimensions_symbolic(builder: Builder) -> None:
    """Declare dimensions of the graph inputs as symbolic: unnamed, or with one name for equal sizes."""
    program = builder.program
    form = builder.pick(("first axis", "all axes", "one axis", "unnamed"))
    data_inputs = get_data_inputs(program)
    for name, array in program.inputs.items():
        if array.ndim and name in data_inputs and name not in program.weights:
            dims: list[int | str | None] = list(array.shape)
            for axis in _draw_symbolic_axes(builder, form, array.ndim):
                dims[axis] = None if form == "unnamed" else f"n{array.shape[axis]}"
            program.symbolic_dims[name] = tuple(dims)
    require_applicable(program.symbolic_dims, "no graph input has a dimension")


@register_mutation(key="unknown-rank", weight=2)
def hide_input_rank(builder: Builder) -> None:
    """Pass a graph input through a Reshape whose target has a symbolic length, so that its rank cannot be inferred."""
    program = builder.program
    names = [name for name, array in get_data_inputs(program).items() if array.size and array.ndim]
    name = pick_candidate(builder, names)
    declare_output_ranks(builder)
    target_shape = builder.fed(np.array(program.inputs[name].shape))
    program.symbolic_dims[target_shape.name] = ("rank",)
    insert_after(builder, name, lambda x: builder.Reshape(x, target_shape))


@register_mutation(key="bare", weight=1)
def toggle_value_info(builder: Builder) -> None:
    """Omit the `value_info` entries, which declare the types of intermediates, or restore them."""
    builder.program.has_value_info = not builder.program.has_value_info
