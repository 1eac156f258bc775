"""Reshapes, and computations on shapes."""

import math

import numpy as np

from ..attributes import draw_factors
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import add_slice
from ..layers.registry import ALL_LAYERS, add_random_layer, select_layers
from ..layers.resampling import add_resize_node
from ..layers.shapes import add_shape

UNARY_LAYERS = select_layers("unary")
# Each entry is a chain of three steps, and lists the candidate layers of each step.
THREE_STEP_CHAINS = (
    (select_layers("transpose"), select_layers("reshape"), select_layers("transpose")),
    (select_layers("reshape"), select_layers("unary"), select_layers("reshape")),
    (select_layers("reshape"), select_layers("binary"), select_layers("reshape")),
    (select_layers("reshape"), select_layers("transpose"), select_layers("reshape")),
    (select_layers("unsqueeze"), select_layers("unary", "binary"), select_layers("squeeze")),
)
# Each entry lists layers that passes merge when they are consecutive.
MERGEABLE_LAYER_GROUPS = (
    select_layers("reshape"),
    select_layers("reshape", "flatten", "squeeze", "unsqueeze"),
    select_layers("unsqueeze"),
    select_layers("squeeze"),
    select_layers("squeeze", "unsqueeze"),
    select_layers("transpose"),
    select_layers("transpose", "reshape"),
    select_layers("slice"),
    select_layers("flatten"),
    select_layers("concat"),
    select_layers("expand", "tile"),
    select_layers("pad"),
    select_layers("gather"),
)
SIZE_CHANGING_LAYERS = select_layers("pool", "resize", "conv", "conv-transpose", "slice", "pad", "split")


@family("ReshapeFusion", "ConstantFolding", name="computed-reshape", since=9, weight=1.5)
def build_computed_reshape(builder: Builder) -> Value:
    """A Reshape whose target shape is computed from the Shape of a tensor."""
    rank = builder.pick((3, 2, 4))
    shape = builder.sizes(rank)
    x = builder.input(shape)
    # The target shape is computed from `source`.
    source, source_shape = x, shape
    if builder.one_in(5):
        source_shape = builder.shuffled(shape)
        source = builder.input(source_shape)
    if not builder.one_in(5):
        builder.program.symbolic_dims[x.name] = (f"n{shape[0]}", *shape[1:])
        builder.program.symbolic_dims[source.name] = (f"n{source_shape[0]}", *source_shape[1:])

    def extract_size(axis: int) -> Value:
        if builder.one_in(4):
            return builder.Slice(builder.Shape(source), starts=[axis], ends=[axis + 1], axes=[0])
        return builder.Unsqueeze(builder.Gather(builder.Shape(source), axis), axes=[0])

    if builder.one_in(8):
        target_shape = builder.Concat(*map(extract_size, range(rank)), axis=0)
        return builder.declare_rank(builder.Reshape(x, target_shape), rank)
    computed_axes = builder.shuffled(range(rank))[: builder.integer(1, rank - 1)]
    parts = [extract_size(axis) for axis in computed_axes]
    remainder = math.prod(size for axis, size in enumerate(source_shape) if axis not in computed_axes)
    parts.append(builder.constant(builder.pick(([remainder], [-1], draw_factors(builder, remainder)))))
    if builder.one_in(4):
        parts = builder.shuffled(parts)
    target_shape = builder.Concat(*parts, axis=0)
    return builder.declare_rank(builder.Reshape(x, target_shape), target_shape.shape[0])


@family("ReshapeFusion", "TransposeOptimizer", name="reshape-chain", weight=2.5)
def build_reshape_chain(builder: Builder) -> Value:
    """Two or three data movement operators, usually of one type."""
    y = builder.draw_pattern_input()
    if builder.one_in(5):
        for candidates in builder.pick(THREE_STEP_CHAINS):
            y = add_random_layer(builder, y, candidates)
        return y
    if builder.one_in(30):
        return -builder.Reshape(builder.Squeeze(builder.input([builder.pick((1, 2))])), [-1])
    candidates = builder.pick(MERGEABLE_LAYER_GROUPS)
    for step_index in range(builder.pick((2, 2, 3, 1))):
        if step_index > 0 and builder.one_in(8):
            y = add_random_layer(builder, y, UNARY_LAYERS)
        y = add_random_layer(builder, y, candidates)
    return builder.Abs(y) if builder.one_in(2) else y


def _build_shape_source(builder: Builder) -> Value:
    """Add the operator whose output shape `shape-of` reads."""
    form = builder.pick(("layer", "layer", "resize", "cast"))
    if form == "resize" and builder.opset >= 11:
        # size * scale is often an integer in decimal but not in binary, so inference and kernel can round differently.
        x = builder.input([builder.pick((10, 5, 20, 30, 3))])
        return add_resize_node(builder, x, [builder.pick((0.7, 0.9, 1.4, 2.1, 0.6, 1.1, 4 / 3))], None)
    if form == "cast":
        x = builder.input(builder.sizes(builder.pick((2, 3))))
        builder.program.symbolic_dims[x.name] = ("N", *x.shape[1:])
        return builder.cast(x, builder.pick(("int32", "float16", "float64")))
    x = builder.draw_pattern_input(4, 3, 2)
    return add_random_layer(builder, x, builder.pick((ALL_LAYERS, SIZE_CHANGING_LAYERS)))


@family("ConstantFolding", "PreShapeNodeElimination", name="shape-of", since=9, weight=2)
def build_shape_query(builder: Builder) -> Value:
    """The Shape of an operator's output, which passes replace by the inferred shape."""
    y = _build_shape_source(builder)
    source_type = builder.get_type(y.name)
    shape = add_shape(builder, y) if source_type.shape and builder.one_in(2) else builder.Shape(y)
    match builder.pick((None, None, "negate", "gather", "slice", "fill", "size")):
        case "negate":
            return -shape
        case "gather" if source_type.dims and shape.shape[0]:
            return -builder.Gather(shape, builder.axis(shape.shape[0]))
        case "gather" | "slice" if source_type.dims:
            return -add_slice(builder, shape)
        case "fill":
            fill_value = builder.pick((None, np.array([1.5], np.float32), np.array([3])))
            filled = builder.ConstantOfShape(shape, value=fill_value)
            return builder.cast(filled, builder.pick(("float16", "int32", "bool", "float32")))
        case "size":
            return builder.Size(y)
        case _:
            return shape
