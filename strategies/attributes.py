"""Draws that layers, families and mutations share: axes, permutations, shapes, windows and operands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..programs import schemas
from .builder import Builder, Shape, Value
from .tensor_values import ValueRange

# As the end of a Slice, it means "to the end of the axis".
INT64_MAX = 2**63 - 1
NHWC_TO_NCHW = (0, 3, 1, 2)
NCHW_TO_NHWC = (0, 2, 3, 1)


def filter_available_operators(builder: Builder, ops: Sequence[str]) -> list[str]:
    """Return those of `ops` that exist at the builder's opset."""
    return [op for op in ops if schemas.has_schema(op, builder.opset)]


def filter_supported_attributes(builder: Builder, op: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return those of `attributes` that `op` accepts at the builder's opset, as attributes or as inputs."""
    schema = schemas.get_schema(op, builder.opset)
    return {key: value for key, value in attributes.items() if key in schema.attributes or key in schema.inputs}


def draw_axes(builder: Builder, rank: int) -> list[int]:
    """Draw distinct axes in any order: usually one, sometimes two or all."""
    axes = builder.shuffled(range(rank - 1, -1, -1))
    axis_count = builder.usually(1, min(2, rank), rank)
    return maybe_make_axes_negative(builder, axes[:axis_count], rank)


def maybe_make_axes_negative(builder: Builder, axes: list[int], rank: int) -> list[int]:
    """Return `axes`, sometimes counted from the end where the opset allows it."""
    if builder.opset >= 11 and builder.one_in(3):
        return [axis - rank for axis in axes]
    return axes


def draw_softmax_axis(builder: Builder, x: Value) -> int | None:
    """Draw an axis of `x`, or None for the default, which changed in opset 13."""
    return None if x.rank > 1 and builder.one_in(4) else builder.axis(x.rank)


def draw_permutation(builder: Builder, rank: int) -> list[int]:
    """Draw a `perm` attribute. Half of the draws are permutations that passes treat specially."""
    if rank <= 1 or builder.one_in(2):
        return builder.shuffled(range(rank))
    swap_last_two = [*range(rank - 2), rank - 1, rank - 2]
    to_channels_last = [0, *range(2, rank), 1]
    to_channels_first = [0, rank - 1, *range(1, rank - 1)]
    return builder.pick((swap_last_two, to_channels_last, to_channels_first))


def invert_permutation(perm: Sequence[int]) -> list[int]:
    return sorted(range(len(perm)), key=perm.__getitem__)


def permute_shape(shape: Shape, perm: Sequence[int]) -> list[int]:
    """Return the shape that a Transpose by `perm` gives a tensor of `shape`."""
    return [shape[axis] for axis in perm]


def draw_broadcastable_shape(builder: Builder, shape: Shape) -> list[int]:
    """Draw a shape that broadcasts to `shape`."""
    match builder.pick(("scalar", "last axis", "same", "one axis", "any")):
        case "last axis":
            return list(shape[-1:])
        case "same":
            return list(shape)
        case "one axis" if shape:
            kept_axis = builder.integer(0, len(shape) - 1)
            sizes = [size if axis == kept_axis else 1 for axis, size in enumerate(shape)]
            return sizes[builder.integer(0, kept_axis) :]
        case "any":
            sizes = [builder.pick((size, 1)) for size in shape]
            return sizes[builder.integer(0, len(shape)) :]
        case _:
            return []


def draw_factors(builder: Builder, product: int) -> list[int]:
    """Draw one to four sizes that multiply to `product`."""
    factors = []
    for _ in range(builder.pick((1, 0, 2, 3))):
        factor = builder.pick([size for size in (2, 3, 4, 6, 5, 1) if product % size == 0])
        factors.append(factor)
        product //= factor
    return [*factors, product]


def draw_operand(
    builder: Builder, shape: Shape, dtype: DTypeLike | None = None, within: ValueRange | None = None
) -> Value:
    """Add a tensor with random values: usually an initializer, sometimes a graph input."""
    if builder.one_in(3):
        return builder.input(shape, dtype, within)
    return builder.weight(shape, dtype, within)


def draw_optional_bias(builder: Builder, size: int) -> Value | None:
    """Draw a bias vector, which is occasionally all zeros, or None for no bias."""
    form = builder.pick(("omitted", "random", "omitted", "random", "omitted", "random", "zero"))
    if form == "omitted":
        return None
    return builder.weight([size], within=(0, 0) if form == "zero" else None)


def draw_window_attributes(builder: Builder, spatial_sizes: Shape, *, is_pool: bool) -> dict[str, Any]:
    """Draw the attributes of a Conv or pooling window that is no larger than `spatial_sizes`."""
    kernel_shape = [min(size, builder.pick((2, 1, 3))) for size in spatial_sizes]
    attributes: dict[str, Any] = {"kernel_shape": kernel_shape}
    if builder.one_in(3):
        attributes["strides"] = [builder.pick((2, 1, 3)) for _ in spatial_sizes]
    padding = builder.pick(("none", "explicit", "none", "explicit", "symmetric", "SAME_UPPER", "SAME_LOWER", "VALID"))
    if padding in ("explicit", "symmetric"):
        # A pool's padding must be smaller than its kernel.
        pads = [builder.integer(0, kernel_size - 1 if is_pool else 2) for kernel_size in kernel_shape * 2]
        attributes["pads"] = pads if padding == "explicit" else pads[: len(spatial_sizes)] * 2
    elif padding != "none":
        attributes["auto_pad"] = padding
    if "SAME" not in padding and builder.one_in(5):
        attributes["dilations"] = [
            builder.pick((2, 1)) if size > 1 and 2 * kernel_size - 1 <= size else 1
            for kernel_size, size in zip(kernel_shape, spatial_sizes)
        ]
    if is_pool and "auto_pad" not in attributes and builder.one_in(3):
        attributes["ceil_mode"] = 1
    return attributes


def maybe_create_ties(builder: Builder) -> None:
    """Sometimes replace the float inputs by their signs. Random floats never exercise an operator's tie-breaking."""
    if builder.one_in(2):
        inputs = builder.program.inputs
        inputs |= {name: np.sign(array) for name, array in inputs.items() if array.dtype.kind == "f" and array.ndim}
