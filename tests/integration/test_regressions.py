"""--baseline-python, replay with several interpreters, and entries with status = "fixed"."""

import sys
from pathlib import Path

import pytest
from support import ACTIVATION_FAMILY, FAULTY, get_usage_error, posix_only, read_findings, read_summary, run_cli

from fusefuzz import UsageError, run_campaign

pytestmark = [pytest.mark.slow, posix_only]

TARGET = ("--target", "passes.py:fuse")
CAMPAIGN = ("run", "--family", ACTIVATION_FAMILY, "--seed", 1, "--max-programs", 14, *TARGET)


def write_builds(baseline_expression, expression):
    """Write a pass that returns `expression`, and return an interpreter in which it returns `baseline_expression`."""
    body = f"return ({baseline_expression}) if __import__('os').environ.get('IS_BASELINE') else ({expression})"
    Path("passes.py").write_text(f"{FAULTY.read_text()}\ndef fuse(model):\n    {body}\n")
    python = Path("baseline-python").resolve()
    python.write_text(f'#!/bin/sh\nIS_BASELINE=1 exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return python


def test_same_build_has_no_regression():
    options = ("--family", "div-mul", "--seed", 0, "--max-programs", 100, "--baseline-python", sys.executable)
    assert "the baseline 1.32.0 fails too" in run_cli("run", *options, "--out", "out", status=0).stdout
    assert read_summary(Path("out"))["shared_failures"] > 0


def test_only_new_bug_is_reported_for_any_number_of_workers():
    python = write_builds("wrong_value(model)", "wrong_tanh(wrong_value(model))")
    for worker_count in "12":
        run_cli(*CAMPAIGN, "--baseline-python", python, "--jobs", worker_count, "--out", worker_count, status=1)
    findings = read_findings(Path("1"))
    assert {(*finding["operators"], finding["baseline"]) for finding in findings} == {("Tanh", "the baseline passes")}
    first, second = (read_summary(Path(name)) for name in "12")
    assert all(first[key] == second[key] for key in ("findings", "shared_failures", "families"))
    stdout = run_cli("replay", "1", *TARGET, "--python", python, "--python", sys.executable, status=1).stdout
    assert stdout.splitlines()[1].split()[1:] == ["fixed", "still", "fails", "regression"]


def test_regression_is_not_reduced_to_bug_of_both_builds():
    python = write_builds("model if len(model.graph.node) > 1 else wrong_value(model)", "wrong_value(model)")
    run_cli(*CAMPAIGN, "--baseline-python", python, "--max-findings", 1, "--out", "out", status=1)
    assert read_findings(Path("out"))[0]["nodes"] == 2


@pytest.mark.parametrize(
    ("baseline_expression", "expected_descriptions"),
    [
        ("exception(model)", {"the baseline has the symptom load-error"}),
        ("exception(model) if len(model.graph.node) > 1 else wrong_value(model)", set()),
    ],
)
def test_other_symptom_is_compared_again_after_reduction(baseline_expression, expected_descriptions):
    python = write_builds(baseline_expression, "wrong_value(model)")
    run_cli(*CAMPAIGN, "--baseline-python", python, "--out", "out")
    assert {finding["baseline"] for finding in read_findings(Path("out"))} == expected_descriptions
    summary = read_summary(Path("out"))
    assert (summary["shared_failures"] > 0, summary["tolerated"]) == (not expected_descriptions, {})


def test_missing_baseline_interpreter_is_usage_error():
    assert "absent-python" in get_usage_error("run", "--baseline-python", "absent-python")


def test_findings_below_fail_on_neither_fail_nor_stop_campaign():
    write_builds("model", "exception(model)")
    run_cli(*CAMPAIGN, "--fail-on", "high", "--max-findings", 1, "--out", "out", status=0)
    summary = read_summary(Path("out"))
    assert (summary["programs"], bool(summary["findings"])) == (14, True)


def test_run_campaign_takes_fail_on_and_baseline():
    python = write_builds("model", "exception(model)")
    options = {"families": ["bounds"], "seed": 1, "max_programs": 10, "jobs": 1}
    summary = run_campaign(TARGET[1], fail_on="high", baseline_python=python, **options)
    assert (summary.exit_status, summary.findings[0].baseline) == (0, "the baseline passes")
    with pytest.raises(UsageError, match="critical"):
        run_campaign(fail_on="critical")


def test_return_of_fixed_entry_fails_job():
    write_builds("model", "exception(model)")
    run_cli(*CAMPAIGN, "--max-findings", 1, "--out", "first", status=1)
    run_cli("accept", "first", "--known", "known.toml", status=0)
    with Path("known.toml").open("a") as file:
        file.write('status = "fixed"\n')
    options = ("--known", "known.toml", "--max-programs", 1, "--fail-on", "high")
    assert "Failing again" in run_cli(*CAMPAIGN, *options, status=1).stdout
    write_builds("model", "append_identity(model)")
    assert "fixed" not in run_cli(*CAMPAIGN, *options, status=0).stdout
