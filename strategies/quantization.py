"""Draws quantization parameters, and adds the QuantizeLinear and DequantizeLinear nodes that use them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ..programs import dtypes
from ..programs.program import DType
from .builder import Builder, Shape, Value

ZeroPointKind = Literal["midpoint", "offset", "minimum"]

# No scale is an integer multiple of another, so that few results are exactly halfway between two quantized values.
SCALES = (0.047, 0.11, 0.023, 0.31)
# Maps 8-bit weights to about [-0.6, 0.6], so that their products with the input rarely saturate the output.
WEIGHT_SCALE = 0.0047
ZERO_POINT_KINDS: tuple[ZeroPointKind, ...] = ("midpoint", "offset", "minimum", "midpoint")
# The distance of an "offset" zero point below the midpoint: any value that makes the range asymmetric.
ZERO_POINT_OFFSET = 27


@dataclass(frozen=True)
class QuantizationParameters:
    """A per-tensor scale and zero point, as initializers of the builder's program."""

    builder: Builder
    scale: Value
    zero_point: Value
    dtype: DType
    scale_value: float

    def quantize(self, x: Value) -> Value:
        return self.builder.QuantizeLinear(x, self.scale, self.zero_point)

    def dequantize(self, x: Value) -> Value:
        return self.builder.DequantizeLinear(x, self.scale, self.zero_point)

    def fake_quantize(self, x: Value) -> Value:
        """Quantize `x` and dequantize the result."""
        return self.dequantize(self.quantize(x))

    def add_dequantized_input(self, shape: Shape) -> Value:
        return self.dequantize(self.builder.input(shape, self.dtype))

    def add_dequantized_weight(self, shape: Shape) -> Value:
        return self.dequantize(self.builder.weight(shape, self.dtype))


def draw_quantization(
    builder: Builder,
    dtype: DTypeLike | None = None,
    scale: float | None = None,
    zero_point_kind: ZeroPointKind | None = None,
) -> QuantizationParameters:
    """Draw each parameter that is None. `zero_point_kind` locates the zero point within the range of `dtype`."""
    quantized_dtype = np.dtype(dtype or builder.pick(("uint8", "int8")))
    scale = scale or builder.pick(SCALES)
    minimum, maximum = dtypes.get_limits(quantized_dtype)
    midpoint = (minimum + maximum + 1) // 2
    zero_points = {"midpoint": midpoint, "offset": midpoint - ZERO_POINT_OFFSET, "minimum": minimum}
    zero_point = zero_points[zero_point_kind or builder.pick(ZERO_POINT_KINDS)]
    return QuantizationParameters(
        builder, builder.constant(scale), builder.constant(zero_point, quantized_dtype), quantized_dtype, scale
    )
