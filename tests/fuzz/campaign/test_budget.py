from pathlib import Path

import pytest
from support.pools import FakeClock

from fusefuzz.campaign.budget import Budget
from fusefuzz.campaign.config import CampaignConfig


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(9.9, (True, True, True)), (10, (False, True, True)), (13, (False, False, True)), (14.1, (False, False, False))],
)
def test_generation_triage_and_waiting_end_in_order(seconds, expected):
    clock = FakeClock()
    budget = Budget(CampaignConfig(seed=0, max_time=10), clock)
    clock.seconds = seconds
    assert (budget.allows_generation(5), budget.allows_triage, budget.allows_waiting) == expected


@pytest.mark.parametrize(("longest_task_seconds", "expected_end"), [(1, 100), (5, 88), (20, 75)])
def test_known_findings_reserve_time_for_triage(longest_task_seconds, expected_end):
    clock = FakeClock()
    budget = Budget(CampaignConfig(seed=0, max_time=100, known_findings_path=Path("known.toml")), clock)
    clock.seconds = expected_end - 0.1
    assert budget.allows_generation(longest_task_seconds)
    clock.seconds = expected_end
    assert not budget.allows_generation(longest_task_seconds)


def test_count_limits():
    budget = Budget(CampaignConfig(seed=0, max_programs=10, max_findings=2))
    assert budget.get_remaining_program_count(7) == 3
    assert [budget.is_finding_limit_reached(count) for count in (1, 2)] == [False, True]


@pytest.mark.parametrize(("max_time", "expected_deadline"), [(10, 23), (600, 663)])
def test_known_findings_extend_time_for_triage(max_time, expected_deadline):
    config = CampaignConfig(seed=0, max_time=max_time, known_findings_path=Path("known.toml"))
    assert Budget(config, FakeClock()).triage_deadline == expected_deadline
