"""Schedules the rechecks of known findings, and records which still fail."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from ..baseline import (
    RecheckStatus,
    ReproducedFinding,
    has_reproducer,
    is_finding_of_target,
    load_stored_finding,
    recheck_finding,
)
from ..reports.known_findings import KnownFinding
from ..reports.readers import read_finding
from ..targets.target import Target
from .task_queue import Task

RecheckResult = ReproducedFinding | RecheckStatus


class BaselineChecker:
    def __init__(self, entries: Sequence[KnownFinding], target: Target) -> None:
        self._target = target
        self.missing_reproducers = [entry.id for entry in entries if not has_reproducer(entry)]
        self._entries = [entry for entry in entries if has_reproducer(entry)]
        self._pending_entries = deque(self._entries)
        # By id. Results arrive in any order, and are always read in the order of the file.
        self._results: dict[str, RecheckResult] = {}
        self._taken_ids: set[str] = set()
        self.running_count = 0

    @property
    def has_pending_entries(self) -> bool:
        return bool(self._pending_entries)

    @property
    def is_finished(self) -> bool:
        return not self._pending_entries and not self.running_count

    @property
    def fixed(self) -> dict[str, str]:
        """The description of each entry that passes now, by id, unless its status already says so."""
        return {
            entry.id: entry.description
            for entry in self._entries
            if self._results.get(entry.id) is RecheckStatus.FIXED and not entry.is_fixed
        }

    @property
    def still_failing(self) -> list[str]:
        return [entry.id for entry in self._entries if isinstance(self._results.get(entry.id), ReproducedFinding)]

    @property
    def not_rechecked(self) -> list[str]:
        """The entries whose recheck was inconclusive, or has not finished."""
        inconclusive = RecheckStatus.INCONCLUSIVE
        return [entry.id for entry in self._entries if self._results.get(entry.id, inconclusive) is inconclusive]

    def create_next_task(self, deadline: float) -> Task[RecheckResult] | None:
        """Return the task for the next pending entry, or None if that entry belongs to another target."""
        entry = self._pending_entries.popleft()
        finding = read_finding(entry.directory)
        if not is_finding_of_target(finding, self._target):
            return None
        self.running_count += 1
        arguments = (self._target, load_stored_finding(entry, finding), deadline)
        return Task(recheck_finding, arguments, partial(self._record_result, entry), lambda: RecheckStatus.INCONCLUSIVE)

    def take_reproduced_findings(self) -> list[ReproducedFinding]:
        """Return the findings that were reproduced since the last call."""
        if len(self._taken_ids) == len(self._results):
            return []
        results = [self._results.get(entry.id) for entry in self._entries if entry.id not in self._taken_ids]
        self._taken_ids.update(self._results)
        # A changed symptom gets an id of its own, which the user may have accepted since.
        listed_ids = {entry.id for entry in self._entries}
        return [
            result
            for result in results
            if isinstance(result, ReproducedFinding) and result.finding.id not in listed_ids - {result.stored.entry.id}
        ]

    def _record_result(self, entry: KnownFinding, result: RecheckResult) -> None:
        self.running_count -= 1
        self._results[entry.id] = result
