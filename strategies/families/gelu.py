"""Gelu and other gated activations, decomposed as exporters write them."""

from ...programs.reference import GELU_CUBIC
from ..builder import Builder, Value
from ..family import family
from .activations import ACTIVATIONS, SQRT_2, SQRT_2_OVER_PI, build_erf_approximation

GATED_FORMS = (
    "swish",
    "silu",
    "swish",
    "silu",
    "hard sigmoid",
    "relu6",
    "relu6",
    "softplus",
    "leaky relu",
    "any",
    "any",
)
UNRESTRICTED_ACTIVATIONS = tuple(activation for activation in ACTIVATIONS.values() if not activation.input_range)


def _multiply_by_half_gate(builder: Builder, x: Value, gate: Value) -> Value:
    """x * gate / 2, in one of the three associations."""
    match builder.pick(("halve product", "halve x", "halve gate")):
        case "halve product":
            return x * gate * 0.5
        case "halve x":
            return x * 0.5 * gate
        case _:
            return x * (gate * 0.5)


def _maybe_project(builder: Builder, x: Value) -> Value:
    hidden_size = x.shape[-1]
    return x @ builder.weight([hidden_size, hidden_size]) if builder.one_in(2) else x


def _draw_gelu_input(builder: Builder) -> Value:
    """Return a pattern input, sometimes with a bias that can be fused into the Gelu."""
    x = builder.draw_pattern_input()
    return _maybe_project(builder, x) + builder.weight(x.shape[-1:]) if builder.one_in(5) else x


@family("GeluFusionL1", "GeluFusionL2", name="gelu", since=9, opsets=(20,) * 6, weight=1.5)
def build_gelu(builder: Builder) -> Value:
    """x * (1 + erf(x / sqrt 2)) / 2"""
    x = _draw_gelu_input(builder)
    erf = builder.Erf(x * (1 / SQRT_2) if builder.one_in(8) else x / SQRT_2)
    return _multiply_by_half_gate(builder, x, erf + 1.0)


@family("FastGeluFusion", name="fast-gelu", since=9, weight=1.5)
def build_fast_gelu(builder: Builder) -> Value:
    """The tanh approximation of Gelu."""
    x = _draw_gelu_input(builder)
    if builder.one_in(3):
        gate = builder.Tanh(x * SQRT_2_OVER_PI * (x * (x * GELU_CUBIC) + 1.0)) + 1.0
    else:
        gate = build_erf_approximation(builder, x) + 1.0
    y = _multiply_by_half_gate(builder, x, gate) if builder.one_in(4) else x * 0.5 * gate
    return y if builder.one_in(6) else -y


@family("BiasGeluFusion", "GeluApproximation", name="bias-gelu", since=9, opsets=(20,) * 8)
def build_bias_gelu(builder: Builder) -> Value:
    """A bias addition followed by a Gelu operator."""
    x = builder.draw_pattern_input(2, 3, 2, 3, 1)
    y = builder.Add(*builder.shuffled([_maybe_project(builder, x), builder.weight(x.shape[-1:])]))
    is_approximate = builder.one_in(2)
    if builder.opset >= 20:
        y = builder.Gelu(y, approximate="tanh" if is_approximate else None)
    else:
        y = builder.add_vendor_node("FastGelu" if is_approximate else "Gelu", x, y)
    return y if builder.one_in(2) else -y


@family("QuickGeluFusion", name="gated", since=9, weight=2)
def build_gated_activation(builder: Builder) -> Value:
    """x * gate(x), as in swish, hard swish and mish, and other decomposed activations."""
    x = builder.draw_pattern_input()
    match builder.pick(GATED_FORMS):
        case "swish":
            return x * builder.Sigmoid(x * builder.pick((1.702, 1.0, 0.5, -2.0)))
        case "silu":
            return x / (builder.Exp(-x) + 1.0) if builder.one_in(4) else x * builder.Sigmoid(x)
        case "hard sigmoid":
            return x * builder.HardSigmoid(x, alpha=builder.usually(1 / 6, 0.2), beta=builder.usually(0.5, 0.4))
        case "relu6":
            gate = (
                builder.Min(builder.Relu(x + 3.0), 6.0)
                if builder.one_in(3)
                else builder.Clip(x + 3.0, min=0.0, max=6.0)
            )
            y = x * gate if builder.one_in(2) else gate
            return y * (1 / 6) if builder.one_in(2) else y / 6.0
        case "leaky relu":
            slope = builder.pick((0.1, 2.0, -0.5))
            return builder.Max(x, x * slope) if builder.one_in(2) else builder.Relu(x) - builder.Relu(-x) * slope
        case "softplus":
            softplus = builder.Log(builder.Exp(x) + 1.0)
            return x * builder.Tanh(softplus) if builder.one_in(2) else softplus
        case _:
            activation = builder.pick(UNRESTRICTED_ACTIVATIONS)
            return activation.build(builder, x, builder.pick(activation.parameters), decompose=True)
