"""QDQ patterns over every quantized type, scale layout and quantizer domain, and over very long sums."""

from typing import Any

import ml_dtypes
import numpy as np

from ...programs import dtypes
from ...programs.program import Array, DType
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.registry import add_random_layer
from ..quantization import SCALES, WEIGHT_SCALE, draw_quantization
from .integer import BLOCK_SCALE_RANGE
from .quantized import DATA_MOVEMENT_LAYERS, QDQ_SELECTOR_PASS, draw_linear_parameters

# Each integer type of QuantizeLinear, with the opset that introduced it.
INTEGER_DTYPE_OPSETS = {
    np.dtype(dtype): since
    for dtype, since in (
        (np.uint8, 10),
        (np.int8, 10),
        (np.uint16, 21),
        (np.int16, 21),
        (ml_dtypes.uint4, 21),
        (ml_dtypes.int4, 21),
        (ml_dtypes.uint2, 25),
        (ml_dtypes.int2, 25),
    )
}
BYTE_DTYPES = (np.dtype(np.uint8), np.dtype(np.int8))
LOW_BIT_OPSETS = (25, 21, 25) * 6
BLOCK_SIZES = (16, 32, 64, 128, 256)
# With both operands at the ends of their ranges, an int32 sum of products overflows from 33,026 terms.
LONG_SUM_SIZE = 40_000


def _draw_integer_dtype(builder: Builder) -> DType:
    return builder.pick([dtype for dtype, since in INTEGER_DTYPE_OPSETS.items() if since <= builder.opset])


def _get_scale(dtype: DType, byte_scale: float) -> float:
    """Return the scale at which `dtype` covers the range that 8 bits cover at `byte_scale`."""
    minimum, maximum = dtypes.get_limits(dtype)
    return byte_scale * 255 / (maximum - minimum)


def _add_quantizer(
    builder: Builder, op: str, *operands: Any, is_vendor: bool = False, axis: int | None = None
) -> Value:
    """Add a QuantizeLinear or DequantizeLinear, of the com.microsoft domain if `is_vendor`."""
    if not is_vendor:
        return builder.op(op, *operands, axis=axis)
    dtype = operands[2].dtype if op == "QuantizeLinear" else builder.float_dtype
    rank = len(builder.get_type(operands[0].name).dims or ())
    return builder.declare_rank(builder.op(f"com.microsoft.{op}", *operands, axis=axis), rank, dtype)


def _draw_zero_points(builder: Builder, shape: Shape, dtype: DType) -> Value | None:
    form = builder.pick(("zero", "different", "equal", "omitted"))
    if form == "omitted":
        return None
    values = builder.draw_values(shape if form == "different" else [], dtype, (0, 0) if form == "zero" else None)
    return builder.constant(np.full(shape, values, dtype))


def _add_quantized_weight(
    builder: Builder, shape: Shape, channel_axis: int | None, dtype: DType, *, is_vendor: bool = False
) -> tuple[Value, Array]:
    """Add a dequantized weight, and return it with its scales. `channel_axis` allows one scale per channel."""
    is_per_channel = channel_axis is not None and builder.one_in(2)
    scale_shape = [shape[channel_axis or 0]] if is_per_channel else builder.usually([], [1])
    scale = _get_scale(dtype, WEIGHT_SCALE)
    scales = builder.draw_values(scale_shape, within=(scale / 2, scale * 2))
    axis = builder.usually(channel_axis, (channel_axis or 0) - len(shape)) if is_per_channel else None
    zero_points = _draw_zero_points(builder, scale_shape, dtype)
    operands = (builder.weight(shape, dtype), scales, zero_points)
    return _add_quantizer(builder, "DequantizeLinear", *operands, is_vendor=is_vendor, axis=axis), scales


@family(
    QDQ_SELECTOR_PASS,
    "WeightBiasQuantization",
    name="qdq-operands",
    since=10,
    opsets=(*LOW_BIT_OPSETS, *(11, 12) * 3),
    composes=False,
    weight=2,
)
def build_qdq_operands(builder: Builder) -> Value:
    """A QDQ Conv, Gemm or MatMul over 2-bit to 16-bit types, with each layout of scales and zero points."""
    # The com.microsoft quantizers take per-axis scales at every opset, and have no 2-bit types.
    is_vendor = builder.opset < 25 and builder.one_in(2 if builder.opset < 13 else 5)
    op = builder.pick(("Conv", "Gemm", "MatMul", "Conv", "ConvTranspose"))
    input_dtype = _draw_integer_dtype(builder) if builder.one_in(4) else builder.pick(BYTE_DTYPES)
    parameter_shape = builder.usually([], [1])

    def add_activation_quantizer(quantizer: str, x: Value, scale: float) -> Value:
        parameters = np.full(parameter_shape, scale, np.float32), builder.weight(parameter_shape, input_dtype)
        return _add_quantizer(builder, quantizer, x, *parameters, is_vendor=is_vendor)

    input_scale, output_scale = (_get_scale(input_dtype, builder.pick(SCALES)) for _ in range(2))
    quantized_input = builder.input(builder.sizes(4 if "Conv" in op else 2), input_dtype)
    weight_shape, channel_axis, attributes = draw_linear_parameters(builder, op, quantized_input)
    scale_axis = channel_axis if is_vendor or builder.opset >= 13 else None
    weight_dtype = _draw_integer_dtype(builder)
    weight, weight_scales = _add_quantized_weight(builder, weight_shape, scale_axis, weight_dtype, is_vendor=is_vendor)

    bias_form = builder.pick(("float", "int32", "omitted" if builder.opset >= 11 else "float"))
    bias = None
    if op != "MatMul" and bias_form == "float":
        bias = builder.weight([weight_shape[channel_axis]])
    elif op != "MatMul" and bias_form == "int32":
        operands = (
            builder.weight([weight_shape[channel_axis]], "int32", (-900, 900)),
            weight_scales * np.float32(input_scale),
        )
        axis = 0 if weight_scales.size > 1 else None
        bias = _add_quantizer(builder, "DequantizeLinear", *operands, is_vendor=is_vendor, axis=axis)

    x = add_activation_quantizer("DequantizeLinear", quantized_input, input_scale)
    y = builder.declare_rank(builder.op(op, x, weight, bias, **attributes), quantized_input.rank)
    return y if builder.one_in(5) else add_activation_quantizer("QuantizeLinear", y, output_scale)


@family(
    QDQ_SELECTOR_PASS,
    "QDQPropagationTransformer",
    name="qdq-low-bit",
    since=21,
    opsets=LOW_BIT_OPSETS,
    composes=False,
    weight=0.8,
)
def build_low_bit_qdq(builder: Builder) -> Value:
    """A data movement or elementwise operator between quantizers of a 2-bit, 4-bit or 16-bit type."""
    dtype = builder.pick([dtype for dtype, since in INTEGER_DTYPE_OPSETS.items() if 21 <= since <= builder.opset])
    quantization = draw_quantization(
        builder, dtype, _get_scale(dtype, SCALES[2]), builder.pick(("midpoint", "minimum"))
    )
    x = builder.input(builder.sizes(builder.pick((2, 4))))
    x = quantization.fake_quantize(builder.pick((x, builder.Relu(x), builder.Clip(x, min=-9.0, max=9.0))))
    form = builder.pick(("move", "unary", "binary", "move", "pair"))
    if form == "move":
        y = add_random_layer(builder, x, DATA_MOVEMENT_LAYERS)
    elif form == "unary":
        y = builder.op(builder.pick(("Sigmoid", "LeakyRelu", "Softmax")), x)
    elif form == "binary":
        op = builder.pick(("Add", "Mul", "Concat"))
        y = builder.op(op, x, quantization.add_dequantized_weight(x.shape), axis=0 if op == "Concat" else None)
    else:
        y = x
    return quantization.fake_quantize(y) if y.dtype == builder.float_dtype and not builder.one_in(5) else y


def _add_blocked_weight(builder: Builder, shape: Shape, axis: int, block_size: int, dtype: DType) -> Value:
    scale_shape = list(shape)
    scale_shape[axis] = -(-shape[axis] // block_size)
    scales = builder.weight(scale_shape, within=BLOCK_SCALE_RANGE)
    zero_points = _draw_zero_points(builder, scale_shape, dtype)
    return builder.DequantizeLinear(builder.weight(shape, dtype), scales, zero_points, axis=axis, block_size=block_size)


@family(
    QDQ_SELECTOR_PASS, "DQMatMulNBitsFusion", name="low-bit-matmul", since=21, opsets=LOW_BIT_OPSETS, composes=False
)
def build_low_bit_matmul(builder: Builder) -> Value:
    """A float MatMul or Gemm whose weight has 2, 4 or 8 bits, with scales per block, per column or per tensor."""
    dtype = builder.pick(
        [dtype for dtype, since in INTEGER_DTYPE_OPSETS.items() if since <= builder.opset and dtype.itemsize == 1]
    )
    block_size, block_count = builder.pick((16, 16, *BLOCK_SIZES)), builder.pick((1, 2, 3))
    inner, columns = block_size * block_count, builder.pick((4, 2, 3, 1, 8, 5))
    form = builder.pick(("blocked", "unblocked", "blocked", "transposed blocks"))
    if form == "transposed blocks":
        blocks = _add_blocked_weight(builder, [columns, block_count, block_size], 2, block_size, dtype)
        weight = builder.Transpose(builder.Reshape(blocks, [columns, builder.usually(inner, -1)]), perm=[1, 0])
    else:
        # The last block may be incomplete.
        inner -= builder.usually(0, 1, 3, 14)
        if form == "blocked":
            weight = _add_blocked_weight(builder, [inner, columns], 0, block_size, dtype)
        else:
            weight, _ = _add_quantized_weight(builder, [inner, columns], 1, dtype)
    x = builder.input([*builder.sizes(builder.usually(1, 2, 0)), inner])
    if x.rank != 2 or not builder.one_in(3):
        return x @ weight
    quantized_bias = draw_quantization(builder).add_dequantized_weight([columns])
    return builder.Gemm(x, weight, builder.pick((None, builder.weight([columns]), quantized_bias)))


@family(QDQ_SELECTOR_PASS, name="qdq-long-sum", since=13, composes=False, weight=0.2)
def build_long_quantized_sum(builder: Builder) -> Value:
    """A QDQ MatMul, Gemm, Conv or pool that sums tens of thousands of values near the end of their range."""
    dtype = builder.pick(BYTE_DTYPES)
    quantization = draw_quantization(builder, dtype, WEIGHT_SCALE, builder.usually("minimum", "midpoint"))
    maximum = dtypes.get_limits(dtype)[1]
    value_range = (maximum - 8, maximum)
    op = builder.pick(("MatMul", "Gemm", "Conv", "GlobalAveragePool"))
    input_shape, weight_shape = {
        "Conv": ([1, LONG_SUM_SIZE, 1], [1, LONG_SUM_SIZE, 1]),
        "GlobalAveragePool": ([1, 1, LONG_SUM_SIZE], None),
    }.get(op, ([1, LONG_SUM_SIZE], [LONG_SUM_SIZE, 1]))
    x = quantization.dequantize(builder.input(input_shape, dtype, value_range))
    weight = quantization.dequantize(builder.weight(weight_shape, dtype, value_range)) if weight_shape else None
    y = builder.op(op, x, weight)
    if op in ("MatMul", "Gemm") and builder.one_in(2):
        return y
    # The scale covers the largest possible result.
    output_scale = WEIGHT_SCALE * (255 * WEIGHT_SCALE * LONG_SUM_SIZE if weight else 1)
    return draw_quantization(builder, dtype, output_scale, "minimum").quantize(y)
