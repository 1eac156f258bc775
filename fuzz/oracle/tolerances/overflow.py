"""The tolerance rules for an intermediate that overflows on only one side."""

import numpy as np

from ...programs import dtypes
from ...programs.build import CompiledProgram
from ...programs.operators import BINARY, DATA_MOVEMENT, UNARY
from ...programs.program import Array, DType, Node
from ..bounds import OutputBounds
from ..comparison import OutputComparison, get_effective_dtype
from ..perturbation.substitution import SubstitutionBuilder
from ..reference_evaluation import run_float64_reference
from . import experiments
from .non_finite import find_non_finite_nodes
from .rule import Discrepancy, Explanation

# With finite operands, these give an infinity at a pole, which is no overflow.
LOGARITHMS = {"Log", "ReduceLogSum", "Atanh"}
ELEMENTWISE_OPERATORS = {*UNARY, *BINARY, "Cast"}
# Operators that produce no new value, or that read none.
NON_ARITHMETIC_OPERATORS = DATA_MOVEMENT | {"Constant", "ConstantOfShape", "Where", "If", "Loop", "Scan", "Shape"}
# The experiment keeps magnitudes below this root of the largest finite value, so a product of four is finite.
SAFE_MAGNITUDE_EXPONENT = 0.25
# exp() of this is far from overflow even in float16.
MAX_SCALED_INPUT_MAGNITUDE = 2.0
# An entry of `EvaluationOptions.removed_causes`.
LOWERED_RANGE_CAUSE = "lowered-range"


def explain_fused_overflow(discrepancy: Discrepancy) -> Explanation:
    """The fused value is not finite, and depends on an element whose square overflows."""
    candidates = [
        entry
        for entry in discrepancy.comparisons
        if entry.actual.dtype.kind == "f" and not np.isfinite(entry.actual[entry.mismatch_mask]).all()
    ]
    if not candidates:
        return {}
    limits = _get_large_value_limits(discrepancy)
    large_names = set(limits)

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        experiments.replace_values(builder, node, large_names, lambda name, x: _select_large(builder, x, limits[name]))

    def find_elements(comparison: OutputComparison, bounds: OutputBounds) -> Array:
        is_non_finite = comparison.actual.dtype.kind == "f" and ~np.isfinite(comparison.actual)
        return np.asarray(experiments.find_changed_elements(comparison, bounds) & is_non_finite)

    nodes = [
        node
        for node in experiments.find_adjacent_nodes(discrepancy, large_names)
        if node.op not in NON_ARITHMETIC_OPERATORS
    ]
    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute), find_elements)
    return _confirm_with_small_values(discrepancy, explanation)


def explain_unfused_overflow(discrepancy: Discrepancy) -> Explanation:
    """The unfused value depends on an infinity that was computed from finite operands, and a fused kernel avoids it."""

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        operands = [builder.add_cast(node.inputs[i], dtypes.FLOAT64) for i in builder.find_float_indices(node.inputs)]

        def select_overflow(x: str) -> str:
            mask = builder.select_infinite(x)
            for operand in operands:
                is_non_finite = builder.select_non_finite(operand)
                if node.op not in ELEMENTWISE_OPERATORS:
                    count = builder.add_node("ReduceSum", builder.add_cast(is_non_finite, dtypes.FLOAT32), keepdims=0)
                    is_non_finite = builder.add_cast(count, dtypes.BOOL)
                mask = builder.add_node("And", mask, builder.add_node("Not", is_non_finite))
            if node.op in ("Div", "Reciprocal") and operands:
                mask = builder.add_node("And", mask, builder.select_larger(operands[-1], 0))
            return mask

        for index in builder.find_float_indices(node.outputs):
            builder.replace_output(node, index, select_overflow)

    def find_elements(comparison: OutputComparison, bounds: OutputBounds) -> Array:
        mask = experiments.find_changed_elements(comparison, bounds)
        return np.asarray(mask & ~_find_true_infinities(discrepancy, comparison))

    excluded_operators = NON_ARITHMETIC_OPERATORS | LOGARITHMS
    nodes = [node for node in find_non_finite_nodes(discrepancy) if node.op not in excluded_operators]
    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute), find_elements)
    return _confirm_with_small_values(discrepancy, explanation)


def explain_lowered_range(discrepancy: Discrepancy) -> Explanation:
    """The element depends on a generated value that exceeds the range of --precision, to be clamped or infinite."""
    if not discrepancy.context.target.precision:
        return {}
    value_ranges, limits = discrepancy.context.value_ranges, {}
    for name, magnitude in value_ranges.get_float_magnitudes().items():
        dtype = value_ranges.compiled.types[name].dtype
        range_dtype = _get_range_dtype(discrepancy, dtype)
        if range_dtype != dtype and not magnitude <= (limit := dtypes.get_limits(range_dtype)[1]):
            limits[name] = limit

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        def create_rounded(x: str) -> str:
            # Only an infinity shows the dependence of a product with zero, as in an attention mask.
            infinity = builder.add_node("Mul", x, builder.add_double(np.inf))
            is_infinite = builder.select_at_random(x, builder.select_all(x))
            return builder.add_node("Where", is_infinite, infinity, builder.create_arbitrary(x))

        experiments.replace_values(
            builder, node, set(limits), lambda name, x: _select_large(builder, x, limits[name]), create_rounded
        )

    nodes = experiments.find_adjacent_nodes(discrepancy, set(limits))
    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute))
    # A value that comes from an integer, or from a long product, remains out of range in the scaled program.
    is_scaled = LOWERED_RANGE_CAUSE in discrepancy.context.options.removed_causes
    variant = None if is_scaled or not limits else _scale_down_tensors(discrepancy)
    if not (variant and experiments.explains_anything(discrepancy, explanation)):
        return explanation
    return explanation if experiments.passes_without_cause(discrepancy, LOWERED_RANGE_CAUSE, variant) else {}


def _get_range_dtype(discrepancy: Discrepancy, dtype: DType) -> DType:
    """A pass cannot know the range of generated values. In a user's model, an overflow at --precision is a finding."""
    context = discrepancy.context
    return dtype if context.options.thorough else get_effective_dtype(dtype, context.target)


def _select_large(builder: SubstitutionBuilder, x: str, limit: float) -> str:
    is_finite = builder.add_node("Not", builder.select_infinite(x))
    return builder.add_node("And", builder.select_larger(x, limit), is_finite)


def _find_true_infinities(discrepancy: Discrepancy, comparison: OutputComparison) -> Array:
    """Return the elements that float64 also computes as out of range, so that no order of operations is finite."""
    compiled = discrepancy.context.effective_program
    # The reference rounds at a Cast, which a target may skip.
    has_cast = any(node.op == "Cast" for node in compiled.program.list_all_nodes())
    reference_outputs = None if has_cast or comparison.expected.dtype.kind != "f" else run_float64_reference(compiled)
    if not reference_outputs or reference_outputs[comparison.label].shape != comparison.expected.shape:
        return np.zeros((), bool)
    is_true_infinity = np.isinf(comparison.expected) & (reference_outputs[comparison.label] == comparison.expected)
    return np.asarray(is_true_infinity & np.isfinite(comparison.actual))


def _confirm_with_small_values(discrepancy: Discrepancy, explanation: Explanation) -> Explanation:
    if not experiments.explains_anything(discrepancy, explanation):
        return {}
    variant = _scale_down_tensors(discrepancy)
    return explanation if variant and experiments.passes_without_cause(discrepancy, "overflow", variant) else {}


def _scale_down_tensors(discrepancy: Discrepancy) -> CompiledProgram | None:
    """Change as little as possible, because every change may also remove the trigger of a bug.

    Signs, zeros and the order of the elements are kept.
    """
    input_names, amplified_names = discrepancy.context.compiled.inputs, _find_amplified_values(discrepancy)
    large_names, types = _get_large_value_limits(discrepancy), discrepancy.context.inlined_program.types
    float_types = {entry.dtype for entry in types.values() if entry.dtype.kind == "f"}

    def scale_down(name: str, value: Array) -> Array:
        if value.dtype.kind != "f":
            return value
        # A large value may be cast to the narrowest type of the program.
        possible_types = {value.dtype, *(float_types if name in large_names else ())}
        limits = (dtypes.get_limits(_get_range_dtype(discrepancy, dtype))[1] for dtype in possible_types)
        high = min(limits) ** SAFE_MAGNITUDE_EXPONENT
        low = 1 / high if name in amplified_names else 0
        if name in amplified_names and name in input_names:
            high = MAX_SCALED_INPUT_MAGNITUDE
        magnitude = np.abs(value, dtype=float)
        scaled = np.where(magnitude > high, high * (1.5 - 0.5 * high / magnitude), np.maximum(magnitude, low))
        return np.asarray(np.where(np.isfinite(value) & (value != 0), np.copysign(scaled, value), value))

    return experiments.edit_tensors(discrepancy, scale_down)


def _find_amplified_values(discrepancy: Discrepancy) -> set[str]:
    """Return the values upstream of a node that computes a large result from operands that are not large."""
    value_ranges, large_names = discrepancy.context.value_ranges, _get_large_value_limits(discrepancy).keys()
    program = value_ranges.compiled.program
    producers, names = program.get_producers(), set[str]()
    pending = [
        node
        for node in program.list_all_nodes()
        if (large_names.isdisjoint(node.inputs) and not large_names.isdisjoint(node.outputs))
        or not value_ranges.loop_nodes.isdisjoint(inner for body in node.get_subgraphs() for inner in body.nodes)
    ]
    while pending:
        new_names = set(pending.pop().get_referenced_names()) - names
        names |= new_names
        pending += [producers[name] for name in new_names if name in producers]
    return names


def _get_large_value_limits(discrepancy: Discrepancy) -> dict[str, float]:
    """For each value that may have an element whose square overflows, return the magnitude from which it does."""
    value_ranges = discrepancy.context.value_ranges
    magnitudes, types = value_ranges.get_float_magnitudes(), value_ranges.compiled.types
    limits = {
        name: dtypes.get_limits(_get_range_dtype(discrepancy, types[name].dtype))[1] ** 0.5 for name in magnitudes
    }
    # A NaN magnitude may hide a large element.
    return {name: limit for name, limit in limits.items() if not magnitudes[name] <= limit}
