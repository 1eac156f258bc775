"""The result of evaluating one program."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard, TypeIs

from ..records.difference import Difference
from ..records.reasons import RejectionReason, Symptom, ToleranceReason
from ..targets.jobs import ExecutionResult

# The parts of an error message that are specific to one program: quoted names, bracketed lists and numbers.
PROGRAM_SPECIFIC_PATTERN = re.compile(r"'[^']*'|\([^()]*\)|\{[^{}]*\}|\S*\d\S*")


@dataclass(frozen=True, kw_only=True)
class _PassTrace:
    """What the target reported about the fused run. The fields are meaningful only if passes were traced."""

    fired_passes: Sequence[str] = ()
    model_changed: bool = False
    pass_coverage: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    # `ResultPair.node_counts`, which needs no tracing.
    node_counts: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Equivalent(_PassTrace):
    """The two sides agree, except for rounding."""

    # The number of runs, if the fused side was repeated.
    run_count: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Tolerated(_PassTrace):
    """The two sides differ, and a tolerance rule explains the difference."""

    # Undefined behavior is tolerated under its rejection reason.
    reason: ToleranceReason | RejectionReason
    detail: str = ""
    difference: Difference | None = None


@dataclass(frozen=True)
class Rejected(_PassTrace):
    """The program is invalid or cannot be executed, so it says nothing about the target."""

    # A `RejectionReason`, or the reason of a validity rule.
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Recurrence:
    failure_count: int
    run_count: int
    # The models that the target optimized before each run, in the same process.
    preceding_models: tuple[bytes, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        suffix = ", each after optimizing other models in the same process" if self.preceding_models else ""
        return f"failed in {self.failure_count} of {self.run_count} runs{suffix}"


@dataclass(frozen=True)
class Failed(_PassTrace):
    """The program violates a property."""

    symptom: Symptom
    detail: str = ""
    difference: Difference | None = None
    # With --strict, the reason for which the difference would otherwise be tolerated.
    tolerance_reason: str = ""
    # The failure is that of the program with its random operators replaced by `fix_random_samples`.
    has_fixed_samples: bool = False
    # The failing run itself, with its outputs, optimized model and traceback.
    evidence: ExecutionResult | None = field(default=None, repr=False, compare=False)
    # If `symptom` is NONDETERMINISTIC: the failure of one run, and how many repetitions failed, if they were counted.
    observed: Failed | None = field(default=None, repr=False)
    recurrence: Recurrence | None = None

    @property
    def traceback(self) -> str:
        return self.evidence.traceback if self.evidence else ""

    @property
    def was_seen_once(self) -> bool:
        """Whether it depends on the run, and no repetition has failed."""
        return self.symptom == Symptom.NONDETERMINISTIC and not (self.recurrence and self.recurrence.failure_count)

    def attach_evidence(self, result: ExecutionResult) -> Failed:
        return replace(self, evidence=result)

    def to_nondeterministic(self, recurrence: Recurrence | None = None) -> Failed:
        observed = self.observed or self
        detail = "; ".join(map(str, filter(None, [recurrence, f"{observed.symptom}: {observed.detail}"])))
        return replace(self, symptom=Symptom.NONDETERMINISTIC, detail=detail, observed=observed, recurrence=recurrence)

    @property
    def normalized_message(self) -> str:
        """The symptom and the program-independent part of the error message. It is stored in `Finding.traits`."""
        if self.symptom == Symptom.REFERENCE_MISMATCH:
            return f"{self.symptom}: in {'value' if self.difference else 'shape'}"
        return f"{self.symptom}: {PROGRAM_SPECIFIC_PATTERN.sub('', self.detail) if self.symptom.is_error else ''}"

    def is_reproduced_by(self, other: Verdict) -> TypeGuard[Failed]:
        """Return whether `other` is the same kind of failure."""
        if not isinstance(other, Failed):
            return False
        if (self.symptom, self.tolerance_reason) != (other.symptom, other.tolerance_reason):
            return False
        # This one symptom covers both wrong values and wrong shapes.
        return self.symptom != Symptom.REFERENCE_MISMATCH or self.normalized_message == other.normalized_message


Verdict = Equivalent | Tolerated | Rejected | Failed


def is_acceptable(verdict: Verdict) -> TypeIs[Equivalent | Tolerated]:
    return isinstance(verdict, Equivalent | Tolerated)


def has_symptom(verdict: Verdict, symptom: Symptom) -> bool:
    return isinstance(verdict, Failed) and verdict.symptom == symptom
