"""The error models of lossy passes. Each function yields the values that a pass rounds, with the bound of the error."""

import math
from collections.abc import Iterator

from ...programs import dtypes
from ...programs.operators import LINEAR_OPERATORS, QUANTIZERS
from ..comparison import get_rounding_tolerance
from ..perturbation import ZERO_THRESHOLD_RATIO, Perturbation
from .dataflow import Dataflow

Sites = Iterator[tuple[str, Perturbation]]

# The maximum error of symmetric 8-bit quantization, relative to the largest element.
INT8_RELATIVE_ERROR = 1 / 254
INT8_QUANTIZATION = Perturbation(peak_relative=INT8_RELATIVE_ERROR, is_value_dependent=True)
# The maximum difference between Gelu and its tanh approximation.
GELU_APPROXIMATION_ERROR = 4.8e-4
# The magnitude of the offset that 8-bit kernels add to quantized values and subtract afterwards.
INT8_OFFSET = 128


def find_merged_qdq_pairs(dataflow: Dataflow) -> Sites:
    """Two quantize/dequantize pairs become one with new parameters. The error is half of each scale."""
    for node in dataflow.nodes:
        quantizer = dataflow.find_upstream(node, 0, "QuantizeLinear") if node.op == "DequantizeLinear" else None
        if first_dequantizer := dataflow.find_upstream(quantizer, 0, "DequantizeLinear"):
            error = (dataflow.get_max_scale(first_dequantizer) + dataflow.get_max_scale(node)) / 2
            yield node.outputs[0], Perturbation(absolute=error, zero_threshold=error * ZERO_THRESHOLD_RATIO)


def find_removed_qdq_pairs(dataflow: Dataflow) -> Sites:
    """A quantize/dequantize pair is removed, and its rounding with it."""
    for node in dataflow.nodes:
        if node.op == "DequantizeLinear" and dataflow.find_upstream(node, 0, "QuantizeLinear"):
            yield node.outputs[0], Perturbation(absolute=dataflow.get_max_scale(node) / 2)


def find_quantized_weights(dataflow: Dataflow) -> Sites:
    """A float weight is quantized to 8 bits, and a float bias with the product of the data and weight scales."""
    for node in dataflow.nodes:
        is_scaling = node.op in ("BatchNormalization", "Mul")
        linear_node, folded_factor = dataflow.find_folding_target(node) if is_scaling else (node, 1.0)
        if not linear_node or linear_node.op not in LINEAR_OPERATORS:
            continue
        data_quantizer = dataflow.find_upstream(linear_node, 0, *QUANTIZERS)
        if not data_quantizer:
            continue
        data, weight = linear_node.inputs[:2]
        # Zero if the weight is not quantized yet.
        weight_scale = dataflow.get_max_scale(dataflow.find_upstream(linear_node, 1, "DequantizeLinear"))
        weight_error = weight_scale / 2 or dataflow.get_max_magnitude(weight) * folded_factor * INT8_RELATIVE_ERROR
        # An all-zero weight is quantized with scale 1.
        bias_error = (weight_error or 0.5) * dataflow.get_max_scale(data_quantizer)
        if linear_node is node:
            if not weight_scale:
                yield weight, INT8_QUANTIZATION
            # Without a bias input, a following Add has become the bias when this pass runs.
            yield node.get_input(2) or node.outputs[0], Perturbation(absolute=bias_error)
        elif not weight_scale:
            # A weight with per-channel factors folded in is quantized with the scale of its largest channel.
            weight_shape = (dataflow.types[weight].shape if weight in dataflow.types else None) or (1,)
            term_count = math.prod(weight_shape[1:]) if linear_node.op == "Conv" else weight_shape[0]
            # The errors of the terms are independent, so their sum grows with the square root of the count.
            product_error = weight_error * dataflow.get_max_magnitude(data) * math.sqrt(term_count)
            yield node.outputs[0], Perturbation(absolute=product_error + bias_error)


def find_quantized_activations(dataflow: Dataflow) -> Sites:
    """MatMulNBits quantizes its float operand to 8 bits."""
    for node in dataflow.nodes:
        if node.op in ("MatMul", "Gemm") and (dequantizer := dataflow.find_upstream(node, 1, "DequantizeLinear")):
            yield node.inputs[0], INT8_QUANTIZATION
            # It subtracts the offset after the summation, so weights of zero do not stay exact.
            yield dequantizer.outputs[0], _get_offset_error(dataflow.get_max_scale(dequantizer))


def find_quantized_kernels(dataflow: Dataflow) -> Sites:
    """As for MatMulNBits. Also, QLinearSoftmax uses a lookup table and an integer inverse scale."""
    yield from find_quantized_activations(dataflow)
    for node in dataflow.nodes:
        if node.op == "QuantizeLinear" and (softmax := dataflow.find_upstream(node, 0, "Softmax")):
            yield softmax.outputs[0], Perturbation(absolute=dataflow.get_max_scale(node) / 2)


def find_approximated_gelus(dataflow: Dataflow) -> Sites:
    for node in dataflow.nodes:
        if node.op in ("Gelu", "BiasGelu", "Erf"):
            yield node.outputs[0], Perturbation(absolute=GELU_APPROXIMATION_ERROR)


def find_removed_casts(dataflow: Dataflow) -> Sites:
    """The first of two Casts is removed, and its rounding with it."""
    for node in dataflow.nodes:
        if node.op == "Cast" and (first_cast := dataflow.find_upstream(node, 0, "Cast")):
            dtype = dtypes.from_onnx_type(first_cast.attrs["to"])
            error = Perturbation(dtypes.get_ulp(dtype)) if dtypes.is_float(dtype) else Perturbation(absolute=1)
            yield node.outputs[0], error


def find_openvino_approximations(dataflow: Dataflow) -> Sites:
    for node in dataflow.nodes:
        # It dequantizes from the two ends of the range instead of from the scale and the zero point.
        if node.op == "DequantizeLinear":
            yield node.outputs[0], _get_offset_error(dataflow.get_max_scale(node))
        # It halves int8 weights on x86 without VNNI.
        if node.op in LINEAR_OPERATORS and (dequantizer := dataflow.find_upstream(node, 1, "DequantizeLinear")):
            yield dequantizer.outputs[0], Perturbation(absolute=dataflow.get_max_scale(dequantizer))
    for node in dataflow.nodes:
        # Its Softplus adds and subtracts a multiple of ln 2 that is as large as the operand.
        if node.op == "Softplus":
            error = dataflow.get_max_magnitude(node.inputs[0]) * dtypes.get_ulp(dtypes.FLOAT32)
            yield node.outputs[0], Perturbation(absolute=error)


def _get_offset_error(scale: float) -> Perturbation:
    return Perturbation(absolute=scale * INT8_OFFSET * get_rounding_tolerance(dtypes.FLOAT32))
