"""The exit status under --fail-on, signals, closed pipes and replay of received findings."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import onnx
import pytest
from support import CASES, COMMAND, FAULTY, parse_model, posix_only, read_findings, read_summary, run_cli, wait_until

pytestmark = pytest.mark.slow

CLEAN_CAMPAIGN = ("run", "--family", "bounds", "--target", f"{FAULTY}:append_identity", "--max-programs", "20")


def write_pass_and_model(body):
    """Return the arguments of a check whose pass executes the statements `body`."""
    Path("passes.py").write_text(f"{FAULTY.read_text()}\nopen('imported', 'w').close()\ndef fuse(model):\n    {body}\n")
    onnx.save(parse_model("(float[8] x) => (float[8] y) { y = Relu(x) }"), "model.onnx")
    return "check", "model.onnx", "--target", "passes.py:fuse"


def test_fail_on_in_check_and_merge():
    check = write_pass_and_model("raise KeyError")
    assert "Below --fail-on high" in run_cli(*check, "--fail-on", "high", "--out", "first", status=0).stdout
    (finding,) = read_findings(Path("first"))
    assert (finding["severity"], finding["issue"]) == ("medium", "fuse-load-error")
    assert read_summary(Path("first"))["issues"][0]["findings"] == [finding["id"]]
    run_cli("merge", "first", "--fail-on", "high", status=0)
    run_cli("merge", "first", status=1)


@posix_only
def test_replay_imports_pass_only_if_command_names_it():
    stdout = run_cli(*write_pass_and_model("return wrong_value(model)"), "--out", "out", status=1).stdout
    Path("imported").unlink()
    assert "--target" in run_cli("replay", "out", status=2).stdout
    assert not Path("imported").exists()
    (printed_command,) = (line for line in stdout.splitlines() if "fusefuzz replay" in line)
    run_cli(*shlex.split(printed_command)[2:], status=1)
    assert Path("imported").exists()


def test_replay_honours_strict_and_writes_no_file_that_finding_names():
    case = CASES / "argmax-near-tie"
    run_cli("check", case / "model.onnxtxt", "--inputs", case / "inputs.npz", "--strict", "--out", "out", status=1)
    (finding,) = read_findings(Path("out"))
    path = Path("out", "findings", finding["id"], "finding.json")
    path.write_text(json.dumps(finding | {"excuse": ""}))
    run_cli("replay", "out", status=0)
    run_cli("replay", "out", "--strict", status=1)
    path.write_text(json.dumps(finding | {"session_config": {"session.optimized_model_filepath": "written.onnx"}}))
    run_cli("replay", "out", status=2)
    assert not Path("written.onnx").exists()


@posix_only
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_check_exits_with_number_of_signal(signal_number):
    check = write_pass_and_model("open('started', 'w').close(); __import__('time').sleep(60)")
    process = subprocess.Popen([*COMMAND, *check], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    wait_until(Path("started").exists)
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + signal_number


@pytest.mark.parametrize(
    ("arguments", "expected_status"), [(CLEAN_CAMPAIGN, 0), (("--help",), 0), (("replay", "absent"), 2)]
)
def test_closed_pipe_does_not_change_exit_status(arguments, expected_status):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:
        assert subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=pipe).returncode == expected_status
