"""The reference implementation: ONNX operators in float64 NumPy, written from the specification.

It covers the operators of the families that are checked against a reference, and raises NotImplementedError for
others. An operator's function is named after it, and takes its inputs by position and its attributes by keyword.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import dtypes
from .program import Array, Program

Ints = Sequence[int]
# The coefficient of x**3 in the tanh approximation of Gelu.
GELU_CUBIC = 0.044715


def erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), dtype=float)


def sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-softplus(-x)))


def softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(0, x))


def normal_cdf(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return np.asarray(0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (x + GELU_CUBIC * x**3)))
    return 0.5 + 0.5 * erf(x / math.sqrt(2))


def clip(x: Array, low: Any = None, high: Any = None, *, min: float = -math.inf, max: float = math.inf) -> Array:
    """The bounds are the inputs `low` and `high` from opset 11, and the attributes `min` and `max` before it."""
    return np.asarray(np.minimum(np.maximum(x, min if low is None else low), max if high is None else high))


def cast(x: Array, *, to: int, saturate: int = 1) -> Array:
    if dtypes.from_onnx_type(to) not in (dtypes.FLOAT32, dtypes.FLOAT64, dtypes.FLOAT16, dtypes.BFLOAT16):
        raise NotImplementedError
    return x.astype(dtypes.from_onnx_type(to)).astype(float)


def reshape(x: Array, shape: Array) -> Array:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def compute_effective_kernel_sizes(kernel_shape: Ints, dilations: Ints) -> list[int]:
    """Return the number of input elements that a dilated kernel spans along each axis."""
    return [dilation * (size - 1) + 1 for size, dilation in zip(kernel_shape, dilations)]


def count_windows(size: int, kernel_size: int, stride: int, pad_begin: int, pad_end: int, ceil_mode: int = 0) -> int:
    """Return the output size of one axis. `kernel_size` includes dilation.

    With `ceil_mode` the last window may extend past the padded input, but may not start in the end padding.
    """
    last_start = size + pad_begin + pad_end - kernel_size
    if not ceil_mode:
        return last_start // stride + 1
    count = math.ceil(last_start / stride) + 1
    starts_in_padding = (count - 1) * stride >= size + pad_begin
    return count - 1 if starts_in_padding else count


def compute_same_pads(sizes: Ints, effective_kernel_sizes: Ints, strides: Ints, auto_pad: str) -> list[int]:
    """Return the explicit `pads` that are equivalent to `auto_pad`, which is SAME_UPPER or SAME_LOWER."""
    smaller_pads, larger_pads = [], []
    for size, kernel_size, stride in zip(sizes, effective_kernel_sizes, strides):
        total = max((math.ceil(size / stride) - 1) * stride + kernel_size - size, 0)
        smaller_pads.append(total // 2)
        larger_pads.append(total - total // 2)
    return smaller_pads + larger_pads if auto_pad == "SAME_UPPER" else larger_pads + smaller_pads


def extract_windows(
    x: Array,
    pad_value: float,
    out_of_bounds_value: float,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Array:
    """Return every window of `x`, with shape [N, C, *output_sizes, kernel_elements].

    `out_of_bounds_value` fills the part of a `ceil_mode` window that extends past the padding.
    """
    rank, sizes = len(kernel_shape), x.shape[2:]
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    kernel_sizes = compute_effective_kernel_sizes(kernel_shape, dilations)
    pads = compute_same_pads(sizes, kernel_sizes, strides, auto_pad) if "SAME" in auto_pad else pads or [0] * 2 * rank
    output_sizes = [count_windows(*axis, ceil_mode) for axis in zip(sizes, kernel_sizes, strides, pads, pads[rank:])]
    padded_sizes = [size + pad_begin + pad_end for size, pad_begin, pad_end in zip(sizes, pads, pads[rank:])]

    extended_sizes = [size + stride for size, stride in zip(padded_sizes, strides)]
    extended = np.full((*x.shape[:2], *extended_sizes), out_of_bounds_value)
    extended[:, :, *map(slice, padded_sizes)] = pad_value
    extended[:, :, *(slice(pad_begin, pad_begin + size) for pad_begin, size in zip(pads, sizes))] = x

    all_windows = sliding_window_view(extended, kernel_sizes, axis=tuple(range(2, 2 + rank)))
    stride_slices = [slice(0, size * stride, stride) for size, stride in zip(output_sizes, strides)]
    dilation_slices = [slice(None, None, dilation) for dilation in dilations]
    windows = all_windows[:, :, *stride_slices, *dilation_slices]
    return windows.reshape(*windows.shape[: 2 + rank], math.prod(kernel_shape))


def max_pool(x: Array, *, storage_order: int = 0, **window_attributes: Any) -> Array:
    return np.asarray(extract_windows(x, -np.inf, -np.inf, **window_attributes).max(-1))


def average_pool(x: Array, *, count_include_pad: int = 0, **window_attributes: Any) -> Array:
    ones = np.ones((1, 1, *x.shape[2:]))
    element_counts = extract_windows(ones, float(count_include_pad), 0.0, **window_attributes).sum(-1)
    return np.asarray(extract_windows(x, 0.0, 0.0, **window_attributes).sum(-1) / element_counts)


def conv(x: Array, weight: Array, bias: Array | None = None, *, group: int = 1, **window_attributes: Any) -> Array:
    window_attributes["kernel_shape"] = weight.shape[2:]
    windows = extract_windows(x, 0.0, 0.0, **window_attributes)
    output_sizes, kernel_elements = windows.shape[2:-1], windows.shape[-1]
    output_channels, channels_per_group = weight.shape[:2]
    windows = windows.reshape(len(x), group, channels_per_group, math.prod(output_sizes), kernel_elements)
    grouped_weight = weight.reshape(group, output_channels // group, channels_per_group, kernel_elements)
    # n: batch, g: group, c: input channel, m: output channel, p: output position, k: kernel element.
    y = np.einsum("ngcpk,gmck->ngmp", windows, grouped_weight).reshape(len(x), output_channels, *output_sizes)
    return np.asarray(y if bias is None else y + bias.reshape(-1, *[1] * len(output_sizes)))


def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
) -> Array:
    """Only linear interpolation with half-pixel coordinates is implemented."""
    if (mode, coordinate_transformation_mode) != ("linear", "half_pixel") or not dtypes.is_float(x.dtype):
        raise NotImplementedError
    if sizes is not None:
        scales = sizes / np.array(x.shape)
    assert scales is not None
    for axis, (size, scale) in enumerate(zip(x.shape, scales)):
        output_size = int(size * scale) if sizes is None else sizes[axis]
        if scale != 1:
            coordinates = np.clip((np.arange(output_size) + 0.5) / scale - 0.5, 0, size - 1)
            lower_indices = coordinates.astype(int)
            upper_indices = np.minimum(lower_indices + 1, size - 1)
            fraction = (coordinates - lower_indices).reshape(-1, *[1] * (x.ndim - axis - 1))
            x = x.take(lower_indices, axis) * (1 - fraction) + x.take(upper_indices, axis) * fraction
    return x


def div(a: Array, b: Array) -> Array:
    if not dtypes.is_float(a.dtype):
        raise NotImplementedError
    return np.asarray(a / b)


# The lambdas give each NumPy function the exact signature that `_is_implemented` inspects.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: np.abs(x),
    "Add": lambda a, b: a + b,
    "And": lambda a, b: a & b,
    "AveragePool": average_pool,
    "Cast": cast,
    "Clip": clip,
    "Conv": conv,
    "Div": div,
    "Elu": lambda x, *, alpha=1.0: np.where(x < 0, alpha * np.expm1(x), x),
    "Erf": erf,
    "Exp": lambda x: np.exp(x),
    "Gelu": lambda x, *, approximate="none": x * normal_cdf(x, approximate),
    "Greater": lambda a, b: a > b,
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * clip(x / 6 + 0.5, 0, 1),
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, *, alpha=0.01: np.where(x < 0, alpha * x, x),
    "Less": lambda a, b: a < b,
    "Max": lambda *operands: functools.reduce(np.maximum, operands),
    "MaxPool": max_pool,
    "Min": lambda *operands: functools.reduce(np.minimum, operands),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Pow": lambda a, b: a**b,
    "Relu": lambda x: np.maximum(x, 0),
    "Reshape": reshape,
    "Resize": resize,
    "Shape": lambda x: np.array(x.shape),
    "Sigmoid": sigmoid,
    "Sign": lambda x: np.sign(x),
    "Softplus": softplus,
    "Sqrt": lambda x: np.sqrt(x),
    "Sub": lambda a, b: a - b,
    "Swish": lambda x, *, alpha=1.0: x * sigmoid(alpha * x),
    "Tanh": lambda x: np.tanh(x),
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Where": lambda condition, a, b: np.where(condition, a, b),
}


@functools.cache
def _is_implemented(op: str, attribute_names: tuple[str, ...], input_count: int) -> bool:
    if op not in OPERATORS:
        return False
    try:
        inspect.signature(OPERATORS[op]).bind(*range(input_count), **dict.fromkeys(attribute_names))
    except TypeError:
        return False
    return True


def _round_attribute(value: Any) -> Any:
    """A model stores float attributes as float32."""
    return float(np.float32(value)) if isinstance(value, float) else value


def evaluate_reference(program: Program) -> list[Array]:
    """Return the outputs of `program`, computed in float64. Values are rounded to a narrower type only by a Cast."""
    for node in program.nodes:
        if node.domain or len(node.outputs) != 1 or not _is_implemented(node.op, tuple(node.attrs), len(node.inputs)):
            raise NotImplementedError
    values: dict[str, Any] = {"": None}
    for name, value in program.get_inputs_and_weights().items():
        values[name] = value.astype(float) if dtypes.is_float(value.dtype) else value
    with np.errstate(all="ignore"):
        for node in program.nodes:
            attrs = {key: _round_attribute(value) for key, value in node.attrs.items()}
            values[node.outputs[0]] = np.asarray(OPERATORS[node.op](*map(values.get, node.inputs), **attrs))
    return [values[name] for name in program.outputs]
