"""Recipes for the operators that select or overwrite elements by index."""

import numpy as np

from ...attributes import INT64_MAX, draw_axes
from ...builder import Builder
from ..call import Call, Tensor, draw_indices, draw_optional, draw_shape, has_option, register_recipe, replace_size


@register_recipe("Slice")
def draw_slice(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axes = builder.usually(draw_axes(builder, len(shape)), None, [])
    sizes = shape if axes is None else [shape[axis] for axis in axes]
    starts = [builder.pick((0, 1, -1, size, -size - 1)) for size in sizes]
    ends = [builder.pick((size, -1, size + 1, INT64_MAX, -INT64_MAX, 0)) for size in sizes]
    steps = draw_optional(builder, [builder.pick((1, 2, -1, -2)) for _ in sizes])
    return Call(Tensor(shape), starts=starts, ends=ends, axes=axes, steps=steps)


@register_recipe("Gather")
def draw_gather(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    return Call(Tensor(shape), draw_indices(builder, draw_shape(builder, (1, 0, 2)), shape[axis]), axis=axis)


@register_recipe("GatherElements")
def draw_gather_elements(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    return Call(Tensor(shape), draw_indices(builder, replace_size(shape, axis, builder.size()), shape[axis]), axis=axis)


@register_recipe("GatherND")
def draw_gather_nd(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    batch_rank = builder.integer(0, len(shape) - 1) if has_option(builder, op, "batch_dims") else 0
    tuple_length = builder.integer(1, len(shape) - batch_rank)
    indices_shape = [*shape[:batch_rank], *draw_shape(builder, (1, 0, 2)), tuple_length]
    indices = draw_indices(builder, indices_shape, min(shape[batch_rank : batch_rank + tuple_length]))
    return Call(Tensor(shape), indices, batch_dims=batch_rank)


@register_recipe("Scatter", "ScatterElements")
def draw_scatter_elements(builder: Builder, op: str) -> Call:
    """The indices are distinct along `axis`, which is valid for every `reduction`."""
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    permutations = builder.draw_values(shape, float).argsort(axis)
    indices = permutations.take(range(builder.integer(1, shape[axis])), axis)
    return Call(Tensor(shape), indices.tolist(), Tensor(indices.shape), axis=axis)


@register_recipe("ScatterND")
def draw_scatter_nd(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    tuple_length = builder.integer(1, min(2, len(shape)))
    index_tuples = builder.rng.permutation(list(np.ndindex(*shape[:tuple_length])))[: builder.size()]
    return Call(Tensor(shape), index_tuples.tolist(), Tensor([len(index_tuples), *shape[tuple_length:]]))


@register_recipe("TensorScatter")
def draw_tensor_scatter(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder, (3, 4))
    axis = builder.pick((-2, 1, -1))
    update_length = builder.integer(1, shape[axis])
    write_indices = draw_optional(builder, Tensor(shape[:1], (0, shape[axis] - update_length)))
    return Call(Tensor(shape), Tensor(replace_size(shape, axis, update_length)), write_indices, axis=axis)


@register_recipe("Compress")
def draw_compress(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    return Call(Tensor(shape), Tensor([builder.integer(1, shape[axis])]), axis=draw_optional(builder, axis))


@register_recipe("OneHot")
def draw_one_hot(builder: Builder, op: str) -> Call:
    depth = builder.size()
    indices = np.array(draw_indices(builder, draw_shape(builder, (1, 2, 3)), depth))
    return Call(indices, np.array(builder.pick((depth, [depth]))), Tensor([2]))


@register_recipe("TopK")
def draw_top_k(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    count = builder.integer(1, shape[axis])
    # With sorted=0 the order of the results is undefined.
    return Call(Tensor(shape), output_count=2, axis=axis, k=count, K=[count], sorted=None)


@register_recipe("Trilu")
def draw_trilu(builder: Builder, op: str) -> Call:
    return Call(Tensor(draw_shape(builder, (2, 3, 4))), builder.pick((None, 1, -1, 0, 7)))


@register_recipe("ReverseSequence")
def draw_reverse_sequence(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder, (2, 3, 4))
    time_axis, batch_axis = builder.shuffled((0, 1))
    lengths = Tensor([shape[batch_axis]], (1, shape[time_axis]))
    return Call(Tensor(shape), lengths, time_axis=time_axis, batch_axis=batch_axis)
