import time

import pytest

from fusefuzz import Target, UsageError
from fusefuzz.targets.jobs import ExecutionLimits, FusedJob, UnfusedJob
from fusefuzz.targets.timeouts import MIN_SHORTENED_TIMEOUT_SECONDS, TimeoutPolicy

FUSED, UNFUSED = FusedJob(b"", {}), UnfusedJob(b"", {})


def test_unfused_side_of_a_user_model_has_the_whole_timeout():
    assert TimeoutPolicy(Target()).get_timeout_seconds(UNFUSED, ExecutionLimits.for_user_model(0)) == 60


def test_target_timeout_applies_to_one_run_on_each_side():
    policy, jobs = TimeoutPolicy(Target(timeout=0.5)), [UNFUSED, FUSED, FusedJob(b"", {}, run_count=100)]
    assert [policy.get_timeout_seconds(job, ExecutionLimits()) for job in jobs] == [0.5, 0.5, 5]


def test_hang_shortens_the_timeout_only_on_request():
    policy, shortening = TimeoutPolicy(Target()), ExecutionLimits(shorten_timeout_after_hang=True)
    policy.record_hang()
    assert policy.get_timeout_seconds(FUSED, ExecutionLimits()) == 5
    assert policy.get_timeout_seconds(FUSED, shortening) == MIN_SHORTENED_TIMEOUT_SECONDS
    policy.restore_full_timeout()
    assert policy.get_timeout_seconds(FUSED, shortening) == 5


def test_grace_period_after_a_hang_covers_the_observed_initialization():
    policy = TimeoutPolicy(Target("passes:fuse"))
    policy.record_duration(6)
    assert policy.get_grace_seconds(FUSED, ExecutionLimits()) == 30
    policy.record_hang()
    assert policy.get_grace_seconds(FUSED, ExecutionLimits()) == 12


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_invalid_timeout_is_usage_error(timeout):
    with pytest.raises(UsageError, match="timeout must be a positive"):
        Target(timeout=timeout)


def test_grace_period_leaves_time_before_the_deadline():
    limits = ExecutionLimits(deadline=time.time() + 30)
    assert 0 < TimeoutPolicy(Target("passes:fuse")).get_grace_seconds(FUSED, limits) <= 10
