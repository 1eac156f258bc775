"""Recipes for elementwise operators, reductions, generators and signal processing."""

from typing import Any

import numpy as np

from ....programs import dtypes, signatures
from ....programs.operators import ARG_REDUCTIONS, REDUCTIONS
from ...attributes import draw_axes, draw_broadcastable_shape
from ...builder import Builder
from ..call import POSITIVE_RANGE, Call, Tensor, draw_flag, draw_optional, draw_shape, has_option, register_recipe

# The range of each operand, for the functions that are not defined on all numbers.
DOMAINS = {
    **dict.fromkeys(("Acos", "Asin", "Atanh"), ((-0.9, 0.9),)),
    **dict.fromkeys(("Acosh", "Log", "Log1p", "Reciprocal", "Sqrt"), (POSITIVE_RANGE,)),
    **dict.fromkeys(("BitShift", "Div", "Mod"), (None, POSITIVE_RANGE)),
    "Bernoulli": ((0, 1),),
    "Pow": (POSITIVE_RANGE, POSITIVE_RANGE),
    # Every type represents these values. A Cast of a value outside the range of its result type is undefined.
    **dict.fromkeys(("Cast", "CastLike"), ((0, 1),)),
}
SAME_WIDTH_TYPES = (("float32", "int32", "uint32"), ("float64", "int64"), ("float16", "int16"), ("int8", "uint8"))


def draw_elementwise_call(builder: Builder, op: str) -> Call:
    """Draw operands of one shape, or of shapes that broadcast to it if the schema allows that."""
    signature = signatures.get_signature(op, builder.opset)
    shape = draw_shape(builder, (2, 3, 4, 1, 2, 3, 4, 0))
    parameters = [parameter for parameter in signature.inputs if not parameter.is_optional]
    if parameters and parameters[-1].is_variadic:
        parameters += parameters[-1:] * builder.pick((1, 0, 2))
    ranges = dict(enumerate(DOMAINS.get(op, ())))
    operands = []
    for input_index in range(len(parameters)):
        is_broadcast = input_index > 0 and signature.supports_broadcasting
        operand_shape = draw_broadcastable_shape(builder, shape) if is_broadcast else shape
        operands.append(Tensor(operand_shape, ranges.get(input_index)))
    return Call(*operands)


@register_recipe("BitCast")
def draw_bit_cast(builder: Builder, op: str) -> Call:
    same_width_types = builder.pick(SAME_WIDTH_TYPES)
    result_type = dtypes.to_onnx_type(np.dtype(builder.pick(same_width_types)))
    return Call(Tensor(draw_shape(builder), POSITIVE_RANGE, builder.pick(same_width_types)), to=result_type)


@register_recipe("Clip")
def draw_clip(builder: Builder, op: str) -> Call:
    minimum, maximum = (builder.pick((None, 0.0, 1.0, 2.0)) for _ in range(2))
    return Call(Tensor(draw_shape(builder)), min=minimum, max=maximum)


@register_recipe("Dropout")
def draw_dropout(builder: Builder, op: str) -> Call:
    ratio = builder.pick((None, 0.5, 0.0))
    return Call(Tensor(draw_shape(builder)), ratio=ratio, training_mode=builder.pick((None, False, ratio == 0)))


@register_recipe(*REDUCTIONS)
def draw_reduction(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axes = builder.usually(draw_axes(builder, len(shape)), None, [])
    return Call(Tensor(shape, POSITIVE_RANGE if op == "ReduceLogSum" else None), axes=axes)


@register_recipe(*ARG_REDUCTIONS, "Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "Flatten", "Unique")
def draw_call_along_axis(builder: Builder, op: str) -> Call:
    """The default `axis` of these operators requires a rank of at most 2."""
    return Call(Tensor(draw_shape(builder, (2, 3, 4))))


@register_recipe("CumSum", "CumProd")
def draw_cumulative_call(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    return Call(Tensor(shape), builder.axis(len(shape)))


@register_recipe("Constant")
def draw_constant(builder: Builder, op: str) -> Call:
    """Exactly one attribute holds the value."""
    values: dict[str, Any] = {
        "value": builder.draw_values(draw_shape(builder), builder.pick(("float32", "int64", "bool", "float16"))),
        "value_float": 0.5,
        "value_floats": [0.5, -0.0],
        "value_int": -3,
        "value_ints": builder.pick(([2, 3], [])),
        "value_string": "a",
        "value_strings": ["a", "é"],
    }
    key = builder.pick([key for key in values if has_option(builder, op, key)])
    options: dict[str, Any] = dict.fromkeys(values)
    options[key] = values[key]
    return Call(**options)


@register_recipe("RandomNormal", "RandomUniform")
def draw_random_generator(builder: Builder, op: str) -> Call:
    return Call(shape=draw_shape(builder))


@register_recipe("Multinomial", "EyeLike")
def draw_matrix_call(builder: Builder, op: str) -> Call:
    return Call(Tensor(builder.sizes(2)))


@register_recipe("Range")
def draw_range(builder: Builder, op: str) -> Call:
    start, delta = builder.pick((0, 1, -2)), builder.pick((1, 2, -1, 3))
    return Call(start, start + delta * builder.pick((3, 1, 0)) + builder.integer(0, 1), delta)


@register_recipe("BlackmanWindow", "HammingWindow", "HannWindow")
def draw_window_function(builder: Builder, op: str) -> Call:
    # Converting a sample such as 0.99999 to an integer type would magnify its rounding error to 1.
    result_type = builder.pick((None, dtypes.to_onnx_type(dtypes.FLOAT64)))
    return Call(builder.size() + 1, output_datatype=result_type)


@register_recipe("MelWeightMatrix")
def draw_mel_weight_matrix(builder: Builder, op: str) -> Call:
    sample_rate = 8192
    return Call(builder.size(), builder.pick((16, 8)), sample_rate, builder.pick((0.0, 100.0)), sample_rate / 4)


@register_recipe("DFT")
def draw_fourier_transform(builder: Builder, op: str) -> Call:
    """The last axis has size 1 for a real signal and 2 for a complex one."""
    shape = [*draw_shape(builder, (2, 3)), builder.pick((1, 2))]
    is_inverse = draw_flag(builder, op, "inverse")
    is_onesided = draw_flag(builder, op, "onesided") if shape[-1] == 1 and not is_inverse else 0
    axis = draw_optional(builder, builder.integer(1, len(shape) - 2))
    length = draw_optional(builder, builder.size() + 1)
    return Call(Tensor(shape), length, axis=axis, inverse=is_inverse, onesided=is_onesided)


@register_recipe("STFT")
def draw_short_time_fourier_transform(builder: Builder, op: str) -> Call:
    frame_length = builder.pick((4, 2, 3))
    signal = Tensor([builder.size(), frame_length + builder.size(), 1])
    return Call(signal, builder.pick((1, 2)), draw_optional(builder, Tensor([frame_length])), frame_length)


@register_recipe("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def draw_loss(builder: Builder, op: str) -> Call:
    batch_size, class_count, *other_sizes = draw_shape(builder, (2, 3, 4))
    return Call(
        Tensor([batch_size, class_count, *other_sizes]),
        Tensor([batch_size, *other_sizes], (0, class_count - 1)),
        draw_optional(builder, Tensor([class_count], POSITIVE_RANGE)),
    )
