"""Layers that change the spatial resolution: Resize and pooling."""

from typing import Any

import numpy as np

from ...programs import operators
from ..attributes import draw_window_attributes, filter_supported_attributes
from ..builder import Builder, Value
from .layer import register_layer

COORDINATE_MODES = (None, "asymmetric", "asymmetric", "align_corners", "pytorch_half_pixel")
INTEGER_SCALES = (2.0, 3.0)
# (start, end) of a region along one axis, as fractions of its size. The last two reach outside the input.
REGIONS = ((0.0, 1.0), (0.2, 0.9), (0.6, 0.1), (-0.4, 0.7), (0.3, 1.3))
ALL_SCALES = (2.0, 3.0, 1.0, 2.0, 1.5, 0.7, 0.5, 1.3)


def add_resize_node(
    builder: Builder, x: Value, scales: list[float] | None, sizes: Value | list[int] | None, **attributes: Any
) -> Value:
    """Add a Resize by `scales` or to `sizes`. Before opset 13, an unused input is an empty tensor and not omitted."""
    unused_input = builder.constant(np.zeros(0, np.float32)) if builder.opset < 13 else None
    scales_input = unused_input if scales is None else builder.constant(scales, np.float32)
    return builder.Resize(x, unused_input, scales_input, sizes, **attributes)


def _draw_interpolation_attributes(builder: Builder) -> dict[str, Any]:
    mode = builder.pick((None, "linear", None, "linear", "cubic"))
    attributes: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": builder.pick(COORDINATE_MODES)}
    if mode is None:
        attributes["nearest_mode"] = builder.pick(("floor", None, "floor", "ceil", "round_prefer_ceil"))
    elif builder.opset >= 18 and builder.one_in(3):
        attributes["antialias"] = 1
    if mode == "cubic":
        attributes |= {"exclude_outside": builder.usually(None, 1), "cubic_coeff_a": builder.usually(None, -0.5)}
    return attributes


def _add_crop_and_resize(builder: Builder, x: Value, sizes: list[int], attributes: dict[str, Any]) -> Value:
    """Add a Resize of a region of `x` to `sizes`. Samples outside the input take `extrapolation_value`."""
    starts, ends = zip(*[REGIONS[0]] * 2, builder.pick(REGIONS), builder.pick(REGIONS))
    attributes = attributes | {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": builder.pick((None, 7.0)),
    }
    unused_scales = np.zeros(0, np.float32) if builder.opset < 13 else None
    return builder.Resize(x, np.array(starts + ends, np.float32), unused_scales, sizes, **attributes)


@register_layer(key="resize", ranks=(4,), since=11)
def add_resize(builder: Builder, x: Value) -> Value:
    attributes = _draw_interpolation_attributes(builder)
    scale_options = ALL_SCALES if builder.one_in(2) else INTEGER_SCALES
    scales = [1.0, 1.0, *(max(builder.pick(scale_options), 1 / size) for size in x.shape[2:])]
    sizes = [max(int(size * scale), 1) for size, scale in zip(x.shape, scales)]
    if builder.one_in(6):
        return _add_crop_and_resize(builder, x, sizes, attributes)
    uses_sizes = builder.one_in(2)
    if builder.opset >= 18 and builder.one_in(3):
        axes = builder.shuffled(range(4)) if builder.one_in(3) else builder.pick(([2, 3], [3, 2], [-2, -1], [3]))
        attributes["axes"] = axes
        scales = [scales[axis] for axis in axes]
        sizes = [sizes[axis] for axis in axes]
    if not uses_sizes:
        return add_resize_node(builder, x, scales, None, **attributes)
    if builder.opset >= 18:
        attributes["keep_aspect_ratio_policy"] = builder.pick((None, None, "not_larger", "not_smaller"))
    return add_resize_node(builder, x, None, sizes, **attributes)


@register_layer(key="pool", ranks=(3, 4, 5))
def add_pool(builder: Builder, x: Value) -> Value:
    op = builder.pick(("MaxPool", "AveragePool"))
    attributes = draw_window_attributes(builder, x.shape[2:], is_pool=True)
    attributes["count_include_pad"] = builder.pick((None, 1))
    return builder.op(op, x, **filter_supported_attributes(builder, op, attributes))


@register_layer(key="global-pool", ranks=(3, 4, 5))
def add_global_pool(builder: Builder, x: Value) -> Value:
    return builder.op(builder.pick(operators.GLOBAL_POOLS), x)
