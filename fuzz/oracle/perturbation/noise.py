"""The description of the noise on one value, and the ONNX nodes that add it."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...programs import dtypes
from ...programs.program import DType, Node, Program
from ...targets.standalone.protocol import PHASE_INPUT_NAME
from .nodes import NodeBuilder

# Value-dependent noise has up to this many periods between 0 and the largest element: far more than the 256 levels
# of 8-bit quantization.
MAX_SAWTOOTH_PERIODS = 4096
# onnxruntime has no RandomUniformLike after this opset. There, noise is a sine of the PHASE_INPUT_NAME input.
LAST_RANDOM_OPSET = 21
WHERE_OPSET = 9
# Consecutive seeds give similar first samples, so seeds are spread by Knuth's multiplicative hash.
SEED_MULTIPLIER = 2654435761
# The seed attribute is a float32, which represents every integer below this.
SEED_LIMIT = 2**24
# More than any model has noise tensors.
SEEDS_PER_STREAM = 1_000_003
# The sine's frequency is 1 + seed / this, so that each noise tensor has its own, between 1 and 65.
SEED_PER_FREQUENCY = 2**18
DEFAULT_SKIP_LAYER_NORMALIZATION_EPSILON = 1e-12


@dataclass(frozen=True)
class Perturbation:
    """The amplitudes of the uniform noise that is added to one tensor."""

    # A fraction of each element.
    relative: float = 0.0
    absolute: float = 0.0
    # A fraction of the largest magnitude in the tensor.
    peak_relative: float = 0.0
    # Set an element to zero if its magnitude is below this, as quantization does. A divisor of exactly zero gives a
    # result that no nearby divisor gives.
    zero_threshold: float = 0.0
    # Give equal elements equal `peak_relative` noise, as quantization does, so that errors accumulate in a sum.
    is_value_dependent: bool = False

    def scale(self, factor: float) -> Perturbation:
        """Return a copy with every amplitude and the threshold multiplied by `factor`."""
        return replace(
            self, **{key: value * factor for key, value in vars(self).items() if not isinstance(value, bool)}
        )

    def __or__(self, other: Perturbation) -> Perturbation:
        """Return the maximum of each field."""
        return Perturbation(*map(max, vars(self).values(), vars(other).values()))


NO_PERTURBATION = Perturbation()


class NoiseBuilder(NodeBuilder):
    def __init__(self, program: Program, name_prefix: str = "noise", noise_stream: int = 0) -> None:
        super().__init__(program, name_prefix)
        self._seed_indices = itertools.count(1 + noise_stream * SEEDS_PER_STREAM)

    def add_normalized_mean(self, normalization: Node) -> str:
        """Return the name of `mean / deviation * scale`: the term that a layer normalization subtracts."""
        x, scale = normalization.inputs[:2]
        # `stash_type` would change the type of the mean.
        attrs = {key: value for key, value in normalization.attrs.items() if key in ("axis", "epsilon")}
        if normalization.op == "SkipLayerNormalization":
            skip, scale, bias = normalization.get_input(1), normalization.get_input(2), normalization.get_input(4)
            x = self.add_node("Sum", *filter(None, (x, skip, bias)))
            attrs = {"epsilon": DEFAULT_SKIP_LAYER_NORMALIZATION_EPSILON} | attrs
        unused_result, mean, inverse_deviation = (self.create_name() for _ in range(3))
        self.nodes.append(Node("LayerNormalization", [x, scale], [unused_result, mean, inverse_deviation], attrs))
        return self.add_node("Mul", self.add_node("Mul", mean, inverse_deviation), scale)

    def add_noise(
        self, noise: Perturbation, input_name: str, output_name: str, dtype: DType, cancelled_term: str = ""
    ) -> None:
        """Compute `output_name` as `input_name` plus `noise`.

        `cancelled_term` names a term that was subtracted to compute the input. Its rounding error is added too.
        """
        needs_cast = dtype not in (dtypes.FLOAT32, dtypes.FLOAT64)
        x = self.add_cast(input_name, dtypes.FLOAT32) if needs_cast else input_name
        noise_dtype = dtypes.FLOAT32 if needs_cast else dtype
        y = x
        if noise.relative:
            y = self._add_relative_noise(y, noise.relative, x, noise_dtype)
        if noise.relative and cancelled_term:
            factor = self.add_uniform(-noise.relative, noise.relative, x, noise_dtype)
            y = self.add_node("Add", y, self.add_node("Mul", cancelled_term, factor))
        if noise.absolute:
            y = self.add_node("Add", y, self.add_uniform(-noise.absolute, noise.absolute, x, noise_dtype))
        if noise.zero_threshold and self.program.opset >= WHERE_OPSET:
            y = self._flush_to_zero(y, noise.zero_threshold, noise_dtype)
        if noise.peak_relative:
            y = self.add_node("Add", y, self._add_peak_relative_noise(x, noise, noise_dtype))
        if needs_cast:
            self.add_cast(y, dtype)
        elif y == input_name:
            self.add_node("Identity", y)
        self.nodes[-1].outputs[0] = output_name

    def _add_relative_noise(self, y: str, amplitude: float, shape_source: str, dtype: DType) -> str:
        if dtype != dtypes.FLOAT64:
            return self.add_node("Mul", y, self.add_uniform(1 - amplitude, 1 + amplitude, shape_source, dtype))
        # The bounds are float32 attributes, in which 1 plus a float64 rounding error is exactly 1.
        factor = self.add_uniform(-amplitude, amplitude, shape_source, dtype)
        return self.add_node("Mul", y, self.add_node("Add", factor, self.add_constant(1, dtype)))

    def _flush_to_zero(self, y: str, threshold: float, dtype: DType) -> str:
        is_small = self.add_node("Less", self.add_node("Abs", y), self.add_constant(threshold, dtype))
        return self.add_node("Where", is_small, self.add_constant(0, dtype), y)

    def _add_peak_relative_noise(self, x: str, noise: Perturbation, dtype: DType) -> str:
        if self.program.opset >= WHERE_OPSET:
            # One infinity or NaN would otherwise make the noise of every element NaN.
            is_finite = self.add_node("Less", self.add_node("Abs", x), self.add_constant(np.inf, dtype))
            x = self.add_node("Where", is_finite, x, self.add_constant(0, dtype))
        peak = self.add_node("ReduceMax", self.add_node("Abs", x), keepdims=0)
        if noise.is_value_dependent:
            factor = self._add_sawtooth(x, peak, noise.peak_relative, dtype)
        else:
            factor = self.add_uniform(-noise.peak_relative, noise.peak_relative, x, dtype)
        return self.add_node("Mul", peak, factor)

    def _add_sawtooth(self, x: str, peak: str, amplitude: float, dtype: DType) -> str:
        """Add uniform noise that is a function of each element of `x`: a sawtooth with a random period."""
        add_node, add_constant = self.add_node, self.add_constant
        normalized = add_node("Div", x, add_node("Add", peak, add_constant(float(np.finfo(np.float32).tiny), dtype)))
        phase = add_node("Mul", normalized, self.add_uniform(-MAX_SAWTOOTH_PERIODS, MAX_SAWTOOTH_PERIODS, peak, dtype))
        rounded_phase = add_node("Floor", add_node("Add", phase, add_constant(0.5, dtype)))
        return add_node("Mul", add_node("Sub", phase, rounded_phase), add_constant(2 * amplitude, dtype))

    def add_uniform(self, low: float, high: float, shape_source: str, dtype: DType) -> str:
        """Add a tensor of random values between `low` and `high`, with the shape of `shape_source`."""
        add_node, add_constant = self.add_node, self.add_constant
        seed = float(next(self._seed_indices) * SEED_MULTIPLIER % SEED_LIMIT)
        if self.program.opset <= LAST_RANDOM_OPSET:
            return add_node("RandomUniformLike", shape_source, low=float(low), high=float(high), seed=seed)
        sine = self.add_cast(self._add_sine(1 + seed / SEED_PER_FREQUENCY, shape_source), dtype)
        scaled_sine = add_node("Mul", sine, add_constant((high - low) / 2, dtype))
        return add_node("Add", scaled_sine, add_constant((high + low) / 2, dtype))

    def _add_sine(self, frequency: float, shape_source: str) -> str:
        """Add sin(n * phase * frequency) for the element numbers n = 1, 2, ... The phase differs in each run."""
        add_node, add_constant = self.add_node, self.add_constant
        self.program.inputs[PHASE_INPUT_NAME] = np.zeros((), np.float32)
        one, zero = add_constant(1, dtypes.INT64), add_constant(0, dtypes.INT64)
        element_indices = add_node("Range", zero, add_node("Size", shape_source), one)
        element_numbers = self.add_cast(add_node("Add", element_indices, one), dtypes.FLOAT32)
        angles = add_node(
            "Mul", element_numbers, add_node("Mul", PHASE_INPUT_NAME, add_constant(frequency, dtypes.FLOAT32))
        )
        return add_node("Reshape", add_node("Sin", angles), add_node("Shape", shape_source), allowzero=1)
