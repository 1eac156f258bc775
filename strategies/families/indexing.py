"""Gather, Slice, Split, Concat and ScatterND, in combinations that passes replace by one operator."""

import itertools

import numpy as np

from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import add_concat, split_along_axis
from ..layers.registry import add_random_layer, select_layers

SELECTING_LAYERS = select_layers("split", "slice", "gather")


@family("GatherSliceToSplitFusion", name="tiled-reads", since=11, weight=1.3)
def build_tiled_reads(builder: Builder) -> list[Value]:
    """Gathers and Slices that partition one axis, sometimes with a gap."""
    x = builder.draw_pattern_input(2, 3, 1)
    rank, shape = x.rank, x.shape
    if not builder.one_in(4):
        x = -x
    axis = builder.axis(rank)
    size = shape[axis]
    parts = []
    start = 0
    while start < size:
        form = builder.pick(("scalar index", "slice", "slice", "vector index"))
        if form == "slice":
            end = builder.integer(start + 1, size)
            written_end = builder.pick((end, INT64_MAX)) if end == size else builder.usually(end, end - size)
            steps = builder.usually(None, [1], [2])
            parts.append(builder.Slice(x, starts=[start], ends=[written_end], axes=[axis], steps=steps))
        else:
            end = start + 1
            index = builder.usually(start, start - size)
            parts.append(builder.Gather(x, index if form == "scalar index" else [index], axis=axis))
        start = end + 1 if builder.one_in(12) else end
    if all(part.rank == rank for part in parts) and builder.one_in(3):
        return [builder.Concat(*builder.shuffled(parts), axis=axis)]
    return [builder.Abs(part) for part in parts] if builder.one_in(2) else parts


@family("GatherToSliceFusion", name="gather-range", since=11)
def build_gather_range(builder: Builder) -> Value:
    """A Gather whose indices are a Range."""
    x = builder.draw_pattern_input(2, 3, 1)
    axis = builder.axis(x.rank)
    dtype = builder.pick(("int64", "int32"))
    size = x.shape[axis]
    range_arguments = builder.pick(
        ((0, size, 1), (0, size, 2), (1, size, 1), (size - 1, -1, -1), (-size, 0, 1), (-1, size, 1), (size - 1, 0, -1))
    )
    # One operand is a graph input, so that constant folding does not remove the Range.
    graph_input_index = builder.pick((1, 0, 2))
    operands = []
    for index, argument in enumerate(range_arguments):
        array = np.array(argument, dtype)
        operands.append(builder.fed(array) if index == graph_input_index else builder.constant(array))
    return builder.Gather(x, builder.Range(*operands), axis=axis)


@family("SliceConcatToSpaceToDepthFusion", name="space-to-depth", since=11, weight=0.8)
def build_space_to_depth(builder: Builder) -> Value:
    """SpaceToDepth as four strided Slices concatenated along the channels, or as a Transpose of blocks."""
    batch, channels = builder.usually(1, 2), builder.pick((1, 2, 3))
    height, width = builder.pick((4, 2, 6)), builder.pick((4, 2, 6))
    x = builder.input([batch, channels, height, width])
    if builder.one_in(5):
        blocks = builder.Reshape(x, [batch, channels, height // 2, 2, width // 2, 2])
        perm = builder.pick(([0, 3, 5, 1, 2, 4], [0, 1, 3, 5, 2, 4], [0, 5, 3, 1, 2, 4]))
        return builder.Reshape(builder.Transpose(blocks, perm=perm), [batch, 4 * channels, height // 2, width // 2])
    ends = builder.pick(((height, width), (INT64_MAX, INT64_MAX), (2, 2)))
    offsets = builder.shuffled(itertools.product((0, 1), repeat=2))
    if builder.one_in(8):
        offsets[3] = offsets[0]
    axes = builder.usually([2, 3], [-2, -1])
    slices = [builder.Slice(x, starts=offset, ends=ends, axes=axes, steps=[2, 2]) for offset in offsets]
    return builder.Concat(*slices, axis=builder.usually(1, -3, 0))


@family(name="scatter", since=11, weight=0.5)
def build_scatter(builder: Builder) -> Value:
    """A ScatterND that updates all rows of its data, or all but one."""
    x = builder.draw_pattern_input(2, 3, 1)
    row_count, *row_shape = x.shape
    rows = list(range(row_count))
    if builder.one_in(3):
        rows = builder.shuffled(rows)[: builder.usually(row_count, max(row_count - 1, 1))]
    indices = builder.constant([[row] for row in rows])
    if len(rows) == row_count and builder.one_in(3):
        size = builder.Gather(builder.Shape(x, start=0 if builder.opset >= 15 else None), 0, axis=0)
        indices = builder.Unsqueeze(builder.Range(0, size, 1), axes=[-1])
        if x.name in builder.program.inputs:
            builder.program.symbolic_dims[x.name] = ("N", *row_shape)
    reduction = builder.pick((None, "none", "add", "mul")) if builder.opset >= 16 else None
    return builder.ScatterND(x, indices, builder.input([len(rows), *row_shape]), reduction=reduction)


@family(name="split-and-join", since=11, weight=0.5)
def build_split_and_concat(builder: Builder) -> Value:
    """A Split whose outputs are concatenated, or a Concat whose output is split."""
    x = builder.draw_pattern_input(2, 3)
    axis = builder.axis(x.rank)
    if builder.one_in(3):
        return add_random_layer(builder, add_concat(builder, x), SELECTING_LAYERS)
    parts = split_along_axis(builder, x, axis)
    if builder.one_in(3):
        parts = [builder.Gather(part, builder.pick(([0], [-1], [0, 0])), axis=axis) for part in parts]
    return builder.Concat(*builder.shuffled(parts), axis=axis)
