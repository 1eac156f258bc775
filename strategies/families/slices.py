"""Chains and groups of Slices and Gathers that a pass can merge."""

import itertools

from ...programs import dtypes
from ..attributes import INT64_MAX, draw_operand
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import STRIDED_SLICES, UNIT_STEP_SLICES, split_along_axis

# For a reversed Slice that ends at INT64_MAX, onnxruntime's kernel and shape inference give different sizes.
SLICE_BOUNDS = tuple(bounds for bounds in UNIT_STEP_SLICES + STRIDED_SLICES if bounds[1:] != (INT64_MAX, -1))


@family("SliceConcatToSpaceToDepthFusion", name="focus-slices", since=11, weight=0.5)
def build_focus_slices(builder: Builder) -> Value:
    """SpaceToDepth as YOLO's Focus layer exports it: four chains of two one-axis Slices, which may share the first."""
    shape = [builder.usually(1, 2), builder.pick((1, 2, 3)), builder.pick((4, 2, 6)), builder.pick((4, 2, 6))]
    x = builder.input(shape)
    if builder.one_in(4):
        builder.declare_dims(x, "batch", builder.usually(shape[1], None), "height", "width")
    x = -x if builder.one_in(3) else x
    first_axis, second_axis = builder.shuffled((2, 3))
    axis_offset, has_exact_ends = builder.usually(0, -4), builder.one_in(4)

    def add_slice(data: Value, axis: int, start: int) -> Value:
        end = shape[axis] if has_exact_ends else INT64_MAX
        return builder.Slice(data, [start], [end], [axis + axis_offset], [2])

    is_shared = builder.one_in(2)
    shared_slices = [add_slice(x, first_axis, start) for start in (0, 1)]
    parts = []
    for first_start, second_start in builder.shuffled(itertools.product((0, 1), repeat=2)):
        first_slice = shared_slices[first_start] if is_shared else add_slice(x, first_axis, first_start)
        parts.append(add_slice(first_slice, second_axis, second_start))
    return builder.Concat(*parts, axis=1)


@family(name="slice-chain", since=11, weight=0.4)
def build_slice_chain(builder: Builder) -> list[Value]:
    """A Slice with all five inputs, and one or two such Slices of its result, along the same axis or another."""
    x = builder.draw_pattern_input(3, 2, 4)

    def add_slice(data: Value) -> Value:
        start, end, step = builder.pick(SLICE_BOUNDS)
        return builder.Slice(data, [start], [end], [builder.axis(x.rank)], [step])

    first_slice = add_slice(x)
    return [add_slice(first_slice) for _ in range(builder.usually(1, 2))]


@family("GatherSliceToSplitFusion", name="slice-halves", since=11, opsets=(18, 21), weight=0.3)
def build_slice_halves(builder: Builder) -> list[Value]:
    """Two Slices that divide the last axis in the middle. Its size may be odd."""
    size = builder.pick((4, 2, 3, 5))
    x = builder.input([*builder.sizes(builder.pick((1, 2))), size])
    middle, axes = builder.usually(size // 2, size - size // 2), builder.constant([builder.pick((-1, x.rank - 1))])
    # A rule with two outputs may match only one order of the nodes.
    halves = [builder.Slice(x, [start], [end], axes) for start, end in builder.shuffled(((0, middle), (middle, size)))]
    return [-half for half in halves] if builder.one_in(2) else halves


@family(name="split-indices", since=11, weight=0.3)
def build_split_indices(builder: Builder) -> Value:
    """A Gather for each part of a Split of the indices, and the Concat of the results."""
    x = builder.draw_pattern_input(2, 3, 1)
    gather_axis = builder.axis(x.rank)
    indices = builder.input(builder.sizes(builder.pick((1, 2))), dtypes.INT64, (0, x.shape[gather_axis] - 1))
    split_axis = builder.axis(indices.rank)
    parts = split_along_axis(builder, indices, split_axis)
    other_data = draw_operand(builder, x.shape)
    results = [builder.Gather(builder.vary(x, other_data), part, axis=gather_axis) for part in parts]
    concat_axis = gather_axis % x.rank + split_axis % indices.rank
    return builder.Concat(*(results[::-1] if builder.one_in(8) else results), axis=concat_axis)
