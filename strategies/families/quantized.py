"""QDQ patterns: float operators between DequantizeLinear and QuantizeLinear."""

from typing import Any

import numpy as np

from ...programs.program import Array
from ..attributes import draw_broadcastable_shape, draw_softmax_axis
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import split_along_axis
from ..layers.linear import draw_conv_parameters
from ..layers.registry import ALL_LAYERS, add_random_layer, select_layers
from ..quantization import WEIGHT_SCALE, QuantizationParameters, draw_quantization

QDQ_SELECTOR_PASS = "QDQSelectorActionTransformer"
QDQ_OPSETS = (21, 19, 13, 21)
# If the input and the weight both have this scale, a float bias overflows int32 when it is quantized.
TINY_SCALE = 1e-5

COMPUTE_KINDS = (
    "Add",
    "Mul",
    "pool",
    "pool",
    "Sigmoid",
    "LeakyRelu",
    "Softmax",
    "Concat",
    "GlobalAveragePool",
    "Where",
    "any",
)
POOL_LAYERS = select_layers("pool")
# These compute no new values, so they commute with quantization.
DATA_MOVEMENT_LAYERS = select_layers(
    "reshape",
    "transpose",
    "squeeze",
    "unsqueeze",
    "slice",
    "pool",
    "gather",
    "reduce-min-max",
    "arg-reduce",
    "resize",
    "flatten",
    "expand",
    "tile",
    "depth-to-space",
)
RARE_DATA_MOVEMENT_LAYERS = select_layers("top-k", "pad", "gather-elements", "no-op", "clip")
REARRANGING_LAYERS = select_layers("reshape", "transpose")
DENSE_CONSUMER_LAYERS = select_layers("activation", "layer-norm", "softmax")
PAIR_CONSUMER_LAYERS = select_layers("pool", "activation", "transpose")


def _quantize_output(builder: Builder, y: Value, quantization: QuantizationParameters) -> Value:
    """Quantize `y`, and sometimes dequantize it again."""
    return quantization.fake_quantize(y) if builder.one_in(3) else quantization.quantize(y)


@family(QDQ_SELECTOR_PASS, "QDQS8ToU8Transformer", name="qdq-compute", since=10, opsets=QDQ_OPSETS, weight=3)
def build_qdq_compute(builder: Builder) -> Value:
    """An elementwise operator, pool, Concat or Softmax between DequantizeLinear and QuantizeLinear."""
    input_quantization = draw_quantization(builder)
    dtype = input_quantization.dtype
    kind = builder.pick(COMPUTE_KINDS)
    shape = builder.sizes(builder.pick((4, 3) if kind in ("pool", "GlobalAveragePool") else (2, 3, 4, 1)))
    if builder.one_in(4):
        x = input_quantization.fake_quantize(builder.input(shape))
    else:
        x = input_quantization.add_dequantized_input(shape)
    output_quantization = input_quantization if builder.one_in(5) else draw_quantization(builder, dtype)
    match kind:
        case "Add" | "Mul" | "Concat" | "Where":
            other_quantization = draw_quantization(builder, dtype)
            add_other = builder.pick(
                (other_quantization.add_dequantized_input, other_quantization.add_dequantized_weight)
            )
            other = add_other(shape if kind == "Concat" else draw_broadcastable_shape(builder, shape))
            condition = [builder.input(shape, bool)] if kind == "Where" else []
            operands = condition + builder.shuffled([x, other])
            y = builder.op(kind, *operands, axis=builder.axis(len(shape)) if kind == "Concat" else None)
        case "Sigmoid" | "Softmax":
            # The output is in [0, 1].
            scale = builder.pick((1 / 256, 0.011, 0.001, 0.0047))
            output_quantization = draw_quantization(builder, dtype, scale, builder.usually("minimum", None))
            y = builder.op(kind, x, axis=draw_softmax_axis(builder, x) if kind == "Softmax" else None)
        case "LeakyRelu":
            y = builder.LeakyRelu(x, alpha=builder.pick((None, 0.3)))
        case "GlobalAveragePool":
            y = builder.GlobalAveragePool(x)
        case _:
            y = add_random_layer(builder, x, POOL_LAYERS if kind == "pool" else ALL_LAYERS)
    return _quantize_output(builder, y, output_quantization) if y.dtype == builder.float_dtype else y


@family(
    QDQ_SELECTOR_PASS,
    "QDQPropagationTransformer",
    "QDQFinalCleanupTransformer",
    name="qdq-move",
    since=10,
    opsets=(*QDQ_OPSETS, 11),
    weight=4,
)
def build_qdq_data_movement(builder: Builder) -> list[Value]:
    """A data movement operator with a DequantizeLinear before it, a QuantizeLinear after it, or both."""
    quantization = draw_quantization(builder)
    shape = builder.sizes(builder.pick((2, 4, 3, 4)))
    quantized_side = builder.pick(("both", "input", "both", "output"))

    def draw_output_quantization(different_one_in: int) -> QuantizationParameters:
        return draw_quantization(builder, quantization.dtype) if builder.one_in(different_one_in) else quantization

    y = builder.input(shape) if quantized_side == "output" else quantization.add_dequantized_input(shape)
    if quantized_side == "both" and builder.one_in(8):
        parts = split_along_axis(builder, y, builder.axis(len(shape)))
        return [draw_output_quantization(different_one_in=4).quantize(part) for part in parts]
    for _ in range(builder.usually(1, 2)):
        candidates = builder.usually(DATA_MOVEMENT_LAYERS, RARE_DATA_MOVEMENT_LAYERS, REARRANGING_LAYERS)
        y = add_random_layer(builder, y, candidates)
    if quantized_side == "input" or y.dtype != builder.float_dtype:
        return [builder.Abs(y) if builder.one_in(3) else y]
    return [_quantize_output(builder, y, draw_output_quantization(different_one_in=8))]


def draw_linear_parameters(builder: Builder, op: str, x: Value) -> tuple[list[int], int, dict[str, Any]]:
    """Draw the weight shape of `op` on `x`, the weight's output channel axis, and the attributes."""
    if op == "Conv":
        weight_shape, attributes = draw_conv_parameters(builder, x)
        return weight_shape, 0, attributes
    output_size = builder.size()
    if op == "ConvTranspose":
        kernel_shape = [builder.pick((1, 2))] * (x.rank - 2)
        return [x.shape[1], output_size, *kernel_shape], 1, {}
    attributes = {}
    if op == "Gemm":
        attributes = {
            "alpha": builder.usually(None, 2.0),
            "beta": builder.usually(None, 0.5),
            "transB": builder.pick((None, 1)),
        }
    if attributes.get("transB"):
        return [output_size, x.shape[-1]], 0, attributes
    return [x.shape[-1], output_size], 1, attributes


def _add_dequantized_bias(builder: Builder, size: int, scale: Array) -> Value:
    """Add an int32 bias with `scale`, which is a scalar or has one element per channel."""
    quantized_bias = builder.weight([size], "int32", (-9000, 9000))
    zero_point = np.zeros(scale.shape, "int32")
    return builder.DequantizeLinear(quantized_bias, scale, zero_point, axis=0 if scale.ndim else None)


@family(
    QDQ_SELECTOR_PASS,
    "WeightBiasQuantization",
    "NhwcTransformer",
    name="qdq-linear",
    since=10,
    opsets=QDQ_OPSETS,
    weight=4,
)
def build_qdq_linear(builder: Builder) -> Value:
    """A QDQ Conv, Gemm or MatMul, with a quantized or a float weight and bias."""
    op = builder.pick(("Conv", "Gemm", "MatMul", "Conv", "Gemm", "ConvTranspose"))
    input_quantization = draw_quantization(builder, scale=builder.usually(None, TINY_SCALE))
    input_ranks = {"Gemm": (2,), "MatMul": (2, 3)}.get(op, (4, 3))
    x = input_quantization.add_dequantized_input(builder.sizes(builder.pick(input_ranks)))
    weight_shape, channel_axis, attributes = draw_linear_parameters(builder, op, x)
    channel_count = weight_shape[channel_axis]

    weight_form = builder.pick(("per tensor", "float", "per tensor", "per axis" if builder.opset >= 13 else "float"))
    scale = TINY_SCALE if input_quantization.scale_value == TINY_SCALE else WEIGHT_SCALE
    weight_quantization = draw_quantization(builder, builder.pick((input_quantization.dtype, np.dtype("int8"))), scale)
    weight_scales = np.asarray(scale, builder.float_dtype)
    if weight_form == "per axis":
        weight_scales = builder.draw_values([channel_count], within=(scale / 2, scale * 2))
        zero_points = np.zeros(channel_count, weight_quantization.dtype)
        quantized_weight = builder.weight(weight_shape, weight_quantization.dtype)
        weight = builder.DequantizeLinear(quantized_weight, weight_scales, zero_points, axis=channel_axis)
    elif weight_form == "per tensor":
        weight = weight_quantization.add_dequantized_weight(weight_shape)
    else:
        weight = builder.weight(weight_shape, within=(-0.6, 0.6))

    # Gemm's bias is optional from opset 11.
    if op == "MatMul" or (builder.opset >= 11 and builder.one_in(3)):
        bias = None
    elif weight_form == "float" or builder.one_in(3):
        bias = builder.weight([channel_count])
    else:
        bias_scale = np.asarray(weight_scales * np.float32(input_quantization.scale_value))
        bias = _add_dequantized_bias(builder, channel_count, bias_scale)

    y = builder.op(op, x, weight, bias, **attributes)
    if builder.one_in(8):
        y = builder.Relu(y)
    if builder.one_in(6):
        return y
    return _quantize_output(builder, y, draw_quantization(builder, input_quantization.dtype))


@family(QDQ_SELECTOR_PASS, "MatMulAddFusion", name="qdq-dense", since=13, opsets=QDQ_OPSETS, weight=1.2)
def build_qdq_dense(builder: Builder) -> Value:
    """A quantized transformer's dense layer: a MatMul, a bias, and an optional residual and activation."""
    is_symmetric = not builder.one_in(3)

    def draw_parameters(scale: float | None = None) -> QuantizationParameters:
        if is_symmetric:
            return draw_quantization(builder, "int8", scale, "midpoint")
        return draw_quantization(builder, "uint8", scale)

    x = draw_parameters().add_dequantized_input(builder.sizes(builder.pick((3, 2))))
    columns = builder.size()
    y = x @ draw_parameters(WEIGHT_SCALE).add_dequantized_weight([x.shape[-1], columns])
    if builder.one_in(4):
        y = draw_parameters().fake_quantize(y) + draw_parameters().add_dequantized_weight([columns])
    else:
        y = y + builder.weight([columns])
    if builder.one_in(3):
        y = y + draw_parameters().add_dequantized_input(y.shape)
    if builder.one_in(4):
        y = add_random_layer(builder, draw_parameters().fake_quantize(y), DENSE_CONSUMER_LAYERS)
    return _quantize_output(builder, y, draw_parameters())


@family(
    "DoubleQDQPairsRemover",
    "QDQS8ToU8Transformer",
    "QDQFinalCleanupTransformer",
    name="qdq-pairs",
    since=10,
    opsets=QDQ_OPSETS,
    weight=2,
)
def build_qdq_pairs(builder: Builder) -> Value:
    """Consecutive QuantizeLinear and DequantizeLinear pairs, with equal or different parameters."""
    quantization = draw_quantization(builder)
    first_dtype = quantization.dtype
    shape = builder.sizes(builder.pick((2, 4, 1)))
    if builder.one_in(3):
        y = quantization.add_dequantized_input(shape)
    else:
        y = quantization.fake_quantize(builder.input(shape))
    for _ in range(builder.pick((1, 0, 1, 2))):
        if not builder.one_in(3):
            quantization = draw_quantization(builder, builder.usually(first_dtype, None))
        y = quantization.fake_quantize(y)
    if builder.one_in(4):
        y = add_random_layer(builder, y, PAIR_CONSUMER_LAYERS)
    return quantization.quantize(y) if builder.one_in(2) else y


@family("ClipQuantRewrite", "ReluQuantRewrite", name="bounded-quantize", since=11, opsets=QDQ_OPSETS, weight=1.5)
def build_bounded_quantize(builder: Builder) -> Value:
    """A Relu or Clip that the saturation of the following QuantizeLinear makes redundant, or almost redundant."""
    x = builder.draw_pattern_input()
    if not builder.one_in(3):
        x = x * 4.0
    scale = builder.pick((6 / 255, 0.011, 0.047))
    quantization = draw_quantization(builder, scale=scale, zero_point_kind=builder.usually("minimum", None))
    if builder.one_in(2):
        y = builder.Relu(x)
    else:
        y = builder.Clip(x, min=builder.usually(0.0, -20.0, None, 0.02), max=builder.pick((6.0, 30.0, None, 5.9)))
    return _quantize_output(builder, y, quantization)


@family("WhereDummyDq", name="qdq-where", since=13, opsets=QDQ_OPSETS)
def build_qdq_where(builder: Builder) -> Value:
    """A Where that selects between a dequantized tensor and a float scalar."""
    quantization = draw_quantization(builder)
    shape = builder.sizes(builder.pick((2, 1)))
    condition = builder.input(shape, bool)
    x = quantization.add_dequantized_input(shape)
    scalar = builder.constant(builder.pick((1.5, -1.0, 0.0, -1e4, 0.03)))
    y = builder.Where(condition, *builder.shuffled([x, scalar]))
    if not builder.one_in(2):
        quantization = draw_quantization(builder, quantization.dtype)
    return _quantize_output(builder, y, quantization)
