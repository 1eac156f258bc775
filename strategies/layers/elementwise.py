"""Layers that compute each element independently."""

from ...programs import operators, schemas
from ..attributes import draw_broadcastable_shape, draw_operand, filter_available_operators
from ..builder import Builder, Value
from .layer import register_layer

ACTIVATION_OPERATORS = (
    "Relu",
    "Sigmoid",
    "Tanh",
    "LeakyRelu",
    "HardSigmoid",
    "Elu",
    "Selu",
    "Softplus",
    "Softsign",
    "ThresholdedRelu",
)
# Equal is excluded, because it is always false on random floats.
ORDERING_OPERATORS = ("Less", "Greater", "LessOrEqual", "GreaterOrEqual")
# These return NaN for a negative input.
NON_NEGATIVE_DOMAIN_OPERATORS = ("Sqrt", "Log")


@register_layer(key="unary")
def add_unary(builder: Builder, x: Value) -> Value:
    op = builder.pick(filter_available_operators(builder, operators.UNARY))
    return builder.op(op, builder.Abs(x) if op in NON_NEGATIVE_DOMAIN_OPERATORS else x)


@register_layer(key="activation")
def add_activation(builder: Builder, x: Value) -> Value:
    op = builder.pick(filter_available_operators(builder, ACTIVATION_OPERATORS))
    schema = schemas.get_schema(op, builder.opset)
    float_keys = [key for key, attribute in schema.attributes.items() if attribute.kind == "FLOAT"]
    return builder.op(op, x, **{key: builder.pick((None, 0.3, 1.5)) for key in float_keys})


@register_layer(key="binary", since=8)
def add_binary(builder: Builder, x: Value) -> Value:
    op = builder.pick(("Add", "Mul", "Sub", "Div", "Add", "Mul", "Max", "Min", "Sum", "Mean", "PRelu"))
    other = draw_operand(builder, draw_broadcastable_shape(builder, x.shape))
    # PRelu broadcasts only its second input.
    if op != "PRelu" and builder.one_in(3):
        return builder.op(op, other, x)
    return builder.op(op, x, other)


@register_layer(key="clip")
def add_clip(builder: Builder, x: Value) -> Value:
    minimum = builder.pick((0.0, -1.0, 0.5, None, 2.0))
    maximum = builder.pick((6.0, 1.0, None, -0.5, 2.5))
    return builder.Clip(x, min=minimum, max=maximum)


@register_layer(key="where", since=9)
def add_where(builder: Builder, x: Value) -> Value:
    branches = builder.shuffled([x, draw_operand(builder, draw_broadcastable_shape(builder, x.shape))])
    condition = draw_operand(builder, draw_broadcastable_shape(builder, x.shape), bool)
    return builder.Where(condition, *branches)


@register_layer(key="compare", since=9)
def add_comparison(builder: Builder, x: Value) -> Value:
    op = builder.pick(filter_available_operators(builder, ORDERING_OPERATORS))
    return builder.op(op, x, draw_operand(builder, draw_broadcastable_shape(builder, x.shape)))


@register_layer(key="cast")
def add_cast(builder: Builder, x: Value) -> Value:
    return builder.cast(x, builder.pick(("float64", "float16", "int32", "int64", "bool", "float32")))
