"""Layers that combine elements along axes: reductions, searches, softmax and normalizations."""

from typing import Any

from ...programs import operators, schemas
from ..attributes import draw_axes, draw_softmax_axis, filter_supported_attributes, maybe_create_ties
from ..builder import Builder, Value
from .layer import register_layer

# ReduceLogSum is excluded, because it returns NaN for a negative sum.
REDUCE_OPERATORS = tuple(op for op in operators.REDUCTIONS if op != "ReduceLogSum")


@register_layer(key="softmax")
def add_softmax(builder: Builder, x: Value) -> Value:
    op = builder.pick(operators.SOFTMAXES)
    if op == "Hardmax":
        maybe_create_ties(builder)
    return builder.op(op, x, axis=draw_softmax_axis(builder, x))


@register_layer(key="reduce")
def add_reduce(builder: Builder, x: Value) -> Value:
    op = builder.pick(REDUCE_OPERATORS)
    attributes: dict[str, Any] = {"keepdims": builder.pick((None, 0))}
    if not builder.one_in(4):
        attributes["axes"] = draw_axes(builder, x.rank)
    elif "axes" in schemas.get_schema(op, builder.opset).inputs:
        # Omitted or empty axes mean all axes, or none with `noop_with_empty_axes`.
        attributes |= {"axes": builder.pick((None, [])), "noop_with_empty_axes": builder.pick((None, 1))}
    return builder.op(op, x, **attributes)


@register_layer(key="reduce-min-max")
def add_reduce_min_max(builder: Builder, x: Value) -> Value:
    op = builder.pick(("ReduceMax", "ReduceMin"))
    return builder.op(op, x, axes=draw_axes(builder, x.rank), keepdims=builder.pick((None, 0)))


@register_layer(key="arg-reduce")
def add_arg_reduce(builder: Builder, x: Value) -> Value:
    maybe_create_ties(builder)
    op = builder.pick(operators.ARG_REDUCTIONS)
    attributes = {
        "axis": builder.axis(x.rank),
        "keepdims": builder.pick((None, 0)),
        "select_last_index": builder.usually(None, 1),
    }
    return builder.op(op, x, **filter_supported_attributes(builder, op, attributes))


@register_layer(key="top-k", since=11)
def add_top_k(builder: Builder, x: Value) -> Value:
    maybe_create_ties(builder)
    axis = builder.axis(x.rank)
    count = builder.integer(1, x.shape[axis])
    values, indices = builder.ops("TopK", 2, x, [count], axis=axis, largest=builder.usually(None, 0))
    builder.output(indices)
    return values


@register_layer(key="cumsum", since=11)
def add_cumsum(builder: Builder, x: Value) -> Value:
    axis = builder.axis(x.rank)
    return builder.CumSum(x, axis, reverse=builder.usually(None, 1), exclusive=builder.usually(None, 1))


@register_layer(key="batch-norm", ranks=(2, 3, 4, 5))
def add_batch_norm(builder: Builder, x: Value) -> Value:
    channel_shape = x.shape[1:2]
    scale, bias, mean = (builder.weight(channel_shape) for _ in range(3))
    variance = builder.weight(channel_shape, within=(0.1, 2))
    return builder.BatchNormalization(x, scale, bias, mean, variance, epsilon=builder.pick((None, 1e-3, 0.1)))


@register_layer(key="instance-norm", ranks=(3, 4, 5))
def add_instance_norm(builder: Builder, x: Value) -> Value:
    channel_shape = x.shape[1:2]
    return builder.InstanceNormalization(x, builder.weight(channel_shape), builder.weight(channel_shape))


@register_layer(key="layer-norm", since=17)
def add_layer_norm(builder: Builder, x: Value) -> Value:
    axis = builder.usually(-1, builder.axis(x.rank))
    bias = None if builder.one_in(4) else builder.weight(x.shape[axis:])
    epsilon = builder.pick((None, 1e-2, 1e-12))
    scale = builder.weight(x.shape[axis:])
    return builder.LayerNormalization(x, scale, bias, axis=None if axis == -1 else axis, epsilon=epsilon)
