"""The activation table that families share: each as one operator, decomposed, and with its derivative."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...programs import reference, schemas
from ...programs.program import Array
from ...programs.reference import GELU_CUBIC
from ..builder import Builder, Value
from ..tensor_values import ValueRange

GraphFunction = Callable[[Builder, Value, float], Value]

SQRT_2 = math.sqrt(2)
SQRT_2_OVER_PI = math.sqrt(2 / math.pi)
# Replaces infinity as the upper bound of an interval. It is finite in float16, whose maximum is 65504.
LARGE_BOUND = 6e4
# onnxruntime has a Swish kernel only for the opset that introduced the operator.
SWISH_KERNEL_OPSET = 24


@dataclass(frozen=True, kw_only=True)
class Activation:
    """Every function takes one of `parameters` as its last argument: an alpha, a beta or a bound."""

    op: str
    get_attributes: Callable[[float], dict[str, float | str]] = lambda _: {}
    # Builds the activation from other operators. None if it has no such form.
    build_decomposed: GraphFunction | None
    build_derivative: GraphFunction
    # The derivative in NumPy, as an independent reference for `build_derivative`.
    compute_derivative: Callable[[Array, float], Array]
    parameters: tuple[float, ...] = (0.0,)
    # The range of inputs to generate, if the activation is not defined everywhere.
    input_range: ValueRange | None = None

    def build(self, builder: Builder, x: Value, parameter: float, decompose: bool) -> Value:
        """Add the activation of `x`. It is decomposed if `decompose` is true or the opset lacks the operator."""
        lacks_kernel = self.op == "Swish" and builder.opset != SWISH_KERNEL_OPSET
        if self.build_decomposed and (decompose or lacks_kernel or not schemas.has_schema(self.op, builder.opset)):
            return self.build_decomposed(builder, x, parameter)
        return builder.op(self.op, x, **self.get_attributes(parameter))


def _build_indicator(builder: Builder, x: Value, low: float, high: float, value: float = 1.0) -> Value:
    """`value` where low < x < high, and 0 elsewhere."""
    return builder.Where(builder.And(builder.Greater(x, low), builder.Less(x, high)), value, 0.0)


def _compute_indicator(x: Array, low: float, high: float) -> Array:
    return ((x > low) & (x < high)).astype(float)


def _get_clip_maximum(minimum: float) -> float:
    return abs(minimum) + 0.5


def _build_sigmoid_derivative(builder: Builder, x: Value, _: float) -> Value:
    sigmoid = builder.Sigmoid(x)
    return sigmoid * (1.0 - sigmoid)


def _compute_sigmoid_derivative(x: Array) -> Array:
    return np.asarray(reference.sigmoid(x) * reference.sigmoid(-x))


def _build_hard_swish_derivative(builder: Builder, x: Value, _: float) -> Value:
    return builder.Where(builder.Less(x, 3.0), builder.Where(builder.Greater(x, -3.0), x / 3.0 + 0.5, 0.0), 1.0)


def _build_swish_derivative(builder: Builder, x: Value, beta: float) -> Value:
    sigmoid = builder.Sigmoid(x * beta)
    return sigmoid + x * sigmoid * (1.0 - sigmoid) * beta


def _compute_swish_derivative(x: Array, beta: float) -> Array:
    return np.asarray(reference.sigmoid(beta * x) + beta * x * _compute_sigmoid_derivative(beta * x))


def _build_mish_derivative(builder: Builder, x: Value, _: float) -> Value:
    tanh = builder.Tanh(builder.Softplus(x))
    return tanh + x * builder.Sigmoid(x) * (1.0 - tanh * tanh)


def _compute_mish_derivative(x: Array, _: float) -> Array:
    softplus = reference.softplus(x)
    return np.asarray(np.tanh(softplus) + x * reference.sigmoid(x) / np.cosh(softplus) ** 2)


def _build_normal_cdf(builder: Builder, x: Value) -> Value:
    return (builder.Erf(x / SQRT_2) + 1.0) * 0.5


def _build_gelu_derivative(builder: Builder, x: Value, _: float) -> Value:
    return _build_normal_cdf(builder, x) + x * builder.Exp(x * x * -0.5) * (SQRT_2_OVER_PI / 2)


def build_erf_approximation(builder: Builder, x: Value) -> Value:
    """The tanh approximation of erf(x / sqrt(2))."""
    return builder.Tanh((x + x**3.0 * GELU_CUBIC) * SQRT_2_OVER_PI)


def _build_gelu_tanh_derivative(builder: Builder, x: Value, _: float) -> Value:
    tanh = build_erf_approximation(builder, x)
    return (tanh + 1.0) * 0.5 + x * (1.0 - tanh * tanh) * (x * x * (3 * GELU_CUBIC) + 1.0) * (SQRT_2_OVER_PI / 2)


def _compute_gelu_tanh_derivative(x: Array, _: float) -> Array:
    cdf = reference.normal_cdf(x, "tanh")
    return np.asarray(cdf + 2 * x * cdf * (1 - cdf) * SQRT_2_OVER_PI * (1 + 3 * GELU_CUBIC * x**2))


# Seeds depend on the order.
ACTIVATIONS = {
    "relu": Activation(
        op="Relu",
        build_decomposed=lambda builder, x, _: builder.Max(x, 0.0),
        build_derivative=lambda builder, x, _: _build_indicator(builder, x, 0.0, LARGE_BOUND),
        compute_derivative=lambda x, _: _compute_indicator(x, 0, np.inf),
    ),
    "abs": Activation(
        op="Abs",
        build_decomposed=lambda builder, x, _: builder.Max(x, -x),
        build_derivative=lambda builder, x, _: builder.Sign(x),
        compute_derivative=lambda x, _: np.sign(x),
    ),
    "sigmoid": Activation(
        op="Sigmoid",
        build_decomposed=lambda builder, x, _: 1.0 / (builder.Exp(-x) + 1.0),
        build_derivative=_build_sigmoid_derivative,
        compute_derivative=lambda x, _: _compute_sigmoid_derivative(x),
    ),
    "tanh": Activation(
        op="Tanh",
        build_decomposed=lambda builder, x, _: builder.Sigmoid(x * 2.0) * 2.0 - 1.0,
        build_derivative=lambda builder, x, _: 1.0 - builder.Tanh(x) ** 2.0,
        compute_derivative=lambda x, _: np.cosh(x) ** -2,
    ),
    "leaky_relu": Activation(
        op="LeakyRelu",
        get_attributes=lambda alpha: {"alpha": alpha},
        build_decomposed=lambda builder, x, alpha: builder.Where(builder.Less(x, 0.0), x * alpha, x),
        build_derivative=lambda builder, x, alpha: builder.Where(builder.Greater(x, 0.0), 1.0, alpha),
        compute_derivative=lambda x, alpha: np.where(x > 0, 1, alpha),
        parameters=(0.2, 0.01, 0.1, 0.5, 0.9, 1.5),
    ),
    "relu6": Activation(
        op="Clip",
        get_attributes=lambda high: {"min": 0.0, "max": high},
        build_decomposed=lambda builder, x, high: builder.Min(builder.Relu(x), high),
        build_derivative=lambda builder, x, high: _build_indicator(builder, x, 0.0, high),
        compute_derivative=lambda x, high: _compute_indicator(x, 0, high),
        parameters=(6.0, 1.0, 2.5, 10.0),
    ),
    "clip": Activation(
        op="Clip",
        get_attributes=lambda low: {"min": low, "max": _get_clip_maximum(low)},
        build_decomposed=lambda builder, x, low: builder.Min(builder.Max(x, low), _get_clip_maximum(low)),
        build_derivative=lambda builder, x, low: _build_indicator(builder, x, low, _get_clip_maximum(low)),
        compute_derivative=lambda x, low: _compute_indicator(x, low, _get_clip_maximum(low)),
        parameters=(-1.0, 0.25, -0.5, 2.0, -4.0),
    ),
    "hard_sigmoid": Activation(
        op="HardSigmoid",
        get_attributes=lambda alpha: {"alpha": alpha},
        build_decomposed=lambda builder, x, alpha: builder.Clip(x * alpha + 0.5, min=0.0, max=1.0),
        build_derivative=lambda builder, x, alpha: _build_indicator(builder, x * alpha, -0.5, 0.5, alpha),
        compute_derivative=lambda x, alpha: alpha * _compute_indicator(x * alpha, -0.5, 0.5),
        parameters=(0.2, 1 / 6, 0.5),
    ),
    "hard_swish": Activation(
        op="HardSwish",
        build_decomposed=lambda builder, x, _: x * builder.Clip(x + 3.0, min=0.0, max=6.0) / 6.0,
        build_derivative=_build_hard_swish_derivative,
        compute_derivative=lambda x, _: _compute_indicator(x, -3, 3) * (2 * x + 3) / 6 + (x >= 3),
    ),
    "swish": Activation(
        op="Swish",
        get_attributes=lambda beta: {"alpha": beta},
        build_decomposed=lambda builder, x, beta: x * builder.Sigmoid(x * beta),
        build_derivative=_build_swish_derivative,
        compute_derivative=_compute_swish_derivative,
        parameters=(0.2, 1.0, 1.702, 0.5),
    ),
    "mish": Activation(
        op="Mish",
        build_decomposed=lambda builder, x, _: x * builder.Tanh(builder.Softplus(x)),
        build_derivative=_build_mish_derivative,
        compute_derivative=_compute_mish_derivative,
    ),
    "gelu": Activation(
        op="Gelu",
        build_decomposed=lambda builder, x, _: x * _build_normal_cdf(builder, x),
        build_derivative=_build_gelu_derivative,
        compute_derivative=lambda x, _: reference.normal_cdf(x) + x * np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi),
    ),
    "gelu_tanh": Activation(
        op="Gelu",
        get_attributes=lambda _: {"approximate": "tanh"},
        build_decomposed=lambda builder, x, _: x * 0.5 * (build_erf_approximation(builder, x) + 1.0),
        build_derivative=_build_gelu_tanh_derivative,
        compute_derivative=_compute_gelu_tanh_derivative,
    ),
    "elu": Activation(
        op="Elu",
        get_attributes=lambda alpha: {"alpha": alpha},
        build_decomposed=lambda builder, x, alpha: builder.Where(
            builder.Less(x, 0.0), (builder.Exp(x) - 1.0) * alpha, x
        ),
        build_derivative=lambda builder, x, alpha: builder.Where(builder.Greater(x, 0.0), 1.0, builder.Exp(x) * alpha),
        compute_derivative=lambda x, alpha: np.where(x > 0, 1, alpha * np.exp(x)),
        parameters=(0.2, 1.0, 2.0),
    ),
    "exp": Activation(
        op="Exp",
        build_decomposed=None,
        build_derivative=lambda builder, x, _: builder.Exp(x),
        compute_derivative=lambda x, _: np.exp(x),
    ),
    "sqrt": Activation(
        op="Sqrt",
        build_decomposed=lambda builder, x, _: x**0.5,
        build_derivative=lambda builder, x, _: 0.5 / builder.Sqrt(x),
        compute_derivative=lambda x, _: 0.5 * x**-0.5,
        input_range=(0.1, 9),
    ),
}
