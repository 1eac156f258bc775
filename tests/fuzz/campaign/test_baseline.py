import json
import math
import shutil
from dataclasses import replace

import pytest
from support import ROOT

from fusefuzz import Target
from fusefuzz.campaign.baseline import BaselineChecker
from fusefuzz.reports.known_findings import KnownFinding
from fusefuzz.targets.cpu_features import get_instruction_sets

FINDING_ID = "DivMulFusion-wrong-shape-53e66e78"
THIS_PROCESSOR = {"processor": " ".join(get_instruction_sets())}
# With the culprit disabled, the reproducer passes.
PASSING_TARGET = Target(disable=["DivMulFusion"])
PASSING = {"disable": ["DivMulFusion"]}


def copy_entry(directory, stored_fields, finding_id=FINDING_ID):
    source = ROOT / "tests/golden/format1/known-findings.reproducers" / finding_id
    path = shutil.copytree(source, directory / finding_id) / "finding.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | stored_fields))
    return KnownFinding(finding_id, "", path.parent)


def recheck_entries(entries, target):
    checker = BaselineChecker(entries, target)
    while checker.has_pending_entries:
        if task := checker.create_next_task(math.inf):
            assert not checker.is_finished
            task.on_result(task.function(*task.arguments))
    assert checker.is_finished
    return checker


@pytest.mark.parametrize(
    ("target", "stored_fields", "expected_status"),
    [
        (Target(), {}, "still_failing"),
        (PASSING_TARGET, {}, "not_rechecked"),
        (Target(level="extended"), {}, "still_failing"),
        (Target("onnxoptimizer"), {}, "not_rechecked"),
        (PASSING_TARGET, PASSING | {"environment": THIS_PROCESSOR}, "fixed"),
        (PASSING_TARGET, PASSING | {"environment": {"processor": "other"}}, "not_rechecked"),
        (PASSING_TARGET, PASSING | {"environment": {"processor": "other"}, "target_version": "1.0"}, "fixed"),
    ],
)
def test_recheck_status(target, stored_fields, expected_status, tmp_path):
    checker = recheck_entries([copy_entry(tmp_path, stored_fields)], target)
    assert list(getattr(checker, expected_status)) == [FINDING_ID]
    assert len(checker.take_reproduced_findings()) == len(checker.still_failing)


def test_loose_tolerance_does_not_make_entry_fixed():
    (directory,) = (ROOT / "baselines/onnxruntime/known-findings.reproducers").glob("DivMulFusion-wrong-value-*")
    checker = recheck_entries([KnownFinding(directory.name, "", directory)], Target(atol=1e9))
    assert (checker.still_failing, checker.fixed) == ([directory.name], {})


def test_pending_entry_is_counted_as_not_rechecked(tmp_path):
    assert BaselineChecker([copy_entry(tmp_path, {})], Target()).not_rechecked == [FINDING_ID]


def test_entry_without_reproducer_is_reported(tmp_path):
    checker = recheck_entries([KnownFinding(FINDING_ID, "", tmp_path / "missing")], Target())
    assert (checker.missing_reproducers, checker.take_reproduced_findings()) == ([FINDING_ID], [])


def test_entry_with_fixed_status_is_new_if_it_fails(tmp_path):
    entry = replace(copy_entry(tmp_path, PASSING | {"environment": THIS_PROCESSOR}), status="fixed")
    (reproduced,) = recheck_entries([entry], Target()).take_reproduced_findings()
    assert (reproduced.finding.id, reproduced.finding.known) == (FINDING_ID, False)
    passing = recheck_entries([entry], PASSING_TARGET)
    assert (passing.fixed, passing.not_rechecked, passing.take_reproduced_findings()) == ({}, [], [])


@pytest.mark.parametrize(("format_version", "is_known"), [(1, True), (2, False)])
def test_format_1_symptom_is_migrated(format_version, is_known, tmp_path):
    """Format 1 called a deleted output a wrong shape. In a later format, the same change is another bug."""
    stored_fields = {"symptom": "wrong-shape", "target_version": "1.0", "format": format_version}
    entry = copy_entry(tmp_path, stored_fields, "DivMulFusion-load-error-9691632e")
    (reproduced,) = recheck_entries([entry], Target()).take_reproduced_findings()
    assert (reproduced.finding.symptom, reproduced.finding.known) == ("load-error", is_known)
