"""Rules for QuantizeLinear, DequantizeLinear and integer matrix products.

The rules for the shapes of scales and zero points apply only if the shape of the scale is static.
"""

import math

import numpy as np

from .. import dtypes
from ..operators import INTEGER_MATMULS, QUANTIZERS
from ..program import Array, Node, TensorType
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

SCALE_INDEX, ZERO_POINT_INDEX = 1, 2
PER_AXIS_QUANTIZATION_OPSET = 13
# The specification asks for a scalar. Quantization tools also write one-element vectors, and runtimes accept them.
PER_TENSOR_SHAPES = {(), (1,)}
# For each operator, the input indices of its scales.
SCALE_INDICES = {**dict.fromkeys(QUANTIZERS, (SCALE_INDEX,)), "QLinearMatMul": (1, 4, 6), "QLinearConv": (1, 4, 6)}
# The rules only ask whether elements are zero or finite, which these operators are assumed to preserve.
ZERO_PRESERVING_OPERATORS = ("Identity", "Neg", "Abs", "Cast", "Reshape")


def _has_wrong_zero_point_shape(node: Node, context: ValidationContext) -> bool:
    shapes = {context.get_input_shape(node, SCALE_INDEX), context.get_input_shape(node, ZERO_POINT_INDEX)}
    return None not in shapes and len(shapes) > 1 and shapes != PER_TENSOR_SHAPES


def _has_wrong_scale_shape(node: Node, context: ValidationContext) -> bool:
    scale_shape = context.get_input_shape(node, SCALE_INDEX)
    if scale_shape is None:
        return False
    block_size = node.attrs.get("block_size", 0)
    if not scale_shape:
        return bool(block_size)
    if scale_shape in PER_TENSOR_SHAPES and not block_size:
        return False
    input_dims, axis = context.get_input_dims(node, 0), node.attrs.get("axis", 1)
    if input_dims is None:
        return False
    # The quantizers of com.microsoft have an `axis` in every opset.
    supports_axis = node.domain or context.opset >= PER_AXIS_QUANTIZATION_OPSET
    if not supports_axis or not -len(input_dims) <= axis < len(input_dims):
        return True
    axis_size = input_dims[axis]
    expected_dims = list(input_dims) if block_size else [axis_size]
    if block_size and isinstance(axis_size, int):
        expected_dims[axis] = math.ceil(axis_size / block_size)
    if len(expected_dims) != len(scale_shape):
        return True
    return any(isinstance(expected, int) and expected != actual for expected, actual in zip(expected_dims, scale_shape))


def _has_zero_or_non_finite_scale(node: Node, context: ValidationContext) -> bool:
    scales = (_find_source_value(node.get_input(input_index), context) for input_index in SCALE_INDICES[node.op])
    return any(scale is not None and not (np.isfinite(scale) & (scale != 0)).all() for scale in scales)


def _has_forbidden_zero_point(node: Node, context: ValidationContext) -> bool:
    name = node.get_input(ZERO_POINT_INDEX)
    if not requires_zero_value(name, context.types) or context.get_input_shape(node, SCALE_INDEX) is None:
        return False
    zero_point = _find_source_value(name, context)
    return zero_point is not None and bool(zero_point.any())


def requires_zero_value(zero_point_name: str, types: dict[str, TensorType]) -> bool:
    """Return whether the zero point has a type (int32 or a float) for which ONNX allows only the value 0."""
    tensor_type = types.get(zero_point_name)
    return tensor_type is not None and (tensor_type.dtype == np.int32 or dtypes.is_float(tensor_type.dtype))


def _find_source_value(name: str, context: ValidationContext) -> Array | None:
    """Return the known value from which `name` is computed by ZERO_PRESERVING_OPERATORS alone."""
    while (value := context.get_value(name)) is None:
        producer = context.program.get_producers().get(name)
        if not producer or producer.op not in ZERO_PRESERVING_OPERATORS:
            return None
        name = producer.get_input(0)
    return value


def _has_empty_inner_dimension(node: Node, context: ValidationContext) -> bool:
    """This is valid ONNX, but onnxruntime returns uninitialized memory even unoptimized, so a verdict is random."""
    dims = context.get_input_dims(node, 0)
    return dims is not None and dims[-1:] == (0,)


RULES = (
    ValidityRule(ValidityReason.ZERO_POINT_SHAPE_DIFFERS_FROM_SCALE, QUANTIZERS, _has_wrong_zero_point_shape),
    ValidityRule(ValidityReason.SCALE_DOES_NOT_MATCH_AXIS, QUANTIZERS, _has_wrong_scale_shape),
    ValidityRule(ValidityReason.SCALE_ZERO_OR_NOT_FINITE, SCALE_INDICES, _has_zero_or_non_finite_scale),
    ValidityRule(ValidityReason.ZERO_POINT_MUST_BE_ZERO, QUANTIZERS, _has_forbidden_zero_point),
    ValidityRule(ValidityReason.UNSUPPORTED, INTEGER_MATMULS, _has_empty_inner_dimension),
)
