"""The type of a property, and the verdict of several properties on one result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...records.reasons import Symptom
from ...targets.jobs import ExecutionResult
from ...targets.standalone.protocol import UNSUPPORTED
from ..context import EvaluationContext
from ..verdict import Equivalent, Failed, Rejected, Tolerated, Verdict


@dataclass(frozen=True)
class Property:
    key: str
    # The symptoms of a violation. No two properties share one, so a finding's symptom identifies its property.
    symptoms: frozenset[Symptom]
    # Takes the context, the fused result, and the passes that were disabled for that result.
    # Returns `Equivalent` if the property holds, and may raise RejectionError.
    check: Callable[[EvaluationContext, ExecutionResult, Sequence[str]], Verdict]


def check_properties(
    context: EvaluationContext, fused: ExecutionResult, properties: Sequence[Property], disabled_passes: Sequence[str]
) -> Verdict:
    """Return the first failure, or else the first tolerated difference. Raise RejectionError for an invalid program."""
    result: Verdict = Equivalent()
    for checked_property in properties:
        verdict = checked_property.check(context, fused, disabled_passes)
        if not isinstance(verdict, Equivalent):
            context.validate_once()
        if isinstance(verdict, Failed | Rejected):
            return verdict
        if isinstance(verdict, Tolerated) and context.options.strict:
            return _convert_to_failure(verdict, fused)
        result = result if isinstance(result, Tolerated) else verdict
    return result


def _convert_to_failure(verdict: Tolerated, fused: ExecutionResult) -> Failed:
    if verdict.difference:
        symptom = Symptom.WRONG_VALUE
    elif fused.error:
        symptom = Symptom.LOAD_ERROR if fused.error == UNSUPPORTED else Symptom(fused.error)
    else:
        symptom = Symptom.WRONG_SHAPE
    return Failed(symptom, verdict.detail, verdict.difference, tolerance_reason=str(verdict.reason))
