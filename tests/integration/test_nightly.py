"""Known findings, merging, and the CI workflows that use them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from support import ACTIVATION_FAMILY, FAULTY, ROOT, get_usage_error, posix_only, read_findings, read_summary, run_cli

from fusefuzz.reports.known_findings import read_known_findings

pytestmark = pytest.mark.slow

WORKFLOWS = ROOT / ".github" / "workflows"
PROGRAM_COUNT = 14
KNOWN = ("--known", "known.toml")
# Limits the campaigns of a workflow by a count, because a short time limit can pass during startup on a loaded machine.
LAUNCHER_SOURCE = f"""#!/bin/sh
if [ "$1" = run ]; then shift; set -- run --family div-mul --max-programs 10 --jobs 1 "$@"; fi
exec "{sys.executable}" -m fusefuzz "$@"
"""


def run_user_pass(expression, directory_name, *options, seed=1, status=None):
    """Run a campaign on a pass that returns `expression`."""
    Path("passes.py").write_text(f"{FAULTY.read_text()}\ndef fuse(model):\n    return {expression}\n")
    arguments = (
        "--family",
        ACTIVATION_FAMILY,
        "--target",
        "passes.py:fuse",
        "--seed",
        seed,
        "--max-programs",
        PROGRAM_COUNT,
    )
    return run_cli("run", *arguments, "--out", directory_name, *options, status=status)


def get_new_findings(directory):
    return [finding for finding in read_findings(directory) if not finding["known"]]


def run_workflow_job(workflow_name, job_name, directory, **variables):
    """Run the shell steps of a job, except for the installation. Return their exit statuses."""
    job = yaml.safe_load((WORKFLOWS / workflow_name).read_text())["jobs"][job_name]
    launcher = directory / "fusefuzz"
    launcher.write_text(LAUNCHER_SOURCE)
    launcher.chmod(0o755)
    search_path = f"{directory}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | variables | {"PATH": search_path, "GITHUB_STEP_SUMMARY": str(directory / "step-summary")}
    scripts = [step["run"] for step in job["steps"] if "run" in step and "pip install" not in step["run"]]
    return [
        subprocess.run(["bash", "-ec", script], cwd=directory, env=environment, capture_output=True).returncode
        for script in scripts
    ]


def test_finding_is_accepted_matched_and_fixed(tmp_path):
    run_user_pass("wrong_value(model)", "first", status=1)
    run_cli("accept", "first", *KNOWN, status=0)
    finding_ids = read_summary(tmp_path / "first")["findings"]

    run_user_pass("wrong_value(model)", "again", *KNOWN, seed=2, status=0)
    assert [finding["known"] for finding in read_findings(tmp_path / "again")] == [True]
    assert ElementTree.parse("again/junit.xml").find(".//skipped") is not None
    run_cli("replay", "again", "--target", "passes.py:fuse", status=1)

    run_user_pass("wrong_tanh(wrong_value(model))", "regressed", *KNOWN, status=1)
    assert [finding["operators"] for finding in get_new_findings(tmp_path / "regressed")] == [["Tanh"]]

    assert f"fixed {finding_ids[0]}" in run_user_pass("append_identity(model)", "fixed", *KNOWN, status=0).stdout
    assert list(read_summary(tmp_path / "fixed")["fixed"]) == finding_ids


def test_merge_counts_each_campaign_once(tmp_path):
    for seed in (1, 2):
        run_user_pass("wrong_value(model)", seed, seed=seed)
    shutil.copytree("1", "copy")
    run_cli("merge", 1, 2, "copy", "--out", "both", status=1)
    run_cli("merge", 1, "both", "--out", "nested", status=1)
    hit_count = sum(read_findings(tmp_path / name)[0]["hits"] for name in "12")
    for directory in (tmp_path / "both", tmp_path / "nested"):
        assert (read_summary(directory)["programs"], read_findings(directory)[0]["hits"]) == (
            2 * PROGRAM_COUNT,
            hit_count,
        )
    run_cli("replay", "both", "--target", "passes.py:fuse", status=1)
    assert "never overwritten" in get_usage_error("merge", 1, "--out", "both")


def test_onnxruntime_baseline_still_fails(output_directory):
    baseline = ROOT / "baselines/onnxruntime/known-findings.toml"
    options = ("--family", "not-where", "--seed", 0, "--max-programs", 1, "--out", output_directory)
    run_cli("run", "--known", baseline, *options, status=0)
    summary = read_summary(output_directory)
    assert summary["missing_reproducers"] == []
    # A few bugs depend on the processor's vector width or on VNNI, and are not rechecked on other processors.
    assert len(summary["still_failing"]) >= 0.95 * len(read_known_findings(baseline))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_workflows_pass_actionlint():
    result = subprocess.run(["actionlint", *WORKFLOWS.glob("*.yml")], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_artifact_layout_does_not_depend_on_number_of_shards():
    """Without `merge-multiple`, download-artifact adds a directory for each artifact, unless only one matches."""
    jobs = yaml.safe_load((WORKFLOWS / "nightly.yml").read_text())["jobs"]
    upload, download = (
        next(step["with"] for step in jobs[job_name]["steps"] if action in step.get("uses", ""))
        for job_name, action in (("fuzz", "upload-artifact"), ("report", "download-artifact"))
    )
    assert (upload["path"], download["path"], download["merge-multiple"]) == ("campaigns", "campaigns", True)


@posix_only
def test_workflow_steps_run(tmp_path):
    shutil.copytree(ROOT / "tests/golden/format1", tmp_path / "baselines/onnxruntime")
    for shard in "12":
        assert run_workflow_job("nightly.yml", "fuzz", tmp_path, BUDGET="2m", SHARD=shard) == [0]
    statuses = run_workflow_job("nightly.yml", "report", tmp_path)
    assert statuses == [1 if get_new_findings(tmp_path / "merged") else 0, 0]
    assert len(read_summary(tmp_path / "merged")["campaigns"]) == 2
    assert (tmp_path / "step-summary").read_text() == (tmp_path / "merged" / "summary.md").read_text()
    statuses = run_workflow_job("pull-request.yml", "fuzz", tmp_path, PROGRAMS="10")
    assert statuses == [1 if get_new_findings(tmp_path / "campaign") else 0, 0]
