"""Finds the passes that cause a tolerated difference. No verdict depends on that, so its time is limited."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ..oracle.comparison import are_outputs_identical, compute_absolute_error, describe_shape_mismatch
from ..oracle.evaluator import Evaluator
from ..oracle.execution import ResultPair
from ..oracle.verdict import Equivalent, Failed, Tolerated, Verdict
from ..programs.build import CompiledProgram
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult
from ..triage.bisection import MAX_RESIDUAL_ERROR_FRACTION, bisect_passes

MAX_ATTRIBUTION_SECONDS = 5.0
# A bisection takes about this many runs. It is not started if they would exceed the time.
EXPECTED_RUN_COUNT = 12


def describe_cause(
    evaluator: Evaluator, compiled: CompiledProgram, results: ResultPair, verdict: Tolerated, fused_seconds: float
) -> str:
    """Return a clause that names the passes, or "". `fused_seconds` is the duration of one fused run."""
    has_equal_outputs = are_outputs_identical(results.unfused.outputs, results.fused.outputs)
    if has_equal_outputs or fused_seconds * EXPECTED_RUN_COUNT > MAX_ATTRIBUTION_SECONDS:
        return ""
    limits = evaluator.runner.limits
    limits = replace(limits, deadline=min(limits.deadline, time.time() + MAX_ATTRIBUTION_SECONDS))
    runner = replace(evaluator.runner, limits=limits)

    # The bisection confirms its result by repeated runs, which only an intermittent failure needs.
    @cache
    def is_resolved_by(disabled_passes: frozenset[str]) -> bool:
        fused = runner.run_job(evaluator.create_fused_job(compiled, sorted(disabled_passes), traced_passes=None))
        return _has_smaller_difference(results, fused, verdict)

    def evaluate(disabled_passes: Sequence[str]) -> Verdict:
        return Equivalent() if is_resolved_by(frozenset(disabled_passes)) else original

    # The bisection accepts any tolerated verdict as a fix, so the unchanged difference is presented as a failure.
    original = Failed(Symptom.WRONG_VALUE)
    try:
        culprit = bisect_passes(evaluate, original, evaluator.enabled_passes, verdict.fired_passes)
    except DeadlineExceededError:
        return ""
    return f"caused by {' + '.join(culprit) or 'no pass that can be disabled'}"


def _has_smaller_difference(results: ResultPair, fused: ExecutionResult, verdict: Tolerated) -> bool:
    expected = results.unfused.outputs
    if fused.error or describe_shape_mismatch(expected, fused.outputs):
        return False
    if not verdict.difference or are_outputs_identical(expected, fused.outputs):
        return True
    label = verdict.difference.label
    with np.errstate(all="ignore"):
        error = compute_absolute_error(expected[label], fused.outputs[label]).max(initial=0)
    return bool(error < MAX_RESIDUAL_ERROR_FRACTION * float(verdict.difference.largest))
