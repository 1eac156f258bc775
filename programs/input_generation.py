"""Generate plausible input values for a model whose user gave none."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum

import numpy as np
import onnx

from . import dtypes
from .convert import get_sequence_types
from .errors import UsageError, create_unknown_name_error
from .input_files import get_required_inputs
from .input_shapes import UNKNOWN_DIMENSION_PREFIX, ShapeSpace, SizeAssignment, SizeRange
from .input_uses import IndexUses
from .program import Array, DType, Shape
from .sequence_inputs import name_items

# An inclusive range of element values.
ValueRange = tuple[float, float]

# Several processes hold the inputs of a sample at the same time, and the comparison copies outputs as float64.
MAX_INPUT_ELEMENTS = 1 << 27
# Inputs are recognized by name, because exporters follow these conventions and ONNX cannot declare a value range.
MASK_PATTERN = re.compile("mask", re.IGNORECASE)
LENGTH_PATTERN = re.compile(r"(len|length)s?$", re.IGNORECASE)
SAMPLE_RATE_PATTERN = re.compile(r"sr|sampl(e|ing)_?rate", re.IGNORECASE)
FACTOR_PATTERN = re.compile(r"(scale|speed|temperature)s?$", re.IGNORECASE)
SAMPLE_RATE = 16_000
FACTOR_RANGE = (0.5, 1.25)
# `InputRecipe.flags` has this many bits, so that eight samples give three boolean scalars every combination.
FLAG_BIT_COUNT = 3


class Padding(StrEnum):
    RIGHT = "right padding"
    LEFT = "left padding"
    NONE = "no padding"


class Distribution(Enum):
    """The sign of floats (0 for both signs), their standard deviation, and the inclusive range of integers."""

    # A wide integer may be a count, a length or a divisor, and 1 to 3 is valid for all three.
    NORMAL = (0, 1.0, (1, 3))
    # Valid for Log and Sqrt, and for the index of a table that cannot be found.
    POSITIVE = (1, 0.5, (0, 1))
    NEGATIVE = (-1, 1.0, (-3, -1))
    # Exceeds the thresholds of activations such as Relu6 and HardSwish.
    LARGE = (0, 8.0, (-20, 20))

    def __init__(self, float_sign: int, standard_deviation: float, integer_range: tuple[int, int]) -> None:
        self.float_sign, self.standard_deviation, self.integer_range = float_sign, standard_deviation, integer_range


@dataclass(frozen=True)
class InputRecipe:
    """Everything that determines one sample, except for the random numbers."""

    assignment: SizeAssignment
    padding: Padding = Padding.RIGHT
    distribution: Distribution = Distribution.NORMAL
    # Bit n is the value of the nth boolean scalar, which usually selects a branch. None makes them random.
    flags: int | None = None


@dataclass(frozen=True)
class InputRanges:
    """The user's restrictions: sizes by dimension name, and values by input name."""

    sizes: Mapping[str, SizeRange] = field(default_factory=dict)
    values: Mapping[str, ValueRange] = field(default_factory=dict)


class InputGenerator:
    def __init__(self, model: onnx.ModelProto, ranges: InputRanges) -> None:
        self._input_types, self._value_ranges = get_required_inputs(model), ranges.values
        self._sequence_names = get_sequence_types(model.graph).keys()
        self.shape_space = ShapeSpace(self._input_types, ranges.sizes)
        self._indexed_axis_sizes = IndexUses(model).axis_sizes
        self._flag_names = [
            name
            for name, (dtype, dims) in self._input_types.items()
            if dtype == dtypes.BOOL and all(dim == 1 for dim in dims or ()) and name not in ranges.values
        ]
        self._has_mask = any(MASK_PATTERN.search(name) and name not in ranges.values for name in self._input_types)
        self._has_distributed_values = any(
            dtype.kind not in "bO" and not MASK_PATTERN.search(name)
            for name, (dtype, _) in self._input_types.items()
            if name not in ranges.values and name not in self._indexed_axis_sizes
        )
        for name, value_range in ranges.values.items():
            if name not in self._input_types:
                raise create_unknown_name_error("input", name, self._input_types)
            _check_value_range(name, self._input_types[name].dtype, value_range)

    def describe_sizes(self, recipe: InputRecipe) -> list[str]:
        """Return the size of each named dimension, and the shape of each input that has an unknown one."""
        sizes = self.shape_space.compute_sizes(recipe.assignment) or {}
        shapes = self.shape_space.compute_shapes(recipe.assignment) or {}
        parts = [f"{name}={size}" for name, size in sizes.items() if not name.startswith(UNKNOWN_DIMENSION_PREFIX)]
        unknown = [name for name in shapes if None in (self._input_types[name].dims or ())]
        return parts + [f"{name}{list(shapes[name])}" for name in unknown]

    def describe_values(self, recipe: InputRecipe) -> list[str]:
        """Return the settings of `recipe`, other than sizes, that affect the inputs of this model."""
        parts = [f"{name}={str(value).lower()}" for name, value in self._get_flag_values(recipe.flags).items()]
        if self._has_mask:
            parts.append(recipe.padding)
        if recipe.distribution is not Distribution.NORMAL and self._has_distributed_values:
            parts.append(f"{recipe.distribution.name.lower()} values")
        return parts

    def _get_flag_values(self, flags: int | None) -> dict[str, bool]:
        if flags is None:
            return {}
        return {name: bool(flags >> (index % FLAG_BIT_COUNT) & 1) for index, name in enumerate(self._flag_names)}

    def generate_inputs(self, recipe: InputRecipe, rng: np.random.Generator) -> dict[str, Array]:
        sizes = self.shape_space.compute_sizes(recipe.assignment)
        shapes = self.shape_space.compute_shapes(recipe.assignment)
        if sizes is None or shapes is None:
            raise UsageError("A dimension expression of the model has a negative or undefined size. Use --dim.")
        _check_input_size(shapes)
        flag_values = self._get_flag_values(recipe.flags)
        inputs: dict[str, Array] = {}
        for name, shape in shapes.items():
            if name in flag_values:
                values = np.full(shape, flag_values[name])
            else:
                values = self._generate_values(name, shapes, sizes, recipe, rng)
            values = np.asarray(values).astype(self._input_types[name].dtype, copy=False)
            inputs |= name_items(name, values) if name in self._sequence_names else {name: values}
        return inputs

    def _generate_values(
        self,
        name: str,
        shapes: Mapping[str, Shape],
        sizes: Mapping[str, int],
        recipe: InputRecipe,
        rng: np.random.Generator,
    ) -> Array:
        dtype, shape = self._input_types[name].dtype, shapes[name]
        if name in self._value_ranges:
            return _generate_uniform(shape, dtype, self._value_ranges[name], rng)
        if dtype == dtypes.STRING:
            return rng.choice(list("abcd"), shape)
        if MASK_PATTERN.search(name) and shape:
            return _generate_mask(shape, recipe.padding, rng)
        if dtype == dtypes.BOOL:
            return np.asarray(rng.random(shape) < 0.5)
        if not dtypes.is_integer(dtype):
            if FACTOR_PATTERN.search(name) and len(shape) <= 1:
                return _generate_uniform(shape, dtype, FACTOR_RANGE, rng)
            return _generate_floats(shape, recipe.distribution, rng)
        if name in self._indexed_axis_sizes:
            # Only index 0 is certain to be valid for an axis of unknown size.
            limits = [sizes.get(size) if isinstance(size, str) else size for size in self._indexed_axis_sizes[name]]
            return _generate_uniform(shape, dtype, (0, min(limit or 1 for limit in limits) - 1), rng)
        if LENGTH_PATTERN.search(name) and len(shape) == 1 and (length := _find_sequence_length(shape[0], shapes)):
            lengths = _generate_mask((*shape, length), recipe.padding, rng).sum(-1)
            return np.asarray(np.minimum(lengths, dtypes.get_limits(dtype)[1]))
        if SAMPLE_RATE_PATTERN.fullmatch(name):
            return np.full(shape, SAMPLE_RATE)
        # An 8-bit input is usually image or quantized data, which uses the whole range.
        value_range = dtypes.get_limits(dtype) if dtype.itemsize == 1 else recipe.distribution.integer_range
        return _generate_uniform(shape, dtype, value_range, rng)


def generate_inputs(model: onnx.ModelProto, dims: Mapping[str, int], rng: np.random.Generator) -> dict[str, Array]:
    """Return one sample with the sizes that are likeliest to be valid. `dims` gives sizes by dimension name."""
    generator = InputGenerator(model, InputRanges({name: (size, size) for name, size in dims.items()}))
    space = generator.shape_space
    assignment = SizeAssignment(space.get_typical_sizes(), space.get_role_constraints())
    return generator.generate_inputs(InputRecipe(assignment), rng)


def count_elements(shapes: Mapping[str, Shape]) -> int:
    return sum(map(math.prod, shapes.values()))


def _check_input_size(shapes: Mapping[str, Shape]) -> None:
    if count_elements(shapes) > MAX_INPUT_ELEMENTS:
        name = max(shapes, key=lambda name: math.prod(shapes[name]))
        raise UsageError(
            f"The input {name!r} would have shape {list(shapes[name])}, which puts the generated inputs "
            f"over the limit of {MAX_INPUT_ELEMENTS:,} elements."
        )


def _check_value_range(name: str, dtype: DType, value_range: ValueRange) -> None:
    if dtype == dtypes.STRING:
        raise UsageError(f"--range {name}: the input holds strings.")
    minimum, maximum = (0, 1) if dtype == dtypes.BOOL else dtypes.get_limits(dtype)
    low, high = value_range
    if low < minimum or high > maximum:
        raise UsageError(f"--range {name}: the values of type {dtype.name} are between {minimum} and {maximum}.")
    if not dtypes.is_float(dtype) and math.ceil(low) > math.floor(high):
        raise UsageError(f"--range {name}: there is no integer between {low} and {high}.")


def _generate_uniform(shape: Shape, dtype: DType, value_range: ValueRange, rng: np.random.Generator) -> Array:
    low, high = value_range
    if dtypes.is_float(dtype):
        fractions = rng.random(shape)
        return np.asarray(low * (1 - fractions) + high * fractions)
    minimum, maximum = (0, 1) if dtype == dtypes.BOOL else dtypes.get_limits(dtype)
    low, high = (min(max(bound, minimum), maximum) for bound in value_range)
    integer_type = np.int64 if low < 0 else np.uint64
    return np.asarray(rng.integers(math.ceil(low), math.floor(high), shape, integer_type, endpoint=True))


def _generate_floats(shape: Shape, distribution: Distribution, rng: np.random.Generator) -> Array:
    values = rng.standard_normal(shape, np.float32) * np.float32(distribution.standard_deviation)
    return np.asarray(np.abs(values) * distribution.float_sign if distribution.float_sign else values)


def _generate_mask(shape: Shape, padding: Padding, rng: np.random.Generator) -> Array:
    """Return rows of ones that are padded with zeros. In a batch the first row is full, as tokenizers make it."""
    length = shape[-1]
    if padding is Padding.NONE or length < 2:
        return np.ones(shape, bool)
    unpadded_lengths = rng.integers(math.ceil(length / 2), length, (*shape[:-1], 1))
    if unpadded_lengths.size > 1:
        unpadded_lengths.flat[0] = length
    mask = np.arange(length) < unpadded_lengths
    return mask[..., ::-1].copy() if padding is Padding.LEFT else mask


def _find_sequence_length(batch_size: int, shapes: Mapping[str, Shape]) -> int:
    """Return the sequence length of the first input that is a batch of sequences, in either layout, or 0."""
    for shape in shapes.values():
        if len(shape) >= 2 and batch_size in shape[:2]:
            return shape[1] if shape[0] == batch_size else shape[0]
    return 0
