from dataclasses import replace
from pathlib import Path

import pytest
from support.pools import FakeClock, InProcessPool

from fusefuzz import Target, UsageError
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import get_target_info, stream_campaign
from fusefuzz.campaign.family_loader import FamilySpec
from fusefuzz.campaign.rounds import RoundResult, run_round
from fusefuzz.campaign.triage_task import create_unreduced_outcomes, run_triage
from fusefuzz.records.events import FindingReported, Finished, Started
from fusefuzz.records.summary import Counts

# DivMulFusion has several bugs that this family triggers.
FAILING_CONFIG = CampaignConfig(seed=0, family_specs=(FamilySpec("div-mul"),), max_programs=60)


class TriageStubPool(InProcessPool):
    def __init__(self, triage):
        self._triage = triage

    def run_task(self, function, *arguments):
        return self._triage() if function is run_triage else function(*arguments)


@pytest.mark.parametrize(
    ("known_findings_path", "round_seconds", "expected_end"),
    [(None, 5, 100), (Path("known.toml"), 1, 100), (Path("known.toml"), 5, 90), (Path("known.toml"), 20, 80)],
)
def test_generation_stops_early_with_known_findings(known_findings_path, round_seconds, expected_end):
    clock = FakeClock()

    class SlowRoundPool(InProcessPool):
        prefetch_count = 0

        def run_task(self, function, config, *arguments):
            clock.seconds += round_seconds
            return RoundResult(get_target_info(config.target).version, Counts(programs=1))

    Path("known.toml").touch()
    config = CampaignConfig(seed=0, max_time=100, known_findings_path=known_findings_path)
    *_, last_event = stream_campaign(config, pool=SlowRoundPool(), clock=clock)
    assert last_event.summary.seconds == expected_end


def test_events_carry_snapshots_of_summary():
    events = list(stream_campaign(FAILING_CONFIG, pool=InProcessPool()))
    first, last = events[0], events[-1]
    assert (type(first), first.summary.programs, first.summary.findings) == (Started, 0, [])
    assert (type(last), last.summary.programs, last.summary.complete) == (Finished, 60, True)
    reported_ids = [event.finding.id for event in events if isinstance(event, FindingReported)]
    assert reported_ids == [finding.id for finding in last.summary.findings] != []


def test_failure_that_does_not_recur_is_counted_as_tolerated():
    *_, last_event = stream_campaign(FAILING_CONFIG, pool=TriageStubPool(list))
    assert last_event.summary.findings == []
    assert last_event.summary.tolerated["did-not-recur"] > 0


def test_failure_survives_the_repetition_of_the_last_round():
    class NoRecurrencePool(InProcessPool):
        def run_task(self, function, *arguments):
            if function is run_triage:
                triaged_seeds.add(arguments[2].seed)
                return create_unreduced_outcomes(*arguments[:3])
            result = function(*arguments)
            if function is run_round and arguments[1] in round_indices:
                hidden_failures.extend(result.failures)
                result.failures.clear()
            round_indices.append(arguments[1] if function is run_round else None)
            return result

    round_indices, hidden_failures, triaged_seeds = [], [], set()
    list(stream_campaign(replace(FAILING_CONFIG, max_programs=100), pool=NoRecurrencePool()))
    assert hidden_failures
    assert {failure.seed for failure in hidden_failures} <= triaged_seeds


def test_failure_is_reported_unreduced_if_triage_raises():
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        *_, last_event = stream_campaign(FAILING_CONFIG, pool=TriageStubPool(lambda: 1 / 0))
    assert {finding.shrunk for finding in last_event.summary.findings} == {False}


def test_pass_cannot_be_both_targeted_and_disabled():
    config = CampaignConfig(seed=0, target=Target(disable=["Pad_Fusion"]), target_passes=("Pad_Fusion",))
    with pytest.raises(UsageError, match="both --pass and --disable"):
        next(stream_campaign(config, pool=InProcessPool()))
