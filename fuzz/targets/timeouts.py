"""Selects the timeout of each job, from the caller's limits and from what was measured about the target."""

import time

from .jobs import MIN_PROVIDER_TIMEOUT_SECONDS, ExecutionLimits, FusedJob, Job, UnfusedJob
from .spec import PassTracing
from .target import Target

# After a target has hung once, reduction cannot afford the full timeout for each step. The timeout then drops to
# this multiple of the longest recent job, but not below the minimum.
SHORTENED_TIMEOUT_FACTOR = 10
MIN_SHORTENED_TIMEOUT_SECONDS = 0.25
# The duration of the longest recent job decays by this factor with each job.
DURATION_DECAY = 0.99
# After a hang, the grace period is this multiple of the longest job that finished, which includes any initialization.
GRACE_FACTOR = 2
# Of the time until the deadline. The rest is needed to confirm and reduce a hang.
MAX_GRACE_FRACTION = 1 / 3


class TimeoutPolicy:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.longest_recent_seconds = self._longest_seconds = 0.0
        self._has_hung = self._has_hung_since_restart = False

    def get_timeout_seconds(self, job: Job, limits: ExecutionLimits) -> float:
        timeout_seconds = limits.timeout_seconds
        if isinstance(job, UnfusedJob):
            timeout_seconds *= limits.unfused_timeout_fraction
        if self._target.provider:
            timeout_seconds = max(timeout_seconds, MIN_PROVIDER_TIMEOUT_SECONDS)
        if user_timeout := self._target.timeout:
            timeout_seconds = (
                user_timeout if self._is_single_run(job) else max(user_timeout, limits.timeout_seconds, timeout_seconds)
            )
        if self.is_shortened(limits) and isinstance(job, FusedJob) and self._is_single_run(job):
            shortened = max(MIN_SHORTENED_TIMEOUT_SECONDS, SHORTENED_TIMEOUT_FACTOR * self.longest_recent_seconds)
            return min(timeout_seconds, shortened)
        return timeout_seconds

    def get_grace_seconds(self, job: Job, limits: ExecutionLimits) -> float:
        """Return the time beyond the timeout that `job` may take, if a second run of it then meets the timeout.

        Any call can be the slow one, because a pass may import a library when it first matches a pattern.
        """
        if not isinstance(job, FusedJob):
            return 0.0
        affordable_seconds = 0.0 if self._has_hung else MAX_GRACE_FRACTION * (limits.deadline - time.time())
        observed_seconds = GRACE_FACTOR * self._longest_seconds
        return min(self._target.spec.initialization_seconds, max(affordable_seconds, observed_seconds))

    def is_shortened(self, limits: ExecutionLimits) -> bool:
        return self._has_hung_since_restart and limits.shorten_timeout_after_hang

    def record_duration(self, seconds: float) -> None:
        self.longest_recent_seconds = max(self.longest_recent_seconds * DURATION_DECAY, seconds)
        self._longest_seconds = max(self._longest_seconds, seconds)

    def record_hang(self) -> None:
        self._has_hung = self._has_hung_since_restart = True

    def restore_full_timeout(self) -> None:
        self._has_hung_since_restart = False

    def _is_single_run(self, job: Job) -> bool:
        """`Target.timeout` is the limit for one program on one side. Other jobs run it repeatedly or instrumented."""
        if isinstance(job, FusedJob) and job.traced_passes and self._target.spec.pass_tracing is PassTracing.RERUN:
            return False
        return isinstance(job, FusedJob | UnfusedJob) and job.run_count == 1
