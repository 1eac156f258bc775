"""Resize, with the ways in which Paddle's bilinear interpolation specifies its output size."""

from dataclasses import dataclass

import numpy as np

from ...programs import dtypes
from ...programs.program import DType
from ..attributes import NCHW_TO_NHWC, NHWC_TO_NCHW, permute_shape
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.resampling import add_resize, add_resize_node
from .layouts import TRANSPOSE_PASSES, convert_from_nchw, convert_to_nchw
from .precision import round_to_dtype

# 1.08 leaves every input size of this family unchanged, but still shifts the sampling coordinates.
SCALES = (2.0, 3.0, 0.5, 1.5, 1.3, 0.7, 2.6, 1.0, 0.35, 1.08)


@dataclass(frozen=True)
class BilinearResize:
    """A bilinear Resize. The first of the four size fields that is set determines the output's height and width."""

    run_time_size: Shape | None = None
    size_tensor: Shape | None = None
    scale: float | tuple[float, float] | None = None
    fixed_size: Shape | None = None
    is_channels_last: bool = False
    dtype: DType = dtypes.FLOAT32
    # Whether `scale` is passed as `scales`, by which ONNX then maps coordinates. Otherwise it is converted to `sizes`,
    # and coordinates are mapped by input size over output size, as in Paddle.
    maps_by_scale: bool = False

    def build(self, builder: Builder, shape: Shape) -> Value:
        """Add an input of `shape` and resize it."""
        x = self._round(builder, builder.input(shape))
        x = convert_to_nchw(builder, x, self.is_channels_last)
        nchw_shape = permute_shape(shape, NHWC_TO_NCHW) if self.is_channels_last else shape
        scales, sizes = self._create_size_operands(builder, nchw_shape)
        y = add_resize_node(builder, x, scales, sizes, mode="linear")
        y = convert_from_nchw(builder, y, self.is_channels_last)
        return builder.declare_rank(self._round(builder, y), 4)

    def _round(self, builder: Builder, x: Value) -> Value:
        return x if self.dtype == dtypes.FLOAT32 else round_to_dtype(builder, x, self.dtype)

    def _create_size_operands(self, builder: Builder, nchw_shape: Shape) -> tuple[list[float] | None, Value | None]:
        """Return Resize's `scales` and `sizes`, of which one is None."""
        batch, channels, height, width = nchw_shape
        if self.run_time_size:
            return None, builder.fed(np.array([batch, channels, *self.run_time_size]))
        if self.size_tensor or not self.scale:
            return None, builder.constant([batch, channels, *(self.size_tensor or self.fixed_size or ())])
        height_scale, width_scale = self.scale if isinstance(self.scale, tuple) else (self.scale, self.scale)
        if self.maps_by_scale:
            return [1.0, 1.0, height_scale, width_scale], None
        return None, builder.constant([batch, channels, int(height * height_scale), int(width * width_scale)])


def _draw_output_size(builder: Builder) -> list[int]:
    return [builder.integer(1, 20), builder.integer(1, 20)]


@family("NchwcTransformer", *TRANSPOSE_PASSES, name="resize", since=13, reference=True)
def build_resize(builder: Builder) -> Value:
    """Bilinear upsampling and downsampling in both layouts, and the other modes of Resize."""
    if builder.one_in(3):
        x = builder.input([1, builder.pick((2, 16)), builder.size(), builder.size()])
        if builder.one_in(2):
            x = builder.Conv(x, builder.weight([16, x.shape[1], 1, 1]))
        return add_resize(builder, x)
    height, width = builder.integer(1, 12), builder.integer(1, 12)
    is_channels_last = builder.one_in(2)
    scales = [scale for scale in SCALES if min(height, width) * scale >= 1]
    resize = BilinearResize(
        run_time_size=_draw_output_size(builder) if builder.one_in(5) else None,
        size_tensor=_draw_output_size(builder) if builder.one_in(5) else None,
        scale=builder.pick((builder.pick(scales), (builder.pick(scales), builder.pick(scales)), None)),
        fixed_size=_draw_output_size(builder),
        is_channels_last=is_channels_last,
        dtype=builder.usually(dtypes.FLOAT32, dtypes.BFLOAT16),
        maps_by_scale=builder.one_in(2),
    )
    shape = [builder.usually(1, 2), builder.size(), height, width]
    return resize.build(builder, permute_shape(shape, NCHW_TO_NHWC) if is_channels_last else shape)
