"""The rounding error model: how much noise each operand and result of a node gets."""

import math

import numpy as np

from ...programs import dtypes, edits
from ...programs.build import Types
from ...programs.operators import ARG_REDUCTIONS, COMPARISONS, DATA_MOVEMENT, GLOBAL_POOLS, REDUCTIONS
from ...programs.program import Array, DType, Graph, Node, Program, Shape
from ..comparison import get_rounding_tolerance
from .noise import NO_PERTURBATION, Perturbation

# These select or move values without rounding, so equal inputs must stay equal.
EXACT_OPERATORS = DATA_MOVEMENT | {
    *COMPARISONS,
    *ARG_REDUCTIONS,
    *("Neg", "Abs", "Relu", "Clip", "Max", "Min", "Where", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"),
    *("Floor", "Ceil", "Round", "Sign", "Hardmax", "TopK", "ThresholdedRelu", "IsNaN", "IsInf", "NonZero", "Unique"),
}
# These get no noise in any element type. A Cast rounds, but the specification defines its result exactly.
UNPERTURBED_OPERATORS = {
    *("Cast", "CastLike", "Constant", "ConstantOfShape", "Shape", "Size", "If", "Loop", "Scan", "Dropout"),
    *("LabelEncoder", "OneHot", "Range", "Optional", "OptionalGetElement", "SequenceConstruct", "SequenceAt"),
}
INTEGER_ROUNDING_OPERATORS = {"Floor", "Ceil", "Round"}
# On whole numbers these are exact in float32 up to 2**24, which counts, lengths and masks do not reach.
INTEGER_PRESERVING_OPERATORS = {"Mul", "CumSum", "ReduceSum"}
# The kernels of these approximate a function or subtract from 1, so their error is absolute rather than relative.
APPROXIMATED_OPERATORS = {
    *("Sigmoid", "Tanh", "Erf", "Softplus", "Mish", "Gelu", "Swish", "Elu", "Selu", "Celu", "HardSigmoid"),
    *("HardSwish", "Sin", "Cos", "Log", "LogSoftmax", "FastGelu", "QuickGelu", "BiasGelu", "ReduceLogSumExp"),
}
# That absolute error, in units in the last place at 1.0.
APPROXIMATION_ULPS = 4
# These give subnormal results for typical inputs, and the rounding error of a subnormal is absolute.
UNDERFLOWING_OPERATORS = {"Exp", "Softmax"}
# Equal terms all round in the same direction, which adds about one ulp of the sum for every 25 terms.
# Beyond this number of terms that exceeds the default noise, so the noise grows in proportion.
MAX_SHORT_SUM_TERMS = 1024
# These divide by a sum over the axes from `axis` on. The value is its default.
NORMALIZATIONS = {
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "LpNormalization"), -1),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "Softmax", "LogSoftmax"), -1),
    "InstanceNormalization": 2,
    "GroupNormalization": 1,
}
# A larger constant gets no noise: that is slow, and the noise on the other operand moves a product just as far.
MAX_PERTURBED_WEIGHT_ELEMENTS = 1 << 14
# `Perturbation.zero_threshold` as a fraction of the noise: large enough that a few runs give exactly zero, and small
# enough to add little to the noise.
ZERO_THRESHOLD_RATIO = 0.2
# The specification does not say how an interpolated integer is rounded. The Cast back to the integer type truncates,
# so noise of this size moves the result by one.
INTEGER_INTERPOLATION_ERROR = 1.9
DEFAULT_BATCH_NORMALIZATION_EPSILON = 1e-5


class RoundingModel:
    """The rounding error of each value of `program`.

    `narrows_types` means that the target computes float64 in float32, and may remove casts to narrower types.
    """

    def __init__(self, program: Program, types: Types, narrows_types: bool) -> None:
        self._types, self._narrows_types = types, narrows_types
        nodes, constants = program.list_all_nodes(), program.get_constants()
        self._discrete_values = find_discrete_values(program)
        exact_results = find_small_integer_results(program, types)
        self._exact_nodes = {node for node in nodes if node.outputs[0] in exact_results}
        self._exact_constants = {
            name
            for name, value in constants.items()
            if value.size > MAX_PERTURBED_WEIGHT_ELEMENTS or _is_largest_finite_scalar(value)
        }
        approximations = {node.outputs[0] for node in nodes if node.op in APPROXIMATED_OPERATORS}
        self._sums_of_approximations = {
            node for node in nodes if node.op in ("Add", "Sub") and not approximations.isdisjoint(node.inputs)
        }

    def get_input_error(self, node: Node, name: str) -> Perturbation:
        """Return the noise for the operand `name` of `node`."""
        if name in self._exact_constants or not self._is_perturbable(node, name):
            return NO_PERTURBATION
        dtype = self._types[name].dtype
        if not self._may_round(node, dtype):
            return NO_PERTURBATION
        absolute = dtypes.get_smallest_subnormal(dtype) if dtype == dtypes.FLOAT16 else 0.0
        if node.op == "BatchNormalization" and name == node.get_input(4):
            # The epsilon that is added to the variance is a float32 attribute, whatever the type of the variance.
            absolute += node.attrs.get("epsilon", DEFAULT_BATCH_NORMALIZATION_EPSILON) * dtypes.get_ulp(dtypes.FLOAT32)
        return Perturbation(self._get_relative_error(node, dtype), absolute)

    def get_output_error(self, node: Node, name: str) -> Perturbation:
        """Return the noise for the result `name` of `node`."""
        if not self._is_perturbable(node, name):
            return NO_PERTURBATION
        dtype = self._types[name].dtype
        interpolates = node.op == "Resize" and node.attrs.get("mode", "nearest") != "nearest"
        if interpolates and dtypes.is_integer(dtype):
            return Perturbation(absolute=INTEGER_INTERPOLATION_ERROR)
        if not self._may_round(node, dtype, is_removable_cast=self._narrows_types and node.op == "Cast"):
            return NO_PERTURBATION
        relative = self._get_relative_error(node, dtype)
        underflows = dtype == dtypes.FLOAT16 or (dtype == dtypes.FLOAT32 and node.op in UNDERFLOWING_OPERATORS)
        absolute = dtypes.get_smallest_subnormal(dtype) if underflows else 0.0
        if node.op in APPROXIMATED_OPERATORS:
            kernel_dtype = dtypes.FLOAT64 if dtype == dtypes.FLOAT64 and not self._narrows_types else dtypes.FLOAT32
            absolute += APPROXIMATION_ULPS * dtypes.get_ulp(kernel_dtype)
        # The interpolation coordinate is rounded too, which adds a fraction of a neighbor that may be large.
        peak_relative = get_rounding_tolerance(dtypes.FLOAT32) if interpolates else 0.0
        # One approximation of tanh(x) can be exactly -1 where another is not, and then 1 + tanh(x) is exactly zero.
        zero_threshold = relative * ZERO_THRESHOLD_RATIO if node in self._sums_of_approximations else 0.0
        return Perturbation(relative, absolute, peak_relative, zero_threshold=zero_threshold)

    def _is_perturbable(self, node: Node, name: str) -> bool:
        return name in self._types and name not in self._discrete_values and node not in self._exact_nodes

    def _may_round(self, node: Node, dtype: DType, is_removable_cast: bool = False) -> bool:
        if not dtypes.is_float(dtype) or dtype.itemsize < 2:
            return False
        if node.op in UNPERTURBED_OPERATORS and not is_removable_cast:
            return False
        if node.op in EXACT_OPERATORS or is_removable_cast:
            # onnxruntime runs a node that has no float16 kernel in float32, and omits the casts between such nodes.
            return dtype == dtypes.FLOAT16 or (self._narrows_types and dtype != dtypes.FLOAT32)
        return True

    def _get_relative_error(self, node: Node, dtype: DType) -> float:
        error = get_rounding_tolerance(dtype, self._narrows_types)
        if dtype.itemsize > 2 and (term_count := _count_summed_terms(node, self._types)) > MAX_SHORT_SUM_TERMS:
            error *= term_count / MAX_SHORT_SUM_TERMS
        return error


def find_discrete_values(program: Program) -> set[str]:
    """Return the values that determine a shape or an exponent, where the smallest change can have a large effect."""
    nodes = program.list_all_nodes()
    discrete_values = set(edits.get_shape_operands(program))
    discrete_values.update(node.inputs[1] for node in nodes if node.op == "Pow")
    # Shape and Size do not read the elements of their input.
    element_consumers = [node for node in nodes if node.op not in ("Shape", "Size")]
    data_dependent_values = edits.get_dependent_values(Graph(element_consumers), program.inputs)
    for node in reversed(element_consumers):
        if not discrete_values.isdisjoint(node.outputs):
            is_exact = node.op in EXACT_OPERATORS
            discrete_values.update(name for name in node.inputs if is_exact or name not in data_dependent_values)
    return discrete_values


def find_small_integer_results(program: Program, types: Types) -> set[str]:
    """Return the results that are computed exactly from whole numbers, such as `1 - mask` or a sum of durations.

    Noise on them would be multiplied by the huge constant of an attention mask, or would flip a comparison.
    """
    integer_values = {
        name
        for name, value in (program.get_constants() | program.inputs).items()
        if value.dtype.kind == "f" and value.size <= MAX_PERTURBED_WEIGHT_ELEMENTS and np.isin(value, (0, 1)).all()
    }
    results = set()
    for node in program.list_all_nodes():
        is_wide = node.outputs[0] not in types or types[node.outputs[0]].dtype.itemsize > 2
        if (is_wide and node.op in INTEGER_ROUNDING_OPERATORS) or _creates_zeros_and_ones(node):
            integer_values.update(node.outputs)
        is_exact = node.op in EXACT_OPERATORS or node.op in ("Cast", "Add", "Sub")
        if not (is_exact or (is_wide and node.op in INTEGER_PRESERVING_OPERATORS)):
            continue
        float_inputs = [
            name for name in node.inputs if name and (name not in types or dtypes.is_float(types[name].dtype))
        ]
        if integer_values.issuperset(float_inputs):
            integer_values.update(node.outputs)
            results.update(node.outputs)
    return results


def _is_largest_finite_scalar(value: Array) -> bool:
    """An attention mask is multiplied by this constant. Noise would make it infinite, and its product with 0 NaN."""
    return value.size == 1 and dtypes.is_wide_float(value.dtype) and abs(value.item()) == np.finfo(value.dtype).max


def _creates_zeros_and_ones(node: Node) -> bool:
    """An exporter builds the attention mask from these if the model has no mask input."""
    if node.op == "ConstantOfShape":
        value = np.asarray(node.attrs.get("value", 0.0))
    elif node.op == "Constant":
        value = np.asarray(node.attrs.get("value_float", node.attrs.get("value_floats", math.nan)))
    else:
        return node.op == "EyeLike"
    return value.dtype.kind == "f" and bool(np.isin(value, (0, 1)).all())


def _count_summed_terms(node: Node, types: Types) -> int:
    """Return how many terms `node` sums for each element of its result, or 1 if the shapes are unknown."""

    def get_shape(name: str) -> Shape | None:
        return types[name].shape if name in types else None

    if node.op in ("Conv", "ConvTranspose") and (weight_shape := get_shape(node.get_input(1))):
        output_channels = weight_shape[1 if node.op == "ConvTranspose" else 0]
        return math.prod(weight_shape) // (output_channels or 1)
    if node.op in ("MatMul", "Gemm") and (weight_shape := get_shape(node.get_input(1))):
        return weight_shape[-1 if node.attrs.get("transB") or len(weight_shape) == 1 else -2]
    if node.op in REDUCTIONS or node.op in GLOBAL_POOLS:
        input_shape, output_shape = get_shape(node.get_input(0)), get_shape(node.outputs[0])
        if input_shape and output_shape is not None:
            return math.prod(input_shape) // (math.prod(output_shape) or 1)
    if node.op in NORMALIZATIONS and (input_shape := get_shape(node.get_input(0))):
        return _count_normalized_elements(node, input_shape)
    if node.op == "CumSum" and (input_shape := get_shape(node.get_input(0))):
        return max(input_shape)
    return 1


def _count_normalized_elements(node: Node, shape: Shape) -> int:
    """Return how many elements share one sum. It may overestimate, where the axes depend on the opset or on groups."""
    default_axis = NORMALIZATIONS[node.op]
    return math.prod(shape[node.attrs.get("axis", default_axis) :])
