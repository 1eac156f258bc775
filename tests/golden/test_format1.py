"""The files in format1/ were written by commit 2ada7fe. They are never regenerated, and must open in every release."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import read_findings, read_summary, run_cli

from fusefuzz.reports.known_findings import read_known_findings
from fusefuzz.reports.readers import read_campaign, read_finding

FIXTURES = Path(__file__).with_name("format1")
CAMPAIGNS = ["campaign", "check", "user-pass"]


def assert_contains(actual, stored):
    """Later formats may add keys, and must keep every stored value."""
    assert {key: actual[key] for key in stored if key != "format"} == {
        key: value for key, value in stored.items() if key != "format"
    }


@pytest.mark.parametrize("path", sorted(FIXTURES.rglob("finding.json")), ids=lambda path: path.parent.name)
def test_finding_round_trips(path):
    assert_contains(json.loads(json.dumps(read_finding(path.parent).to_json())), json.loads(path.read_bytes()))


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_summary_round_trips(name):
    summary, _ = read_campaign(FIXTURES / name)
    assert_contains(json.loads(json.dumps(summary.to_json())), read_summary(FIXTURES / name))


def test_known_findings_file_opens():
    entries = read_known_findings(FIXTURES / "known-findings.toml")
    assert [entry.id for entry in entries] == sorted(read_summary(FIXTURES / "campaign")["findings"])


@pytest.mark.slow
def test_stored_findings_replay():
    result = run_cli(
        "replay", FIXTURES / "campaign", FIXTURES / "check", FIXTURES / "known-findings.reproducers", status=1
    )
    expected_count = 2 * len(read_findings(FIXTURES / "campaign")) + len(read_findings(FIXTURES / "check"))
    assert result.stdout.count("still fails") == expected_count


@pytest.mark.slow
def test_stored_campaigns_merge(output_directory):
    run_cli("merge", FIXTURES / "campaign", FIXTURES / "check", "--out", output_directory, status=1)
    summaries = [read_summary(FIXTURES / name) for name in ("campaign", "check")]
    assert set(read_summary(output_directory)["findings"]) == {
        finding_id for summary in summaries for finding_id in summary["findings"]
    }
    assert read_summary(output_directory)["programs"] == sum(summary["programs"] for summary in summaries)


@pytest.mark.slow
def test_stored_known_findings_are_rechecked(output_directory, tmp_path):
    fixtures = shutil.copytree(FIXTURES, tmp_path / "fixtures")
    run_cli(
        "run",
        "--family",
        "gelu",
        "--seed",
        0,
        "--max-programs",
        5,
        "--known",
        fixtures / "known-findings.toml",
        "--out",
        output_directory,
    )
    assert sorted(read_summary(output_directory)["still_failing"]) == sorted(
        read_summary(FIXTURES / "campaign")["findings"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", sorted(FIXTURES.glob("campaign/findings/*/repro.py")), ids=lambda path: path.parent.name
)
def test_stored_script_still_fails(script):
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout.split()[:2]) == (1, ["still", "fails"])
