"""Converts the verdict and the findings of one sample into its answer, for both `check` and `compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..oracle.execution import ResultPair
from ..oracle.verdict import Equivalent, Rejected, Tolerated, Verdict
from ..programs.errors import UsageError
from .answers import Answer, Outcome
from .config import CheckConfig
from .differences import compute_largest_difference
from .findings import TriagedFinding
from .model_loader import LoadedModel
from .samples import INPUT_DEPENDENT_ERRORS, Sample, format_descriptions

DEADLINE_REASON = "--max-time ended the check"
# Folding constants commonly doubles a model, and a few kilobytes are of no concern.
MIN_REPORTED_GROWTH_FACTOR = 4
MIN_REPORTED_SIZE_BYTES = 1 << 20


@dataclass(frozen=True)
class SampleResult:
    answer: Answer
    findings: Sequence[TriagedFinding] = ()
    fired_passes: Sequence[str] = ()
    # Facts about the model. Each is printed once, after the last sample.
    notes: Sequence[str] = ()
    node_counts: Mapping[str, int] = field(default_factory=dict)


def create_answer(sample: Sample, results: ResultPair) -> Answer:
    shapes = {name: list(value.shape) for name, value in sample.inputs.items()}
    largest_difference = compute_largest_difference(results.unfused.outputs, results.fused.outputs)
    return Answer(sample.label, sample.description, shapes, largest_difference=largest_difference)


def describe_findings(answer: Answer, findings: Sequence[TriagedFinding]) -> Answer:
    new_findings = [finding for finding, _ in findings if not finding.known]
    return replace(
        answer,
        outcome=Outcome.BUG if new_findings else Outcome.KNOWN_BUG,
        detail=(new_findings[0] if new_findings else findings[0][0]).title,
        tolerance_reason="",
        findings=[finding.id for finding, _ in findings],
    )


def describe_verdict(answer: Answer, verdict: Verdict) -> Answer:
    """Return the answer for a verdict that has no finding. Any but an acceptable verdict is unexplained."""
    match verdict:
        case Equivalent():
            largest = answer.largest_difference
            return replace(answer, detail=f"largest difference {largest:.3g}" if largest is not None else "")
        case Tolerated(reason, detail):
            return replace(
                answer, outcome=Outcome.TOLERATED, tolerance_reason=str(reason), detail=f"{reason}; {detail}"
            )
        case Rejected(reason, detail):
            return replace(answer, outcome=Outcome.UNEXPLAINED, detail="; ".join(filter(None, [reason, detail])))
    return replace(answer, outcome=Outcome.UNEXPLAINED, detail=verdict.detail)


def describe_growth(original_bytes: int, optimized_bytes: int) -> list[str]:
    """Return a note if optimization makes the model many times larger."""
    if optimized_bytes < max(MIN_REPORTED_SIZE_BYTES, MIN_REPORTED_GROWTH_FACTOR * original_bytes):
        return []
    factor = optimized_bytes / original_bytes
    return [f"Optimization makes the model {factor:,.0f} times as large: {optimized_bytes / 2**20:,.1f} MB."]


def create_unfused_error(
    config: CheckConfig, model: LoadedModel, sample: Sample, *, runs_when_optimized: bool
) -> UsageError:
    error, message = sample.unfused_result.error, sample.unfused_result.message
    if runs_when_optimized:
        return UsageError(
            f"{config.model_path} runs only when it is optimized, so there is no unoptimized result to compare with. "
            f"Without optimization on {sample.label} ({error}): {message}"
        )
    hint = ""
    if model.rejected_descriptions and error in INPUT_DEPENDENT_ERRORS:
        hint = f" Tried: {format_descriptions(model.rejected_descriptions)}. Use --inputs, --dim or --range."
    return UsageError(
        f"{config.model_path} does not run even without optimization on {sample.label} ({error}): {message}{hint}"
    )
