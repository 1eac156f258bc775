"""The fused side runs, and its outputs equal the unfused outputs except for rounding and tolerated differences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...programs.errors import RejectionError
from ...records.reasons import RejectionReason, Symptom, ToleranceReason
from ...targets.jobs import ExecutionResult
from ...targets.standalone.protocol import UNSUPPORTED
from ..comparison import OutputComparison, are_identical, compare_output, describe_shape_mismatch, select_mismatches
from ..context import EvaluationContext
from ..tolerances.random_samples import compare_with_fixed_samples, remove_random_outputs
from ..tolerances.registry import ERROR_RULES, ExplainedOutput, apply_tolerance_rules
from ..tolerances.rule import Discrepancy
from ..verdict import Equivalent, Failed, Tolerated, Verdict
from .property import Property

# A difference with one of these reasons was not evaluated, so the program does not count as tested.
UNDECIDED_REASONS = (RejectionReason.FAILS_WHEN_PERTURBED, RejectionReason.DECLARED_SHAPE_MISMATCH)


def check_equivalence(context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]) -> Verdict:
    verdict = compare_with_unfused(context, fused, disabled_passes)
    if not fused.error and (isinstance(verdict, Failed) or (isinstance(verdict, Tolerated) and context.options.strict)):
        # A tolerance rule has already excluded the outputs behind an untrue shape.
        context.validate_once(allow_misdeclared_shapes=True)
    elif context.compiled.is_validated and not context.compiled.matches_declared_shapes(context.unfused_outputs):
        raise RejectionError(RejectionReason.DECLARED_SHAPE_MISMATCH)
    return verdict


def compare_with_unfused(
    context: EvaluationContext, actual: ExecutionResult, disabled_passes: Sequence[str], *, is_reference: bool = False
) -> Verdict:
    discrepancy = Discrepancy(context, actual, disabled_passes, is_reference=is_reference)
    if actual.error:
        return _classify_error(discrepancy)
    shape_detail = describe_shape_mismatch(context.unfused_outputs, actual.outputs, context.compiled.program.outputs)
    if shape_detail and not _differ_only_in_shapes(discrepancy):
        return Failed(Symptom.WRONG_SHAPE, shape_detail)

    comparisons, reshaped_labels = [], []
    is_thorough = context.options.thorough or context.options.strict
    for label, expected in context.unfused_outputs.items():
        # An item that only one sequence has is represented by the lengths of the sequences.
        value = actual.outputs.get(label, expected)
        if value.shape != expected.shape:
            reshaped_labels.append(label)
        elif not are_identical(expected, value):
            comparisons.append(compare_output(label, expected, value, context.target, thorough=is_thorough))
    discrepancy = replace(discrepancy, comparisons=select_mismatches(comparisons), reshaped_labels=reshaped_labels)
    verdict = _classify_mismatches(discrepancy) if discrepancy.labels else Equivalent()
    return _find_signed_zeros(context, comparisons) if isinstance(verdict, Equivalent) else verdict


def _differ_only_in_shapes(discrepancy: Discrepancy) -> bool:
    """No rule explains a missing output or another element type."""
    expected, actual = discrepancy.context.unfused_outputs, discrepancy.actual.outputs
    common_labels = expected.keys() & actual.keys()
    length_labels = {f"{label.partition('.')[0]}.length" for label in expected.keys() ^ actual.keys()}
    return length_labels <= common_labels and all(expected[key].dtype == actual[key].dtype for key in common_labels)


def _classify_error(discrepancy: Discrepancy) -> Verdict:
    error, message = discrepancy.actual.error, discrepancy.actual.message
    if error == UNSUPPORTED:
        if discrepancy.context.target.spec.is_independent_runtime:
            raise RejectionError(RejectionReason.UNSUPPORTED, message)
        return Failed(Symptom.LOAD_ERROR, message)
    reason = next((rule.reason for rule in ERROR_RULES if rule.applies_to(discrepancy)), None)
    return Tolerated(reason, message) if reason else Failed(Symptom(error), message)


def _classify_mismatches(discrepancy: Discrepancy) -> Verdict:
    deterministic = remove_random_outputs(discrepancy)
    unexplained, explained = apply_tolerance_rules(deterministic)
    if unexplained.labels:
        return _create_failure(unexplained)
    verdict = _create_tolerated(discrepancy, explained)
    if deterministic.labels == discrepancy.labels:
        return verdict
    random_verdict = compare_with_fixed_samples(discrepancy, deterministic, _create_failure)
    return verdict if isinstance(random_verdict, Equivalent) else random_verdict


def _create_failure(discrepancy: Discrepancy) -> Failed:
    context = discrepancy.context
    if discrepancy.reshaped_labels:
        return Failed(Symptom.WRONG_SHAPE, _describe_shape(discrepancy, discrepancy.reshaped_labels[0]))
    output_names = context.compiled.program.outputs
    if any(label.endswith(".length") for label in discrepancy.labels):
        detail = describe_shape_mismatch(context.unfused_outputs, discrepancy.actual.outputs, output_names)
        return Failed(Symptom.WRONG_SHAPE, detail)
    difference = discrepancy.comparisons[0].to_difference(output_names)
    return Failed(Symptom.WRONG_VALUE, str(difference), difference)


def _create_tolerated(discrepancy: Discrepancy, explained: list[ExplainedOutput]) -> Equivalent | Tolerated:
    """Report the last rule that was needed, which is the least ordinary. Plain rounding is not reported."""
    context = discrepancy.context
    for reason, label, comparison in reversed(explained):
        if reason in UNDECIDED_REASONS and not context.options.strict:
            raise RejectionError(reason, context.get_envelope().sampling_errors.get(label, ""))
        if not comparison:
            return Tolerated(reason, _describe_shape(discrepancy, label))
        if reason != ToleranceReason.AMPLIFIED_ROUNDING or comparison.is_significant(context.target):
            difference = comparison.to_difference(context.compiled.program.outputs)
            return Tolerated(reason, str(difference), difference)
    return Equivalent()


def _find_signed_zeros(context: EvaluationContext, comparisons: list[OutputComparison]) -> Equivalent | Tolerated:
    for comparison in comparisons:
        # Where other elements are rounded, a zero's sign is reported only on request, to keep this path fast.
        if comparison.expected.dtype.kind == "f" and (context.options.strict or not comparison.absolute_error.any()):
            expected, actual = comparison.expected, comparison.actual
            mask = np.asarray((expected == 0) & (actual == 0) & (np.signbit(expected) != np.signbit(actual)))
            if mask.any():
                difference = comparison.select_elements(mask).to_difference(context.compiled.program.outputs)
                return Tolerated(ToleranceReason.SIGN_OF_ZERO, str(difference), difference)
    return Equivalent()


def _describe_shape(discrepancy: Discrepancy, label: str) -> str:
    context = discrepancy.context
    expected, actual = ({label: outputs[label]} for outputs in (context.unfused_outputs, discrepancy.actual.outputs))
    return describe_shape_mismatch(expected, actual, context.compiled.program.outputs)


EQUIVALENCE = Property(
    "equivalence",
    frozenset(
        {Symptom.WRONG_VALUE, Symptom.WRONG_SHAPE, Symptom.LOAD_ERROR, Symptom.RUN_ERROR, Symptom.CRASH, Symptom.HANG}
    ),
    check_equivalence,
)
