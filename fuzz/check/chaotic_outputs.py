"""Recognizes an output whose rounding envelope does not converge, so that only parts of the model can be judged.

Behind a sine of a large phase, for example, each run has large errors at other elements. A perturbed run, which is
correct by construction, then lies outside the envelope of the other runs, and the fused side does too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..oracle.bounds import OutputBounds
from ..oracle.comparison import OutputComparison, compare_output, describe_shape_mismatch, select_mismatches
from ..oracle.context import EvaluationContext
from ..oracle.envelope import QUICK_RUN_COUNT, ROUNDING_MARGIN, Envelope
from ..oracle.evaluator import Evaluator
from ..oracle.execution import ExecutionRequest, execute_programs
from ..oracle.properties.equivalence import EQUIVALENCE
from ..oracle.verdict import Failed, Tolerated, Verdict
from ..programs.random_operators import has_random_operator
from ..records.reasons import ToleranceReason
from ..targets.jobs import ExecutionResult
from .differences import may_differ_significantly

# The perturbed runs that are tested against the envelope, in each attempt. A run is lost if its shape changes, and the
# largest error of a few chaotic runs varies widely.
HOLDOUT_RUN_COUNTS = (2, 4, 8)
# An output is chaotic if at least this share and this number of its elements exceed their tolerance by this factor in
# those runs. With normally distributed errors, the share is about 0.00004.
MIN_OUTLIER_SHARE = 1e-3
MIN_OUTLIER_COUNT = 16
OUTLIER_FACTOR = 4


def check_chaotic_equivalence(
    context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]
) -> Verdict:
    """Like `check_equivalence`, but tolerate a difference no larger than that of a perturbed run in a chaotic output.

    The caller must evaluate the parts of the model too.
    """
    if not has_random_operator(context.compiled.program):
        return _explain_by_holdout(context, fused) or EQUIVALENCE.check(context, fused, disabled_passes)
    verdict = EQUIVALENCE.check(context, fused, disabled_passes)
    if not (isinstance(verdict, Failed) and verdict.has_fixed_samples):
        return verdict
    evaluator, fixed = Evaluator(context.runner, context.options), context.fixed_samples.compiled
    (results,) = execute_programs(
        context.runner, [ExecutionRequest(evaluator.create_fused_job(fixed, disabled_passes))]
    )
    return _explain_by_holdout(evaluator.create_context(fixed, results.unfused.outputs), results.fused) or verdict


def _explain_by_holdout(context: EvaluationContext, fused: ExecutionResult) -> Tolerated | None:
    target, expected_outputs = context.target, context.unfused_outputs
    if target.has_fixed_tolerance or target.precision or describe_shape_mismatch(expected_outputs, fused.outputs):
        return None
    if not any(may_differ_significantly(value, fused.outputs[label]) for label, value in expected_outputs.items()):
        return None
    comparisons = select_mismatches(
        [
            compare_output(label, expected, fused.outputs[label], target, thorough=True)
            for label, expected in expected_outputs.items()
        ]
    )
    if not all(entry.expected.dtype.kind == "f" and np.isfinite(entry.absolute_error).all() for entry in comparisons):
        return None
    significant = next((entry.copy() for entry in comparisons if entry.is_significant(target)), None)
    if not significant:
        return None
    envelope = context.get_envelope()
    if not _are_chaotic_errors(envelope, envelope.expand_tolerances(comparisons, QUICK_RUN_COUNT)):
        return None
    difference = significant.to_difference(context.compiled.program.outputs)
    return Tolerated(ToleranceReason.AMPLIFIED_ROUNDING, str(difference), difference)


def _are_chaotic_errors(envelope: Envelope, mismatches: list[OutputComparison]) -> bool:
    for noise_stream, run_count in enumerate(HOLDOUT_RUN_COUNTS, start=1):
        if not mismatches:
            break
        shapes = {entry.label: entry.expected.shape for entry in mismatches}
        bounds = envelope.sample_holdout(shapes, run_count, noise_stream).bounds
        if any(
            bounds[entry.label].sample_count and not _is_chaotic(entry, bounds[entry.label]) for entry in mismatches
        ):
            return False
        mismatches = [entry for entry in mismatches if not is_within_chaotic_error(entry, bounds[entry.label])]
    return not mismatches


def _is_chaotic(comparison: OutputComparison, holdout: OutputBounds) -> bool:
    deviation = holdout.compute_deviation(comparison.expected)
    outlier_count = np.count_nonzero(deviation > OUTLIER_FACTOR * comparison.tolerance)
    return bool(outlier_count >= max(MIN_OUTLIER_COUNT, MIN_OUTLIER_SHARE * deviation.size))


def is_within_chaotic_error(comparison: OutputComparison, holdout: OutputBounds) -> bool:
    """Return whether `holdout` violates the tolerance of `comparison` about as often and as far as the fused side."""
    if not (holdout.sample_count and _is_chaotic(comparison, holdout)):
        return False
    deviation, mismatch_mask = holdout.compute_deviation(comparison.expected), comparison.mismatch_mask
    violations, errors = deviation[deviation > comparison.tolerance], comparison.absolute_error[mismatch_mask]
    return bool(errors.size <= ROUNDING_MARGIN * violations.size and errors.max() <= ROUNDING_MARGIN * violations.max())


CHAOTIC_EQUIVALENCE = replace(EQUIVALENCE, check=check_chaotic_equivalence)
