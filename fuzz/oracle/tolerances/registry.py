"""The tolerance rules, in order, and the loop that applies them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...records.reasons import RejectionReason, ToleranceReason
from ..comparison import OutputComparison, select_mismatches
from . import (
    kernel_fault,
    narrowed_types,
    non_finite,
    overflow,
    precision_loss,
    rounding,
    saturation,
    undefined_behavior,
)
from .rule import Discrepancy, ErrorRule, Reason, ToleranceRule

# The most frequent and the cheapest come first. Each rule receives only what the earlier ones left unexplained.
TOLERANCE_RULES = (
    ToleranceRule(ToleranceReason.AMPLIFIED_ROUNDING, rounding.explain_obvious_rounding),
    ToleranceRule(ToleranceReason.LOSSY_BY_DESIGN, precision_loss.explain_quantization_loss),
    ToleranceRule(ToleranceReason.AMPLIFIED_ROUNDING, rounding.explain_rounding),
    ToleranceRule(
        RejectionReason.UNFUSED_IS_NONDETERMINISTIC,
        undefined_behavior.explain_unfused_nondeterminism,
        applies_with_fixed_tolerance=True,
    ),
    *(
        ToleranceRule(entry.reason, entry.explain, applies_with_fixed_tolerance=True)
        for entry in undefined_behavior.UNDEFINED_BEHAVIORS
    ),
    ToleranceRule(ToleranceReason.LOSSY_BY_DESIGN, precision_loss.explain_other_loss),
    ToleranceRule(ToleranceReason.NON_FINITE, non_finite.explain_unspecified_nan),
    ToleranceRule(ToleranceReason.NON_FINITE, non_finite.explain_infinity_as_nan),
    ToleranceRule(ToleranceReason.NON_FINITE, non_finite.explain_clamped_infinity),
    ToleranceRule(ToleranceReason.SIGN_OF_ZERO, non_finite.explain_sign_of_infinity),
    ToleranceRule(ToleranceReason.OVERFLOW, overflow.explain_fused_overflow),
    ToleranceRule(ToleranceReason.OVERFLOW, overflow.explain_unfused_overflow),
    ToleranceRule(ToleranceReason.OVERFLOW, overflow.explain_lowered_range),
    ToleranceRule(ToleranceReason.NARROWED_TYPE, narrowed_types.explain_narrowed_types),
    ToleranceRule(ToleranceReason.SATURATION, saturation.explain_saturation),
    ToleranceRule(ToleranceReason.RUNTIME_FAULT, kernel_fault.explain_kernel_fault),
    ToleranceRule(
        RejectionReason.DECLARED_SHAPE_MISMATCH,
        undefined_behavior.explain_misdeclared_shapes,
        applies_with_fixed_tolerance=True,
    ),
    ToleranceRule(RejectionReason.FAILS_WHEN_PERTURBED, rounding.explain_unsampled_outputs),
)
ERROR_RULES = (ErrorRule(ToleranceReason.NARROWED_TYPE, narrowed_types.fails_on_narrowed_types),)

# These bound every element. Under any other reason, a wrong value may remain in the elements that were explained.
CONCLUSIVE_REASONS = frozenset(
    {ToleranceReason.SIGN_OF_ZERO, ToleranceReason.LOSSY_BY_DESIGN, ToleranceReason.SATURATION}
)
# In a deep model these can explain enough to mask a failure, so `check` then examines partitions.
MASKING_REASONS = frozenset(rule.reason for rule in TOLERANCE_RULES) - {ToleranceReason.SIGN_OF_ZERO}


class ExplainedOutput(NamedTuple):
    reason: Reason
    label: str
    # Its mismatches are the elements that the rule explained. None if the rule explained a shape.
    comparison: OutputComparison | None


def apply_tolerance_rules(discrepancy: Discrepancy) -> tuple[Discrepancy, list[ExplainedOutput]]:
    """Return what no rule explains, and what each rule explained, in order."""
    explained: list[ExplainedOutput] = []
    for rule in TOLERANCE_RULES:
        if not discrepancy.labels:
            break
        if rule.applies_with_fixed_tolerance or not discrepancy.context.target.has_fixed_tolerance:
            discrepancy = _apply_rule(rule, discrepancy, explained)
    return discrepancy, explained


def _apply_rule(rule: ToleranceRule, discrepancy: Discrepancy, explained: list[ExplainedOutput]) -> Discrepancy:
    previous_masks = [comparison.mismatch_mask for comparison in discrepancy.comparisons]
    explanation = rule.explain(discrepancy)
    for comparison, previous_mask in zip(discrepancy.comparisons, previous_masks):
        if comparison.label in explanation:
            comparison.explain_elements(explanation[comparison.label])
        if (mask := previous_mask & ~comparison.mismatch_mask).any():
            explained.append(
                ExplainedOutput(rule.reason, comparison.label, comparison.select_elements(np.asarray(mask)))
            )
    explained += [
        ExplainedOutput(rule.reason, label, None) for label in discrepancy.reshaped_labels if label in explanation
    ]
    return replace(
        discrepancy,
        comparisons=select_mismatches(discrepancy.comparisons),
        reshaped_labels=[label for label in discrepancy.reshaped_labels if label not in explanation],
    )
