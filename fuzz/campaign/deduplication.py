"""Attributes failures to findings in generation order, so that the result does not depend on the timing of tasks.

A failure is a hit of the first signature that experiments confirm, among those registered before it is resolved.
Signatures are only appended, so a failure that is matched early gets the same result as one that is matched late.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from ..baseline import ReproducedFinding
from ..records.finding import Finding, Reproducer
from ..records.issue import Severity, get_severity
from ..triage.failure_key import FailureKey, get_failure_key
from ..triage.finding_factory import apply_signature
from ..triage.signature import Profile, Signature
from .failures import Failure, TriageOutcome


@dataclass(eq=False)
class Candidate:
    """A signature of a finding. That of a known finding is computed when the first failure needs it."""

    finding_id: str
    signature: Signature | None = None
    # Set until the signature has been computed.
    reproduced: ReproducedFinding | None = None
    is_requested: bool = False
    # Whether it describes an unreduced program.
    is_unreduced: bool = False

    def set_signature(self, signature: Signature | None) -> None:
        self.signature, self.reproduced = signature, None


@dataclass(eq=False)
class PendingFailure:
    failure: Failure
    match: Candidate | None = None
    # The number of candidates with its key that it is known not to match.
    compared_count: int = 0
    is_matching: bool = False
    is_triage_started: bool = False
    # None until triage has finished, and empty if the failure did not recur.
    outcomes: list[TriageOutcome] | None = None

    def set_outcomes(self, outcomes: list[TriageOutcome]) -> None:
        self.outcomes = outcomes


@dataclass(frozen=True)
class MatchRequest:
    pending: PendingFailure
    candidates: list[Candidate]
    # The value of `pending.compared_count` if none of `candidates` matches.
    end_index: int

    def set_result(self, candidate_index: int | None) -> None:
        self.pending.is_matching, self.pending.compared_count = False, self.end_index
        self.pending.match = None if candidate_index is None else self.candidates[candidate_index]


@dataclass
class Work:
    """The tasks that could start now, each kind in generation order."""

    signatures: dict[Candidate, None] = field(default_factory=dict)
    matches: list[MatchRequest] = field(default_factory=list)
    triage: PendingFailure | None = None


class Deduplicator:
    def __init__(self, fail_on: Severity = Severity.LOW) -> None:
        self._fail_on = fail_on
        # In generation order.
        self.pending: deque[PendingFailure] = deque()
        # The new findings whose severity is at least `fail_on`.
        self.new_finding_count = 0
        self.unreproduced_count = self.shared_count = 0
        self._candidates: dict[FailureKey, list[Candidate]] = {}
        # By id. A finding is registered first, and is reported on its first hit.
        self._registered: dict[str, Finding] = {}
        self._unreported_reproducers: dict[str, Reproducer] = {}
        self._reported: dict[str, Finding] = {}
        self._hit_counts: Counter[str] = Counter()
        self._unreduced_ids: dict[str, str] = {}

    @property
    def unmatched_count(self) -> int:
        return sum(pending.match is None for pending in self.pending)

    def get_reported_findings(self) -> list[Finding]:
        """Return the findings that have a hit, in order of their first hit, with current hit counts."""
        return [replace(finding, hits=self._hit_counts[finding.id]) for finding in self._reported.values()]

    def register_known_finding(self, reproduced: ReproducedFinding) -> Iterator[tuple[Finding, Reproducer]]:
        """Yield the finding if it is a regression, which is reported without waiting for a generated program."""
        finding = reproduced.finding
        self._register_finding(finding, reproduced.reproducer)
        self._get_candidates(get_failure_key(reproduced.failure)).append(Candidate(finding.id, reproduced=reproduced))
        if not finding.known:
            yield from self.count_hit(finding)

    def find_work(self) -> Work:
        """A failure's triage waits while an earlier one of its family and key is unresolved, which may match it."""
        work, unresolved_groups = Work(), set()
        for pending in self.pending:
            if pending.match or pending.is_matching:
                continue
            if missing := self._list_missing_signatures(pending):
                work.signatures |= dict.fromkeys(candidate for candidate in missing if not candidate.is_requested)
            elif request := self._create_match_request(pending):
                work.matches.append(request)
            elif (group := (pending.failure.seed.family, pending.failure.profile.key)) not in unresolved_groups:
                unresolved_groups.add(group)
                if not pending.is_triage_started:
                    work.triage = work.triage or pending
        return work

    def resolve_failures(
        self, elapsed_seconds: float, *, is_final: bool = False
    ) -> Iterator[tuple[Finding, Reproducer]]:
        """Resolve the leading failures, up to one that awaits a task. Yield each finding on its first hit.

        With `is_final`, no more tasks run, so a failure that has outcomes is resolved with the signatures at hand.
        """
        while self.pending and self._is_resolvable(self.pending[0], is_final):
            pending = self.pending.popleft()
            if pending.match:
                finding_ids = [self._get_finding_id(pending.match)]
            else:
                outcomes = [outcome for outcome in pending.outcomes or () if not outcome.is_shared]
                finding_ids = [self._attribute_outcome(outcome) for outcome in outcomes]
            if not finding_ids and pending.outcomes:
                self.shared_count += 1
            elif not finding_ids:
                self.unreproduced_count += 1
            seed, seconds = pending.failure.seed, round(elapsed_seconds, 2)
            for finding_id in dict.fromkeys(finding_ids):
                finding = self._registered[finding_id]
                yield from self.count_hit(replace(finding, seed=str(seed), family=seed.family, seconds=seconds))

    def _is_resolvable(self, pending: PendingFailure, is_final: bool) -> bool:
        if pending.match or pending.outcomes is None:
            return pending.match is not None
        return is_final or not (
            pending.is_matching or self._list_missing_signatures(pending) or self._create_match_request(pending)
        )

    def _get_candidates(self, key: FailureKey) -> list[Candidate]:
        return self._candidates.setdefault(key, [])

    def _list_missing_signatures(self, pending: PendingFailure) -> list[Candidate]:
        profiles: list[Profile] = [outcome.signature.profile for outcome in pending.outcomes or () if outcome.signature]
        if not pending.compared_count:
            profiles.append(pending.failure.profile)
        return [
            candidate
            for profile in profiles
            for candidate in self._get_candidates(profile.key)
            if candidate.reproduced and candidate.reproduced.required_operators <= profile.operators
        ]

    def _create_match_request(self, pending: PendingFailure) -> MatchRequest | None:
        """Return the request for the candidates that fit and have not been tried, or None if there are none."""
        profile = pending.failure.profile
        candidates = self._get_candidates(profile.key)
        untried = candidates[pending.compared_count :]
        if fitting := [candidate for candidate in untried if candidate.signature and candidate.signature.fits(profile)]:
            return MatchRequest(pending, fitting, len(candidates))
        pending.compared_count = len(candidates)
        return None

    def _get_finding_id(self, candidate: Candidate) -> str:
        finding = self._registered[candidate.finding_id]
        if candidate.signature and not candidate.is_unreduced and finding.id not in self._reported:
            self._registered[finding.id] = apply_signature(finding, candidate.signature)
        return finding.id

    def _attribute_outcome(self, outcome: TriageOutcome) -> str:
        signature = outcome.signature
        if not signature:
            # Unreduced failures that look alike are listed once. They never count as a known finding.
            if outcome.finding.id not in self._unreduced_ids:
                self._unreduced_ids[outcome.finding.id] = self._register_finding(outcome.finding, outcome.reproducer)
            return self._unreduced_ids[outcome.finding.id]
        candidates = self._get_candidates(signature.profile.key)
        for candidate in candidates:
            if candidate.signature and not candidate.is_unreduced and candidate.signature.covers(signature):
                break
        else:
            candidate = Candidate(self._register_finding(outcome.finding, outcome.reproducer), signature)
            candidates.append(candidate)
        if unreduced := outcome.unreduced_signature:
            candidates = self._get_candidates(unreduced.profile.key)
            if all(other.signature != unreduced for other in candidates):
                candidates.append(Candidate(candidate.finding_id, unreduced, is_unreduced=True))
        return self._get_finding_id(candidate)

    def _register_finding(self, finding: Finding, reproducer: Reproducer) -> str:
        """Return the finding's id, with a number appended if another finding has that id."""
        numbered_ids = (f"{finding.id}-{number}" if number > 1 else finding.id for number in count(1))
        finding_id = next(text for text in numbered_ids if text not in self._registered)
        self._registered[finding_id] = replace(finding, id=finding_id)
        self._unreported_reproducers[finding_id] = reproducer
        return finding_id

    def count_hit(self, finding: Finding) -> Iterator[tuple[Finding, Reproducer]]:
        self._hit_counts[finding.id] += 1
        if finding.id not in self._reported:
            self._reported[finding.id] = finding
            if not finding.known and get_severity(finding).rank <= self._fail_on.rank:
                self.new_finding_count += 1
            yield finding, self._unreported_reproducers.pop(finding.id)
