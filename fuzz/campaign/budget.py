"""The time, program and finding limits of a campaign."""

import math
import time
from collections.abc import Callable

from .config import CampaignConfig

# Returns seconds since the epoch. Workers compare deadlines with their own `time.time()`.
Clock = Callable[[], float]

# After the time limit no program is generated, and triage continues for this long.
TRIAGE_GRACE_SECONDS = 3.0
# A worker that has not replied this long after the triage deadline is abandoned.
WORKER_REPLY_SECONDS = 1.0
# An unreduced failure may be a known one, and would fail the job. With --known or --baseline-python, generation
# therefore stops early enough for this many of the longest task: a round, a queued triage, and the failure's own.
FINAL_TASK_COUNT = 3
# If those tasks still take longer, they may continue for the length of the time limit, up to this. Ending late is
# better than failing the job for a known bug.
MAX_MATCHING_GRACE_SECONDS = 60.0
# The maximum fraction of the time limit that is reserved for those tasks.
MAX_RESERVED_FRACTION = 0.25
# The maximum fraction of the time limit for the search for programs that fire a user pass.
MAX_SEARCH_FRACTION = 0.5


class Budget:
    def __init__(self, config: CampaignConfig, clock: Clock = time.time) -> None:
        self._config, self._clock = config, clock
        self._start_time = clock()
        self._deadline = self._start_time + (config.time_limit_seconds or math.inf)
        self.search_deadline = self._start_time + MAX_SEARCH_FRACTION * (config.time_limit_seconds or math.inf)
        self.round_deadline = self._deadline + TRIAGE_GRACE_SECONDS / 2
        self.triage_deadline = self._deadline + TRIAGE_GRACE_SECONDS
        if config.has_accepted_failures:
            self.triage_deadline += min(config.time_limit_seconds or 0, MAX_MATCHING_GRACE_SECONDS)

    @property
    def elapsed_seconds(self) -> float:
        return self._clock() - self._start_time

    @property
    def is_past_time_limit(self) -> bool:
        return self._clock() >= self._deadline

    @property
    def allows_triage(self) -> bool:
        return self._clock() < self.triage_deadline

    @property
    def allows_waiting(self) -> bool:
        """Whether a running task may still reply."""
        return self._clock() <= self.triage_deadline + WORKER_REPLY_SECONDS

    def allows_generation(self, longest_task_seconds: float) -> bool:
        reserved_seconds = 0.0
        if self._config.has_accepted_failures:
            required_seconds = max(FINAL_TASK_COUNT * longest_task_seconds - TRIAGE_GRACE_SECONDS, 0)
            reserved_seconds = min(required_seconds, MAX_RESERVED_FRACTION * (self._config.time_limit_seconds or 0))
        return self._clock() < self._deadline - reserved_seconds

    def get_remaining_program_count(self, program_count: int) -> float:
        return (self._config.max_programs or math.inf) - program_count

    def is_finding_limit_reached(self, new_finding_count: int) -> bool:
        return new_finding_count >= (self._config.max_findings or math.inf)
