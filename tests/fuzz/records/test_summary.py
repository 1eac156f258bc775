from collections import Counter

import pytest

from fusefuzz import Finding, Summary
from fusefuzz.records.issue import Severity
from fusefuzz.records.reasons import Symptom
from fusefuzz.records.summary import Counts

NEW, KNOWN = Finding("new", Symptom.CRASH, []), Finding("known", Symptom.CRASH, [], known=True)


@pytest.mark.parametrize(
    ("summary", "expected_status"),
    [(Summary(findings=[KNOWN]), 0), (Summary(findings=[KNOWN, NEW]), 1), (Summary(findings=[NEW], problem="none"), 2)],
)
def test_exit_status(summary, expected_status):
    assert summary.exit_status == expected_status


@pytest.mark.parametrize(("fail_on", "expected_status"), [("high", 0), ("medium", 1), ("low", 1)])
def test_fail_on_is_lowest_severity_that_fails(fail_on, expected_status):
    assert Summary(findings=[NEW], fail_on=Severity(fail_on)).exit_status == expected_status


def test_return_of_fixed_entry_fails_at_any_severity():
    summary = Summary(findings=[NEW], still_failing=[NEW.id], fail_on=Severity.HIGH)
    assert (summary.exit_status, summary.notes) == (1, ['Failing again, despite status = "fixed": new.'])


def test_headline():
    summary = Summary(programs=1200, seconds=3.2, findings=[NEW, KNOWN], fixed={"old": ""})
    assert summary.headline == "1 new finding, 1 known, 1 fixed in 1,200 programs, 3 s (interrupted)"


def test_adding_counts_leaves_original_unchanged():
    summary = Summary(programs=1, passes=Counter(A=1), seed=7)
    total = summary.add_counts(Counts(programs=2, passes=Counter(A=1, B=1)))
    assert total == Summary(programs=3, passes=Counter(A=2, B=1), seed=7)
    assert summary == Summary(programs=1, passes=Counter(A=1), seed=7)
