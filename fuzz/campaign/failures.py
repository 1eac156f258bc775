"""A failing program before and after triage."""

from dataclasses import dataclass

from ..oracle.verdict import Failed
from ..records.finding import Finding, Reproducer
from ..strategies.program_seed import ProgramSeed
from ..triage.signature import Profile, Signature


@dataclass(frozen=True)
class Failure:
    """A failing program that has not been triaged."""

    seed: ProgramSeed
    verdict: Failed
    profile: Profile
    # The number of valid programs that precede it in its round.
    program_index: int = 0


@dataclass(frozen=True)
class TriageOutcome:
    """One bug of a failing program."""

    finding: Finding
    reproducer: Reproducer
    # None if the finding is unreduced. It then matches nothing, and nothing matches it.
    signature: Signature | None = None
    # The signature that the unreduced program has, since triage may change the symptom, rewrite and operators.
    unreduced_signature: Signature | None = None
    # Whether the build of --baseline-python has this bug too, so that it is not reported.
    is_shared: bool = False
