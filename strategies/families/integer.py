"""Operators on quantized integers: MatMulInteger, MatMulNBits, QLinearConv and ConvInteger."""

import ml_dtypes
import numpy as np

from ..attributes import draw_operand, draw_window_attributes
from ..builder import Builder, Value
from ..family import family
from ..layers.linear import draw_conv_parameters
from ..quantization import WEIGHT_SCALE, draw_quantization
from .quantized import QDQ_SELECTOR_PASS

# x86 kernels without VNNI saturate on the sum of two full-range 8-bit products, so signed weights use 7 bits.
INT7_RANGE = (-64, 63)
BLOCK_SCALE_RANGE = (0.02, 0.2)


@family(
    "MatMulIntegerToFloatFusion",
    "DynamicQuantizeMatMulFusion",
    "Avx2WeightS8ToU8Transformer",
    name="integer-matmul",
    since=11,
    weight=2,
)
def build_integer_matmul(builder: Builder) -> Value:
    """A MatMulInteger on a statically or dynamically quantized input, scaled back to float."""
    if builder.one_in(2):
        float_input = builder.draw_pattern_input(2, 3)
        inner = float_input.shape[-1]
        x, scale, zero_point = builder.ops("DynamicQuantizeLinear", 3, float_input)
    else:
        shape = builder.sizes(builder.pick((2, 3)))
        inner = shape[-1]
        input_dtype = builder.usually("uint8", "int8")
        x = builder.input(shape, input_dtype)
        scale = builder.input([], within=(0.01, 0.1))
        zero_point = builder.weight([], input_dtype)
    columns = builder.size()
    weight_dtype = builder.pick(("uint8", "int8")) if x.dtype == np.uint8 else "int8"
    # The weight's scale and zero point are per tensor or per column.
    parameter_shape = builder.usually([], [columns])
    weight = builder.weight([inner, columns], weight_dtype, INT7_RANGE if weight_dtype == "int8" else None)
    weight_zero_point = builder.weight(parameter_shape, weight_dtype, (0, 9))
    y = builder.cast(builder.MatMulInteger(x, weight, zero_point, weight_zero_point), builder.float_dtype)
    y = y * (scale * builder.weight(parameter_shape, within=(0.005, 0.02)))
    return y + builder.weight([columns]) if builder.one_in(2) else y


@family(
    "MatMulIntegerToFloatFusion",
    "DynamicQuantizeMatMulFusion",
    name="dynamic-quantization",
    since=11,
    composes=False,
    weight=0.6,
)
def build_dynamic_quantization(builder: Builder) -> list[Value]:
    """One or two integer MatMuls, written out or fused, of one DynamicQuantizeLinear. Zero points may be omitted."""
    float_input = builder.input(builder.sizes(builder.pick((2, 3, 1))))
    x, scale, zero_point = builder.ops("DynamicQuantizeLinear", 3, float_input)

    def add_product() -> Value:
        columns = builder.size()
        batch_shape = builder.vary([], [1], list(float_input.shape[:1])) if float_input.rank == 3 else []
        weight = builder.weight([*batch_shape, float_input.shape[-1], columns], "int8", INT7_RANGE)
        weight_scale = builder.weight([] if batch_shape else builder.pick(([], [columns], [1])), within=(0.005, 0.02))
        weight_zero_point = builder.pick((builder.weight([], "int8", (0, 9)), None))
        zero_points = builder.usually(zero_point, None), weight_zero_point
        if builder.one_in(3):
            bias = builder.weight([columns]) if builder.one_in(2) else None
            y = builder.op("com.microsoft.MatMulIntegerToFloat", x, weight, scale, weight_scale, *zero_points, bias)
            return builder.declare_rank(y, float_input.rank)
        product = builder.cast(builder.MatMulInteger(x, weight, *zero_points), builder.float_dtype)
        y = builder.Mul(*builder.shuffled([product, builder.Mul(*builder.shuffled([scale, weight_scale]))]))
        return y + builder.weight(builder.usually([columns], [1, 1, columns])) if builder.one_in(2) else y

    return [add_product() for _ in range(builder.usually(1, 2))]


@family(
    "MatMulNBitsFusion",
    "DQMatMulNBitsFusion",
    QDQ_SELECTOR_PASS,
    name="blocked-weights",
    since=13,
    opsets=(21,) * 12,
    weight=1.2,
)
def build_block_quantized_matmul(builder: Builder) -> Value:
    """A MatMul with block-quantized weights, as DequantizeLinear or as MatMulNBits, and a bias."""
    block_size = builder.pick((16, 32))
    block_count = builder.pick((1, 2))
    columns = builder.size()
    leading_shape = builder.sizes(builder.pick((1, 2)))
    has_partial_block = builder.one_in(8)
    inner = block_size * block_count - (3 if has_partial_block else 0)
    x = builder.input([*leading_shape, inner])
    # DequantizeLinear supports blocks from opset 21.
    if builder.opset < 21 or builder.one_in(3):
        packed_weight = builder.weight([columns, block_count, block_size // 2], "uint8")
        scales = builder.weight([columns * block_count], within=BLOCK_SCALE_RANGE)
        y = builder.add_vendor_node(
            "MatMulNBits", x, x, packed_weight, scales, K=inner, N=columns, bits=4, block_size=block_size
        )
        return y + draw_operand(builder, builder.usually([columns], [1], [x.shape[-2], columns]))
    dtype = builder.pick((ml_dtypes.uint4, ml_dtypes.int4, np.int8, np.uint8))
    zero_points = builder.weight([block_count, columns], dtype) if builder.one_in(2) else None
    scales = builder.weight([block_count, columns], within=BLOCK_SCALE_RANGE)
    quantized_weight = builder.weight([inner, columns], dtype)
    weight = builder.DequantizeLinear(quantized_weight, scales, zero_points, axis=0, block_size=block_size)
    if x.rank == 2 and builder.one_in(3):
        bias = builder.weight(builder.usually([columns], [1, columns], [])) if builder.one_in(2) else None
        return builder.Gemm(x, weight, bias)
    return x @ weight + builder.weight([columns]) if builder.one_in(2) else x @ weight


@family("NhwcTransformer", "Avx2WeightS8ToU8Transformer", name="integer-conv", since=12, composes=False)
def build_integer_conv(builder: Builder) -> Value:
    """A QLinearConv or ConvInteger, with an optional Pad before it and an optional pool after it."""
    input_quantization = draw_quantization(builder, "uint8")
    x = builder.input(builder.sizes(builder.pick((4, 3))), input_quantization.dtype)
    if builder.one_in(4):
        spatial_pads = [1] * (x.rank - 2)
        x = builder.Pad(x, pads=[0, 0, *spatial_pads, 0, 0, *spatial_pads])
    weight_shape, attributes = draw_conv_parameters(builder, x)
    if builder.one_in(4):
        weight = builder.weight(weight_shape, "uint8")
        return builder.ConvInteger(
            x, weight, input_quantization.zero_point if builder.one_in(2) else None, **attributes
        )
    weight_quantization = draw_quantization(builder, scale=WEIGHT_SCALE)
    output_quantization = draw_quantization(builder, "uint8")
    weight = builder.weight(weight_shape, weight_quantization.dtype, (0, 63))
    bias = builder.weight(weight_shape[:1], "int32", builder.usually((-900, 900), (0, 0)))
    y = builder.QLinearConv(
        x,
        input_quantization.scale,
        input_quantization.zero_point,
        weight,
        weight_quantization.scale,
        weight_quantization.zero_point,
        output_quantization.scale,
        output_quantization.zero_point,
        bias if builder.one_in(2) else None,
        **attributes,
    )
    if builder.one_in(3):
        y = builder.MaxPool(y, **draw_window_attributes(builder, y.shape[2:], is_pool=True))
    return y
