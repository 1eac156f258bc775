"""Layers that select, join, pad or repeat elements."""

from ..attributes import INT64_MAX, draw_axes, draw_operand
from ..builder import Builder, Value
from .layer import register_layer

# (start, end, step) of a Slice along one axis.
UNIT_STEP_SLICES = ((0, INT64_MAX, 1), (1, INT64_MAX, 1), (0, -1, 1), (0, 2, 1), (-2, 100, 1), (0, 1, 1))
STRIDED_SLICES = ((0, INT64_MAX, 2), (1, 100, 2), (-1, -INT64_MAX, -1), (INT64_MAX, 0, -1), (1, INT64_MAX, -1))


@register_layer(key="concat")
def add_concat(builder: Builder, x: Value) -> Value:
    last_node = builder.program.nodes[-1] if builder.program.nodes else None
    # Passes merge consecutive Concats only if they have the same axis.
    if last_node and last_node.op == "Concat" and last_node.outputs == [x.name] and not builder.one_in(4):
        axis = last_node.attrs["axis"]
    else:
        axis = builder.axis(x.rank)
    other_shape = list(x.shape)
    other_shape[axis] = builder.pick((other_shape[axis], 1, 2))
    other = x if builder.one_in(4) else draw_operand(builder, other_shape)
    return builder.Concat(*builder.shuffled([x, other]), axis=axis)


def split_along_axis(builder: Builder, x: Value, axis: int) -> list[Value]:
    """Add a Split of `x`, given by either a part count or explicit sizes, and return all its outputs."""
    size = x.shape[axis]
    if builder.one_in(2):
        # From opset 18, the last part may be smaller than the others.
        counts = [
            count for count in (2, 3, 4, 1) if size % count == 0 or (builder.opset >= 18 and 2 * count < size + 2)
        ]
        return split_evenly(builder, x, builder.pick(counts), axis)
    first_size = builder.integer(1, size)
    sizes = [first_size, size - first_size] if first_size < size else [size]
    return builder.ops("Split", len(sizes), x, axis=axis, split=sizes)


def split_evenly(builder: Builder, x: Value, part_count: int, axis: int | None = None) -> list[Value]:
    """Add a Split without explicit sizes, which needs `num_outputs` from opset 18."""
    return builder.ops("Split", part_count, x, axis=axis, num_outputs=part_count if builder.opset >= 18 else None)


@register_layer(key="split")
def add_split(builder: Builder, x: Value) -> Value:
    result, *other_parts = builder.shuffled(split_along_axis(builder, x, builder.axis(x.rank)))
    builder.output(*other_parts)
    return result


def get_pad_value_key(builder: Builder) -> str:
    """Return the name of Pad's fill value, which opset 11 changed."""
    return "constant_value" if builder.opset >= 11 else "value"


@register_layer(key="pad")
def add_pad(builder: Builder, x: Value) -> Value:
    mode = builder.usually(None, "edge", "reflect", "wrap" if builder.opset >= 19 else "edge")
    axes = draw_axes(builder, x.rank) if builder.opset >= 18 and builder.one_in(2) else None
    sizes = [x.shape[axis] for axis in axes or range(x.rank)]
    pads = [min(builder.pick((0, 1, 2)), size - 1 if mode else 2) for size in sizes * 2]
    # A negative pad removes elements.
    if not mode and sizes[-1] > 1 and builder.one_in(5):
        pads[builder.pick((len(sizes) - 1, -1))] = -1
    fill_value = None if mode else builder.usually(None, 1.5, 0.0)
    return builder.Pad(x, pads=pads, mode=mode, axes=axes, **{get_pad_value_key(builder): fill_value})


@register_layer(key="slice")
def add_slice(builder: Builder, x: Value) -> Value:
    axes = None if builder.one_in(4) else draw_axes(builder, x.rank)
    axis_count = len(axes) if axes else builder.integer(1, x.rank)
    supports_steps = builder.opset >= 10
    slices = UNIT_STEP_SLICES + STRIDED_SLICES if supports_steps else UNIT_STEP_SLICES
    starts, ends, steps = zip(*(builder.pick(slices) for _ in range(axis_count)))
    has_steps = set(steps) != {1} or (supports_steps and builder.one_in(2))
    return builder.Slice(x, starts=starts, ends=ends, axes=axes, steps=steps if has_steps else None)


@register_layer(key="gather")
def add_gather(builder: Builder, x: Value) -> Value:
    axis = builder.axis(x.rank)
    size = x.shape[axis]
    min_index = -size if builder.opset >= 11 and builder.one_in(3) else 0
    indices_shape = builder.pick(([], [2], [1], [size], [2, 2]))
    return builder.Gather(x, draw_operand(builder, indices_shape, int, (min_index, size - 1)), axis=axis)


@register_layer(key="gather-elements", since=11)
def add_gather_elements(builder: Builder, x: Value) -> Value:
    axis = builder.axis(x.rank)
    return builder.GatherElements(x, builder.weight(x.shape, int, (0, x.shape[axis] - 1)), axis=axis)


@register_layer(key="tile")
def add_tile(builder: Builder, x: Value) -> Value:
    return builder.Tile(x, [builder.pick((1, 2)) for _ in x.shape])


@register_layer(key="expand", since=8)
def add_expand(builder: Builder, x: Value) -> Value:
    shape = [builder.pick((size, 1, 3 if size == 1 else size)) for size in x.shape]
    omits_first_axis = builder.usually(False, True)
    if omits_first_axis:
        return builder.Expand(x, shape[1:])
    leading_sizes: list[int] = builder.usually([], [1], [2])
    return builder.Expand(x, leading_sizes + shape)


@register_layer(key="trilu", ranks=(2, 3, 4, 5), since=14)
def add_trilu(builder: Builder, x: Value) -> Value:
    return builder.Trilu(x, builder.pick((None, 1, -1)), upper=builder.pick((None, 0)))
