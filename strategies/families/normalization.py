"""Normalizations, decomposed as exporters write them."""

from ..attributes import draw_axes
from ..builder import Builder, Value
from ..family import family
from ..layers.reductions import add_layer_norm

EPSILONS = (1e-5, 1e-2, 1e-6, 1e-12, 0.5)


def _add_square(builder: Builder, x: Value) -> Value:
    return x * x if builder.one_in(8) else x**2.0


def _draw_normalized_axes(builder: Builder, x: Value) -> list[int]:
    """Draw the axes to normalize over: usually the last."""
    if builder.opset < 11:
        return [x.rank - 1]
    last_two_axes = [-2, -1][-x.rank :]
    return builder.pick(([-1],) * 6 + ([x.rank - 1], last_two_axes, draw_axes(builder, x.rank)))


def _draw_affine_shape(builder: Builder, x: Value, axes: list[int]) -> tuple[int, ...]:
    """Draw the shape of the scale and the bias."""
    return x.shape[-1:] if builder.one_in(4) else x.shape[-len(axes) :]


def add_decomposed_layer_norm(builder: Builder, x: Value, hidden_size: int) -> Value:
    """Add the decomposition of a layer normalization that every optimizer matches."""
    centered = x - builder.ReduceMean(x, axes=[-1])
    deviation = builder.Sqrt(builder.ReduceMean(centered**2.0, axes=[-1]) + 1e-5)
    return centered / deviation * builder.weight([hidden_size]) + builder.weight([hidden_size])


@family("LayerNormFusionL1", "LayerNormFusionL2", name="layer-norm", since=9, weight=4)
def build_layer_norm(builder: Builder) -> Value:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias"""
    x = builder.draw_pattern_input()
    axes = _draw_normalized_axes(builder, x)
    form = builder.pick(("standard",) * 8 + ("duplicate sub", "cast input", "cast both", "no bias", "reciprocal"))
    affine_shape = _draw_affine_shape(builder, x, axes)
    if form in ("cast input", "cast both"):
        x = builder.cast(builder.input(x.shape, "float16"), builder.float_dtype)
    mean = builder.ReduceMean(x, axes=axes)
    centered = x - mean
    variance = builder.ReduceMean(_add_square(builder, centered), axes=axes)
    deviation = builder.Sqrt(variance + builder.pick(EPSILONS))
    if form == "reciprocal":
        y = centered * builder.Reciprocal(deviation)
    elif form == "duplicate sub":
        y = (x - mean) / deviation
    else:
        y = centered / deviation
    output_dtype = "float16" if form == "cast both" else None
    if output_dtype:
        y = builder.cast(y, output_dtype)
    y = builder.Mul(*builder.shuffled([y, builder.weight(affine_shape, output_dtype)]))
    return y if form == "no bias" else y + builder.weight(affine_shape, output_dtype)


@family("SimplifiedLayerNormFusion", name="rms-norm", since=9, opsets=(23,) * 4, weight=2.5)
def build_rms_norm(builder: Builder) -> Value:
    """x / sqrt(mean(x * x) + epsilon) * scale"""
    x = builder.draw_pattern_input()
    axes = _draw_normalized_axes(builder, x)
    form = builder.pick(("standard",) * 5 + ("divide one", "reciprocal", "cast"))
    affine_shape = _draw_affine_shape(builder, x, axes)
    outer_dtype = "float16" if form == "cast" else None
    if outer_dtype:
        x = builder.cast(builder.input(x.shape, outer_dtype), builder.float_dtype)
    rms = builder.Sqrt(builder.ReduceMean(_add_square(builder, x), axes=axes) + builder.pick(EPSILONS))
    if form == "divide one":
        y = x * (1.0 / rms)
    elif form == "reciprocal":
        y = x * builder.Reciprocal(rms)
    else:
        y = x / rms
    if outer_dtype:
        y = builder.cast(y, outer_dtype)
    return builder.Mul(*builder.shuffled([y, builder.weight(affine_shape, outer_dtype)]))


@family("SkipLayerNormFusion", "BiasSkipLayerNormFusion", name="skip-layer-norm", since=11, weight=2)
def build_skip_layer_norm(builder: Builder) -> Value:
    """A residual addition with an optional bias, followed by a layer normalization."""
    x = builder.draw_pattern_input(3, 3, 3, 3, 2)
    hidden_size = x.shape[-1]
    form = builder.pick(("no bias", "bias", "no bias", "projection", "fused operator"))
    skip = builder.input(builder.usually(x.shape, (1, *x.shape[1:]), x.shape[1:]))
    if builder.one_in(2):
        x, skip = -x, builder.Abs(skip)
    y = x @ builder.weight([hidden_size, hidden_size]) if form in ("projection", "fused operator") else x
    if form != "no bias":
        y = y + builder.weight([hidden_size])
    if form == "fused operator":
        program = builder.program
        program.symbolic_dims |= {
            name: ("B", *array.shape[1:]) for name, array in program.inputs.items() if array.shape == x.shape
        }
        scale, bias = builder.weight([hidden_size]), builder.weight([hidden_size])
        return builder.add_vendor_node("SkipLayerNormalization", x, y, skip, scale, bias)
    y = builder.Add(*builder.shuffled([y, skip]))
    if builder.opset >= 17 and not builder.one_in(6):
        return add_layer_norm(builder, y)
    return add_decomposed_layer_norm(builder, y, hidden_size)


@family(name="vector-norm", since=11, weight=1.2)
def build_vector_norm(builder: Builder) -> Value:
    """x divided by its L2 or L1 norm, or x standardized without a scale."""
    x = builder.draw_pattern_input(2, 3, 4)
    axes = draw_axes(builder, x.rank)
    epsilon = builder.pick(EPSILONS)
    form = builder.pick(("add epsilon", "max epsilon", "L2", "L1", "clipped L2", "standardized"))
    if form == "standardized":
        centered = x - builder.ReduceMean(x, axes=axes)
        variance = builder.ReduceMean(_add_square(builder, centered), axes=axes)
        return centered / (builder.Sqrt(variance) + epsilon if builder.one_in(2) else builder.Sqrt(variance + epsilon))
    if form in ("add epsilon", "max epsilon"):
        square_sum = builder.ReduceSum(_add_square(builder, x), axes=axes)
        return x / builder.Sqrt(square_sum + epsilon if form == "add epsilon" else builder.Max(square_sum, epsilon))
    norm = builder.op("ReduceL1" if form == "L1" else "ReduceL2", x, axes=axes)
    if form == "clipped L2":
        norm = builder.Clip(norm, min=epsilon)
    return x / (builder.Expand(norm, x.shape) if builder.one_in(3) else norm)
