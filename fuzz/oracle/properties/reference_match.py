"""The unfused outputs equal the float64 reference, or on another provider the CPU's. A violation is a kernel defect."""

from collections.abc import Sequence

from ...records.reasons import Symptom
from ...targets.jobs import ExecutionResult
from ..context import EvaluationContext
from ..reference_evaluation import run_cpu_reference, run_float64_reference
from ..verdict import Equivalent, Failed, Verdict
from .equivalence import compare_with_unfused
from .property import Property


def check_reference_match(
    context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]
) -> Verdict:
    # The unfused side is the subject of a test only if it runs on the target.
    if not context.target.spec.is_baseline_runtime:
        return Equivalent()
    if context.target.provider:
        reference_outputs = run_cpu_reference(context.runner, context.compiled)
    else:
        reference_outputs = run_float64_reference(context.compiled)
    if reference_outputs is None:
        return Equivalent()
    verdict = compare_with_unfused(
        context, ExecutionResult(dict(reference_outputs)), disabled_passes, is_reference=True
    )
    if not isinstance(verdict, Failed):
        return Equivalent()
    # If the two sides also differ from each other, the equivalence property reports that instead.
    if fused.error or not isinstance(compare_with_unfused(context, fused, disabled_passes), Equivalent):
        return Equivalent()
    return Failed(Symptom.REFERENCE_MISMATCH, verdict.detail, verdict.difference)


REFERENCE_MATCH = Property("reference-match", frozenset({Symptom.REFERENCE_MISMATCH}), check_reference_match)
