"""Tensor values, which NumPy generates from one drawn seed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from ..programs import dtypes
from ..programs.program import Array, DType

ValueRange = tuple[float, float]
ValueTransform = Callable[[np.random.Generator, Array], Array]

# Large enough to cover the nonlinear range of activations. Gelu's approximation differs most from it near -2.7.
STANDARD_DEVIATION = 1.5
# The default range of integers wider than 16 bits. Their sums and products do not overflow 32 bits.
SMALL_INTEGER_RANGE = (-6, 6)
# The probability that the "some zero" transform sets an element to zero.
ZERO_PROBABILITY = 0.4


class _UnhashedSeedSequence(ISeedSequence):
    """NumPy's SeedSequence hashes the seed, which takes longer than generating all the values of a program."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.array([self._seed] * n_words, dtype)


def create_value_generator(seed: int) -> np.random.Generator:
    # SFC64 mixes its state before it returns the first value, so it needs no hashed seed.
    return np.random.Generator(np.random.SFC64(_UnhashedSeedSequence(seed)))  # type: ignore[arg-type]


def generate_values(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: DType, within: ValueRange | None = None
) -> Array:
    """Return a random array. Numbers are uniform in the inclusive range `within`, if it is given."""
    if dtype == dtypes.STRING:
        return np.asarray(rng.choice(list("abcd"), shape)).astype(object)
    if dtype == dtypes.BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if dtypes.is_integer(dtype):
        low, high = within or _get_default_integer_range(dtype)
        return np.asarray(rng.integers(int(low), int(high) + 1, shape)).astype(dtype)
    if within:
        return np.asarray(rng.uniform(*within, shape)).astype(dtype)
    return np.asarray(rng.standard_normal(shape, np.float32) * STANDARD_DEVIATION).astype(dtype, copy=False)


def _get_default_integer_range(dtype: DType) -> ValueRange:
    low, high = dtypes.get_limits(dtype)
    if dtype.itemsize <= 2:
        # These types hold quantized values, which use their full range.
        return low, high
    return max(low, SMALL_INTEGER_RANGE[0]), SMALL_INTEGER_RANGE[1]


def _zero_some_elements(rng: np.random.Generator, x: Array) -> Array:
    is_zeroed = rng.random(x.shape) < ZERO_PROBABILITY if x.size > 1 else True
    return np.where(is_zeroed, 0, x)


# Each transform maps ordinary values to edge cases. Seeds depend on the order.
SPECIAL_VALUE_TRANSFORMS: dict[str, ValueTransform] = {
    "negated": lambda rng, x: -x,
    "negative": lambda rng, x: -np.abs(x) - 1,
    "positive": lambda rng, x: np.abs(x),
    "zero": lambda rng, x: x * 0,
    "some zero": _zero_some_elements,
    "one": lambda rng, x: x * 0 + 1,
    "tied": lambda rng, x: np.sign(x),
    "integral": lambda rng, x: np.round(x),
    "half-integral": lambda rng, x: np.round(x) + 0.5,
    "large": lambda rng, x: x * 30,
    "large offset": lambda rng, x: x + 3000,
    "small": lambda rng, x: x * 1e-3,
    "tiny": lambda rng, x: x * 1e-9,
    "nearly equal": lambda rng, x: x * (1 + 8e-6) + 1e-9,
}
