"""The tolerance rules for infinities, NaNs and the sign of a zero divisor.

IEEE 754 defines what arithmetic does with them, so a lost -inf mask or a removed IsNaN is a finding. Only the results
that ONNX leaves to the kernel, or that depend on the order of operations, may differ.
"""

import math
from collections.abc import Iterable

import numpy as np

from ...programs import dtypes, edits
from ...programs.operators import COMPARISONS, DATA_MOVEMENT
from ...programs.program import Array, Node
from ...targets.standalone.statistics import NAN_CLASS
from ..bounds import OutputBounds
from ..comparison import OutputComparison
from ..envelope import ROUNDING_MARGIN, apply_bounds
from ..perturbation.rounding import EXACT_OPERATORS, UNPERTURBED_OPERATORS
from ..perturbation.substitution import Substitution, SubstitutionBuilder
from . import experiments
from .rule import Discrepancy, Explanation

# Replaces infinity in experiments. It is large, and its square is finite even in float16.
INFINITY_SUBSTITUTE = 200.0
# With finite or infinite operands, these give NaN only for a form such as inf - inf, 0 * inf or 0 / 0.
ARITHMETIC_OPERATORS = {"Add", "Sub", "Sum", "Mul", "Div"}
# Their result is defined for every operand, finite or not.
DEFINED_OPERATORS = {
    *DATA_MOVEMENT,
    *COMPARISONS,
    *UNPERTURBED_OPERATORS,
    *("Where", "IsNaN", "IsInf", "Neg", "Abs", "Sqrt", "Log", "Reciprocal", "Floor", "Ceil", "Round"),
}
# Their kernels start from, or clamp to, the largest finite value.
CLAMPING_OPERATORS = {"Clip", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"}
DIVISIONS = {"Div", "Reciprocal", "Pow"}


def explain_unspecified_nan(discrepancy: Discrepancy) -> Explanation:
    """Explain the elements that depend on an unspecified NaN, if the program passes with finite inputs."""
    nodes = [node for node in find_non_finite_nodes(discrepancy) if node.op not in DEFINED_OPERATORS]
    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, _replace_unspecified_nans))
    return _confirm_with_finite_tensors(discrepancy, explanation)


def explain_infinity_as_nan(discrepancy: Discrepancy) -> Explanation:
    """A fused kernel gives NaN for an infinity. That NaN is then as unspecified as any other."""
    program = discrepancy.context.inlined_program.program
    nodes = [node for node in find_non_finite_nodes(discrepancy) if node.op not in DEFINED_OPERATORS]
    if not nodes:
        return {}
    # A fusion may fold a factor into a kernel, which then multiplies the infinity by terms of both signs.
    kernel_results = [name for node in program.list_all_nodes() if _is_compound_kernel(node) for name in node.outputs]
    foldable_values = edits.get_dependent_values(program, kernel_results)

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        if _is_compound_kernel(node):
            _replace_infinities(builder, node, [])
        elif node.op in ("Mul", "Div") and (operands := [name for name in node.inputs if name in foldable_values]):
            # An infinity that the kernel's result already has, such as a mask, is not caused by the factor.
            _replace_infinities(builder, node, operands)
        _replace_unspecified_nans(builder, node)

    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute), _find_unspecified)
    return _confirm_with_finite_tensors(discrepancy, explanation)


def explain_clamped_infinity(discrepancy: Discrepancy) -> Explanation:
    """A kernel returns the largest finite value instead of an infinity."""

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        for index in builder.find_float_indices(node.outputs):
            limit = dtypes.get_limits(builder.types[node.outputs[index]].dtype)[1]

            def create_limit(x: str, limit: float = limit) -> str:
                return builder.add_node("Mul", builder.add_node("Sign", x), builder.add_double(limit))

            builder.replace_output(node, index, builder.select_infinite, create_limit)

    nodes = [node for node in find_non_finite_nodes(discrepancy) if node.op in CLAMPING_OPERATORS]
    return _confirm_with_finite_tensors(discrepancy, _find_reachable_elements(discrepancy, nodes, substitute))


def explain_sign_of_infinity(discrepancy: Discrepancy) -> Explanation:
    """A divisor is 0 on one side and -0 on the other, so the quotient is an infinity of the opposite sign."""

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        divisor = builder.add_cast(node.inputs[1 if node.op == "Div" else 0], dtypes.FLOAT64)
        is_zero = builder.add_node("Not", builder.select_larger(divisor, 0))

        def select_quotient(x: str) -> str:
            return builder.select_at_random(x, builder.add_node("And", is_zero, builder.select_infinite(x)))

        for index in builder.find_float_indices(node.outputs):
            builder.replace_output(node, index, select_quotient, lambda x: builder.add_node("Neg", x))

    nodes = [node for node in find_non_finite_nodes(discrepancy) if node.op in DIVISIONS]
    return _find_reachable_elements(discrepancy, nodes, substitute)


def find_non_finite_nodes(discrepancy: Discrepancy) -> list[Node]:
    """Return the nodes that may have a non-finite operand or result."""
    value_ranges = discrepancy.context.value_ranges
    magnitudes = value_ranges.get_float_magnitudes()
    names = {name for name, magnitude in magnitudes.items() if not math.isfinite(magnitude)}
    nodes = [
        node
        for node in value_ranges.compiled.program.list_all_nodes()
        if node in value_ranges.loop_nodes or not names.isdisjoint([*node.inputs, *node.outputs])
    ]
    # Experiments replace NaNs and infinite results. With neither, as for Max(x, -inf), their runs would change nothing.
    has_finite_results = all(math.isfinite(magnitudes.get(name, math.nan)) for node in nodes for name in node.outputs)
    has_nan = any(math.isnan(magnitudes[name]) for name in names)
    return [] if has_finite_results and not has_nan and not value_ranges.loop_nodes else nodes


def _is_compound_kernel(node: Node) -> bool:
    """Return whether the kernel of `node` performs several floating-point operations for one element."""
    return not any(node.op in group for group in (DEFINED_OPERATORS, ARITHMETIC_OPERATORS, EXACT_OPERATORS, {"Exp"}))


def _replace_infinities(builder: SubstitutionBuilder, node: Node, finite_operands: list[str]) -> None:
    """Replace each infinite result with NaN, unless one of `finite_operands` is infinite there too."""

    def select_new_infinity(x: str) -> str:
        mask = builder.select_infinite(x)
        for name in finite_operands:
            was_infinite = builder.select_infinite(builder.add_cast(name, dtypes.FLOAT64))
            mask = builder.add_node("And", mask, builder.add_node("Not", was_infinite))
        return mask

    for index in builder.find_float_indices(node.outputs):
        builder.replace_output(node, index, select_new_infinity, lambda _: builder.add_double(math.nan))


def _replace_unspecified_nans(builder: SubstitutionBuilder, node: Node) -> None:
    (_replace_indeterminate if node.op in ARITHMETIC_OPERATORS else _replace_nans)(builder, node)


def _replace_nans(builder: SubstitutionBuilder, node: Node) -> None:
    """Kernels that compare, clamp or skip terms may drop a NaN or propagate it."""
    for index in builder.find_float_indices(node.inputs):
        builder.replace_input(node, index, builder.select_nan)
    for index in builder.find_float_indices(node.outputs):
        builder.replace_output(node, index, builder.select_nan)


def _replace_indeterminate(builder: SubstitutionBuilder, node: Node) -> None:
    def select_new_nan(x: str) -> str:
        mask = builder.select_nan(x)
        for name in node.inputs:
            mask = builder.add_node("And", mask, builder.select_larger(builder.add_cast(name, dtypes.FLOAT64), -1))
        return mask

    for index in builder.find_float_indices(node.outputs):
        builder.replace_output(node, index, select_new_nan)


def _find_unspecified(comparison: OutputComparison, bounds: OutputBounds) -> Array:
    """An infinity that may become NaN may become any non-finite value, but no finite one."""
    mask = experiments.find_changed_elements(comparison, bounds)
    if comparison.expected.dtype.kind != "f":
        return mask
    may_become_nan = np.isinf(comparison.expected) & (bounds.get_classes() == NAN_CLASS)
    return np.asarray(mask | (may_become_nan & ~np.isfinite(comparison.actual)))


def _find_reachable_elements(discrepancy: Discrepancy, nodes: Iterable[Node], substitute: Substitution) -> Explanation:
    """Return the elements whose actual value lies within the bounds that `substitute` produces."""

    def find_elements(comparison: OutputComparison, bounds: OutputBounds) -> Array:
        candidate = comparison.copy()
        apply_bounds(candidate, bounds, ROUNDING_MARGIN)
        if comparison.expected.dtype.kind != "f":
            return ~candidate.mismatch_mask
        # An infinity that became finite may become only the value that was sampled.
        is_sampled = np.isclose(comparison.actual, bounds.get_extremes()[0], experiments.MIN_RELATIVE_CHANGE, 0)
        needs_sample = ~np.isfinite(comparison.expected) & np.isfinite(comparison.actual)
        return np.asarray(np.where(needs_sample, is_sampled, ~candidate.mismatch_mask))

    return experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute), find_elements)


def _confirm_with_finite_tensors(discrepancy: Discrepancy, explanation: Explanation) -> Explanation:
    def make_finite(name: str, value: Array) -> Array:
        return np.nan_to_num(value, nan=1.0, posinf=INFINITY_SUBSTITUTE, neginf=-INFINITY_SUBSTITUTE)

    if not experiments.explains_anything(discrepancy, explanation):
        return {}
    variant = experiments.edit_tensors(discrepancy, make_finite)
    return explanation if not variant or experiments.passes_without_cause(discrepancy, "non-finite", variant) else {}
