"""The tolerance rules for rounding, however far the program amplifies it."""

from dataclasses import replace

import numpy as np

from ...programs.build import compile_program
from ...programs.program import Node
from ...records.reasons import Symptom
from ..envelope import DOMAIN_LIMITED_OPERATORS, QUICK_RUN_COUNT, ROUNDING_MARGIN, Envelope
from ..lowered_precision import PRECISION_MARGIN
from ..verdict import has_symptom
from .rule import Discrepancy, Explanation


def has_quantized_values(discrepancy: Discrepancy) -> bool:
    """Quantization error far exceeds rounding error, so a full envelope would run to its end before it is tested.

    With --strict that order is needed, because plain rounding must not be attributed to a lossy pass.
    """
    context = discrepancy.context
    nodes = context.inlined_program.program.list_all_nodes()
    return not context.options.strict and any(node.op == "DequantizeLinear" for node in nodes)


def explain_obvious_rounding(discrepancy: Discrepancy) -> Explanation:
    if has_quantized_values(discrepancy):
        apply_envelope(discrepancy, discrepancy.context.get_envelope(), QUICK_RUN_COUNT, _get_margin(discrepancy))
    return {}


def explain_rounding(discrepancy: Discrepancy) -> Explanation:
    context = discrepancy.context
    apply_envelope(discrepancy, context.get_envelope(), context.options.envelope_run_count, _get_margin(discrepancy))
    return explain_shapes(discrepancy, context.get_envelope(), ROUNDING_MARGIN)


def _get_margin(discrepancy: Discrepancy) -> float:
    return PRECISION_MARGIN if discrepancy.context.target.precision else ROUNDING_MARGIN


def apply_envelope(
    discrepancy: Discrepancy, envelope: Envelope, run_count: int, margin: float = ROUNDING_MARGIN
) -> None:
    """Expand the tolerances of `discrepancy.comparisons`, and explain the non-finite values that rounding causes."""
    comparisons = discrepancy.comparisons
    previous_masks = [comparison.explained_mask for comparison in comparisons]
    envelope.expand_tolerances(comparisons, run_count, margin)
    explains_non_finite = any(np.any(entry.explained_mask != mask) for entry, mask in zip(comparisons, previous_masks))
    if explains_non_finite and _fails_without_domain_limits(discrepancy):
        for comparison, mask in zip(comparisons, previous_masks):
            comparison.explained_mask = mask


def _fails_without_domain_limits(discrepancy: Discrepancy) -> bool:
    """Return whether the operands of Sqrt and similar operators differ by more than rounding.

    Rounding can turn Sqrt(1 - Min(x, 1)) into NaN, and so can a pass that drops the Min. With the Sqrt replaced by
    Identity, only that pass still causes a difference.
    """
    context = discrepancy.context
    program = context.inlined_program.program.copy()
    constants = program.get_constants()

    def has_whole_exponent(node: Node) -> bool:
        exponent = constants.get(node.inputs[1])
        return exponent is None or exponent.size != 1 or float(exponent.item()).is_integer()

    nodes = [node for node in program.list_all_nodes() if node.op in DOMAIN_LIMITED_OPERATORS]
    nodes = [node for node in nodes if node.op != "Pow" or not has_whole_exponent(node)]
    if not nodes or discrepancy.is_reference:
        return False
    for node in nodes:
        node.op, node.inputs = "Identity", node.inputs[:1]
    # A later node, such as a saturated Softmax, could hide the difference.
    program.outputs += [
        node.outputs[0] for node in program.nodes if node in nodes and node.outputs[0] not in program.outputs
    ]
    options = replace(context.options, strict=False)
    verdict = context.evaluate_variant(compile_program(program, strict=False), options, discrepancy.disabled_passes)
    return has_symptom(verdict, Symptom.WRONG_VALUE)


def explain_shapes(discrepancy: Discrepancy, envelope: Envelope, margin: float) -> Explanation:
    """Explain each shape whose sizes are all within `margin` times the change that perturbation causes."""
    if not discrepancy.reshaped_labels:
        return {}
    expected_shapes = {label: discrepancy.expected_shapes[label] for label in discrepancy.reshaped_labels}
    explanation = {}
    for label, bounds in envelope.sample_shapes(expected_shapes).bounds.items():
        axes = zip(expected_shapes[label], discrepancy.actual.outputs[label].shape, bounds.min_shape, bounds.max_shape)
        is_within_bounds = all(abs(new - old) <= margin * max(old - low, high - old) for old, new, low, high in axes)
        if is_within_bounds and discrepancy.has_expected_rank(label):
            explanation[label] = True
    return explanation


def explain_unsampled_outputs(discrepancy: Discrepancy) -> Explanation:
    """No perturbed run computed these outputs, so they have no envelope."""
    sampling_errors = discrepancy.context.get_envelope().sampling_errors
    return {comparison.label: True for comparison in discrepancy.comparisons if comparison.label in sampling_errors}
