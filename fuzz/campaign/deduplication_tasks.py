"""Turns the work that the deduplicator needs into worker tasks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..baseline import compute_stored_signature
from ..targets.target import TargetInfo
from .config import CampaignConfig
from .deduplication import MatchRequest, Work
from .task_queue import Task
from .triage_task import create_unreduced_outcomes, match_failures, run_triage

# Matching one failure costs little more than sending a task to a worker.
MAX_MATCH_BATCH_SIZE = 8


def start_next_task(work: Work, config: CampaignConfig, target_info: TargetInfo, deadline: float) -> Task[Any] | None:
    """Mark the most urgent part of `work` as started, and return its task. Triage is last: a match avoids it."""
    if candidate := next(iter(work.signatures), None):
        candidate.is_requested = True
        arguments = (config.target, candidate.reproduced, deadline)
        return Task(compute_stored_signature, arguments, candidate.set_signature, lambda: None)
    if work.matches:
        return _start_matching(work.matches[:MAX_MATCH_BATCH_SIZE], config, deadline)
    if pending := work.triage:
        pending.is_triage_started = True
        fallback = partial(create_unreduced_outcomes, config, target_info, pending.failure)
        return Task(run_triage, (config, target_info, pending.failure, deadline), pending.set_outcomes, fallback)
    return None


def _start_matching(
    requests: Sequence[MatchRequest], config: CampaignConfig, deadline: float
) -> Task[list[int | None]]:
    def set_results(candidate_indices: list[int | None]) -> None:
        for request, candidate_index in zip(requests, candidate_indices):
            request.set_result(candidate_index)

    batch = []
    for request in requests:
        request.pending.is_matching = True
        batch.append((request.pending.failure, [candidate.signature for candidate in request.candidates]))
    return Task(match_failures, (config, batch, deadline), set_results, lambda: [None for _ in requests])
