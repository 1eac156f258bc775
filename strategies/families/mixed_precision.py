"""Normalizations and Gelu with the Casts that mixed-precision exports leave inside them."""

import numpy as np

from ...programs import dtypes
from ...programs.program import DType
from ..builder import Builder, Value
from ..family import family
from .activations import build_erf_approximation

OTHER_FLOAT_DTYPES: tuple[DType, ...] = (dtypes.FLOAT16, dtypes.FLOAT64)
FLOAT_DTYPES: tuple[DType, ...] = (dtypes.FLOAT32, *OTHER_FLOAT_DTYPES)


def _add_scalar(builder: Builder, value: float, dtype: DType) -> Value:
    """Add a scalar of `dtype`: a constant, or the Cast of a constant or an input that has another type."""
    form = builder.usually("constant", "cast constant", "cast input")
    if form == "constant":
        return builder.constant(value, dtype)
    source_dtypes = [*FLOAT_DTYPES, *([dtypes.INT64] if value.is_integer() else [])]
    source = np.array(value, builder.pick([other for other in source_dtypes if other != dtype]))
    return builder.cast(builder.constant(source) if form == "cast constant" else builder.fed(source), dtype)


def _add_root_mean_square(builder: Builder, x: Value, dtype: DType) -> Value:
    axes = [-1] if builder.opset >= 11 else [x.rank - 1]
    mean_square = builder.ReduceMean(builder.Pow(x, _add_scalar(builder, builder.vary(2.0, 4.0), dtype)), axes=axes)
    return builder.Sqrt(mean_square + _add_scalar(builder, builder.pick((1e-2, 1e-5, 0.5)), dtype))


@family("LayerNormFusionL1", "LayerNormFusionL2", name="layer-norm-casts", since=9, composes=False)
def build_layer_norm_with_casts(builder: Builder) -> list[Value]:
    """A layer normalization with a Cast behind Sub, in front of Pow, or on its exponent or epsilon."""
    shape = builder.sizes(builder.pick((2, 3)))
    form = builder.pick(("behind sub", "before pow", "scalars only"))
    other_dtype = builder.pick(OTHER_FLOAT_DTYPES)
    dtype_pair: list[DType] = [other_dtype, dtypes.FLOAT32]
    input_dtype, dtype = builder.shuffled(dtype_pair)
    x = builder.input(shape, input_dtype if form == "behind sub" else dtype)
    centered = x - builder.ReduceMean(x, axes=[-1] if builder.opset >= 11 else [x.rank - 1])
    base, extra_outputs = centered, []
    if form == "behind sub":
        base = centered = builder.cast(centered, dtype)
    elif form == "before pow":
        # The Cast reads the centered value, perhaps after a round trip through another type, or an unrelated value.
        source = builder.pick(("round trip", "same type", "input"))
        if source == "input":
            base = builder.input(shape, input_dtype)
            extra_outputs = [-centered] if builder.one_in(2) else []
        elif source == "round trip":
            base = builder.cast(centered, "int32" if builder.one_in(4) else input_dtype)
        base = builder.cast(base, dtype)
    y = centered / _add_root_mean_square(builder, base, dtype)
    if builder.one_in(3):
        dtype = builder.pick((input_dtype, other_dtype))
        y = builder.cast(y, dtype)
    return [y * builder.weight(shape[-1:], dtype) + builder.weight(shape[-1:], dtype), *extra_outputs]


@family("SimplifiedLayerNormFusion", name="rms-norm-casts", since=9, opsets=(23,) * 4, composes=False, weight=0.5)
def build_rms_norm_with_casts(builder: Builder) -> Value:
    """An RMS normalization computed in another type than its input, with Casts on its exponent or epsilon."""
    shape = builder.sizes(builder.pick((2, 3)))
    dtype = np.dtype(builder.usually("float32", "float64"))
    outer_dtype: DType = dtypes.FLOAT16 if builder.one_in(2) else dtype
    x = builder.input(shape, outer_dtype)
    x = x if outer_dtype == dtype else builder.cast(x, dtype)
    root = _add_root_mean_square(builder, x, dtype)
    y = x * builder.Reciprocal(root) if builder.one_in(4) else x / root
    # Llama casts back before the scale, and Gemma after it.
    if outer_dtype != dtype and builder.one_in(2):
        return builder.weight(shape[-1:], outer_dtype) * builder.cast(y, outer_dtype)
    y = y * builder.weight(shape[-1:], dtype)
    return y if outer_dtype == dtype else builder.cast(y, outer_dtype)


@family("FastGeluFusion", name="fast-gelu-casts", since=9, composes=False, weight=0.3)
def build_fast_gelu_with_casts(builder: Builder) -> Value:
    """The tanh form of Gelu in float32, where x and x / 2 are cast separately from another type."""
    source_dtype = builder.pick(FLOAT_DTYPES)
    source = builder.input(builder.sizes(builder.pick((2, 3, 1))), source_dtype)
    x = builder.cast(source, dtypes.FLOAT32)
    gate = build_erf_approximation(builder, x) + 1.0
    separate_half = builder.cast(source * builder.constant(0.5, source_dtype), dtypes.FLOAT32)
    half = builder.usually(separate_half, x * 0.5)
    return builder.cast(half * gate, source_dtype if builder.one_in(2) else dtypes.FLOAT16)
