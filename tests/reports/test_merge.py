import json
import shutil
from pathlib import Path

import pytest

from fusefuzz import UsageError
from fusefuzz.records.issue import Severity
from fusefuzz.reports.merge import stream_merge


def write_campaign(name, tokens, finding_fields=None, **summary_fields):
    directory = Path(name, "findings", "a")
    directory.mkdir(parents=True)
    finding = {"format": 1, "id": "a", "symptom": "crash", "culprit": []} | (finding_fields or {})
    (directory / "finding.json").write_text(json.dumps(finding))
    summary = {"format": 1, "programs": 10, "campaigns": tokens, "complete": True} | summary_fields
    Path(name, "summary.json").write_text(json.dumps(summary))
    return Path(name)


def merge_campaigns(*directories, fail_on=Severity.LOW):
    *_, last_event = stream_merge(directories, fail_on)
    return last_event.summary


def test_hits_are_added_and_smaller_reproducer_is_kept():
    first = write_campaign("first", ["1"], {"hits": 2, "nodes": 5, "known": True}, fixed={"a": "", "b": ""})
    second = write_campaign("second", ["2"], {"hits": 3, "nodes": 4}, complete=False)
    summary = merge_campaigns(first, second)
    (finding,) = summary.findings
    assert (finding.hits, finding.nodes, finding.known) == (5, 4, False)
    assert (summary.programs, summary.complete, list(summary.fixed)) == (20, False, ["b"])


def test_finding_that_was_accepted_between_two_campaigns_is_no_regression():
    before, after = (
        write_campaign("before", ["1"]),
        write_campaign("after", ["2"], {"known": True}, still_failing=["a"]),
    )
    summary = merge_campaigns(before, after, fail_on=Severity.HIGH)
    assert (summary.exit_status, summary.notes) == (0, [])
    regressed = write_campaign("regressed", ["3"], still_failing=["a"])
    assert merge_campaigns(before, regressed, fail_on=Severity.HIGH).exit_status == 1


def test_interrupted_campaign_never_merges_to_exit_status_0():
    complete, killed = (
        write_campaign("complete", ["1"], {"known": True}),
        write_campaign("killed", ["2"], complete=False),
    )
    assert merge_campaigns(complete, killed).exit_status == 1
    assert merge_campaigns(complete, killed, fail_on=Severity.HIGH).exit_status == 2
    shutil.rmtree(killed / "findings")
    summary = merge_campaigns(complete, killed)
    assert (summary.exit_status, "interrupted in killed" in summary.problem) == (2, True)


def test_complete_rerun_replaces_interrupted_campaign():
    killed = write_campaign("killed", ["1"], {"known": True}, complete=False)
    assert merge_campaigns(killed, write_campaign("rerun", ["1"], {"known": True})).exit_status == 0


def test_campaign_that_is_part_of_merged_input_counts_once():
    summary = merge_campaigns(write_campaign("part", ["1"]), write_campaign("merged", ["1", "2"], programs=25))
    assert (summary.programs, summary.findings[0].hits, summary.campaigns) == (25, 1, ["1", "2"])


@pytest.mark.parametrize(
    ("tokens", "fields", "expected_message"),
    [(["2", "3"], {}, "shares only some"), (["3"], {"target_version": "2"}, "different targets or versions")],
)
def test_incompatible_campaigns_are_refused(tokens, fields, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        merge_campaigns(write_campaign("first", ["1", "2"]), write_campaign("second", tokens, **fields))


def test_campaigns_of_different_providers_do_not_merge():
    first, second = (write_campaign(name, [name], provider="Gpu", nodes={"Gpu": 2}) for name in ("first", "second"))
    summary = merge_campaigns(first, second)
    assert (summary.provider, summary.nodes) == ("Gpu", {"Gpu": 4})
    with pytest.raises(UsageError, match="different providers"):
        merge_campaigns(first, write_campaign("third", ["3"]))
