"""Reductions, and the adjacent operators that passes merge with them."""

from ..attributes import draw_axes, draw_softmax_axis
from ..builder import Builder, Value
from ..family import family
from ..layers.elementwise import NON_NEGATIVE_DOMAIN_OPERATORS
from ..layers.reductions import REDUCE_OPERATORS, add_arg_reduce

MONOTONIC_OPERATORS = ("Exp", "Softmax", "LogSoftmax", "Sqrt", "Log", "Sigmoid", "Neg", "Relu")


def _add_monotonic_arg_reduce(builder: Builder, x: Value) -> Value:
    """Add an ArgMax or ArgMin of a monotonic function, which a pass may remove."""
    op = builder.pick(MONOTONIC_OPERATORS)
    operand = builder.Abs(x) if op in NON_NEGATIVE_DOMAIN_OPERATORS else x
    y = builder.op(op, operand, axis=builder.axis(x.rank) if op in ("Softmax", "LogSoftmax") else None)
    return -add_arg_reduce(builder, y) if builder.one_in(2) else add_arg_reduce(builder, y)


@family(name="reductions", since=9, weight=1.2)
def build_reductions(builder: Builder) -> Value:
    """A reduction, ArgMax or ArgMin next to another reduction, an Unsqueeze or a monotonic function."""
    x = builder.draw_pattern_input(3, 2, 4)
    form = builder.pick(("two reductions", "unsqueeze", "monotonic", "log softmax", "softmax"))
    if form == "monotonic":
        return _add_monotonic_arg_reduce(builder, x)
    if form == "log softmax":
        return builder.Log(builder.Softmax(x, axis=draw_softmax_axis(builder, x)))
    axes = draw_axes(builder, x.rank)
    if form == "softmax":
        exp = builder.Exp(x - builder.ReduceMax(x, axes=axes) if builder.one_in(2) else x)
        return exp / builder.ReduceSum(exp, axes=builder.usually(axes, draw_axes(builder, x.rank)))
    op = builder.pick(REDUCE_OPERATORS)
    if form == "unsqueeze":
        return builder.Unsqueeze(builder.op(op, x, axes=axes, keepdims=0), axes=builder.usually(axes, [0]))
    y = builder.op(op, x, axes=axes, keepdims=builder.pick((None, 0)))
    if not y.rank:
        return y
    return builder.op(op, y, axes=draw_axes(builder, y.rank), keepdims=builder.pick((None, 0)))
