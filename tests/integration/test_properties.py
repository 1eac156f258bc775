"""Each property gives a blamed and reduced finding, which `replay` and repro.py reproduce until the pass is fixed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ROOT, parse_model, parse_program, read_findings, run_cli

from fusefuzz import Target, assert_equivalent
from fusefuzz.programs.convert import from_model

pytestmark = pytest.mark.slow

UNRELIABLE = ROOT / "tests" / "support" / "unreliable_passes.py"
GRAPH = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { a = Exp(x) b = Mul(a, w) y = Sqrt(b) }"
TARGET = ("--target", "passes.py:fuse")


def write_pass(name, directory=Path()):
    (directory / "passes.py").write_text(f"{UNRELIABLE.read_text()}\nfuse = {name}\n")


def check_pass(name, *options, status=1, graph=GRAPH):
    write_pass(name)
    onnx.save(parse_model(graph), "model.onnx")
    np.save("x.npy", np.float32([1, 2]))
    run_cli("check", "model.onnx", "--inputs", "x.npy", *TARGET, "--out", "out", *options, status=status)
    return read_findings(Path("out"))


def run_script(finding, *arguments, root=Path(), **options):
    script = (root / "out" / "findings" / finding["id"] / "repro.py").resolve()
    result = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, **options)
    return result.returncode, result.stdout.strip()


def replay_finding(finding, status):
    return " ".join(run_cli("replay", f"out/findings/{finding['id']}", *TARGET, status=status).stdout.split())


@pytest.mark.parametrize(
    ("pass_name", "expected_symptom"), [("rename_input", "wrong-interface"), ("prepend_consumer", "invalid-model")]
)
def test_unusable_result_is_a_finding(pass_name, expected_symptom):
    (finding,) = check_pass(pass_name)
    assert (finding["symptom"], finding["culprit"], finding["nodes"]) == (expected_symptom, ["fuse"], 1)
    assert run_script(finding) == (1, "still fails")
    write_pass("sound")
    assert run_script(finding) == (0, "fixed")
    with pytest.raises(AssertionError, match=expected_symptom):
        assert_equivalent(parse_program(GRAPH, x=[1, 2]), f"{UNRELIABLE}:{pass_name}")


@pytest.mark.parametrize(
    ("pass_name", "observed_symptom"),
    [("wrong_on_every_seventh_call", "wrong-value"), ("renames_on_every_third_call", "wrong-interface")],
)
def test_intermittent_failure_is_a_finding(pass_name, observed_symptom):
    (finding,) = check_pass(pass_name)
    assert (finding["symptom"], finding["culprit"]) == ("nondeterministic", ["fuse"])
    assert re.match(rf"failed in [1-9]\d* of \d+ runs; {observed_symptom}", finding["detail"])
    status, output = run_script(finding)
    assert (status, re.sub(r"[1-9]\d*", "N", output)) == (1, "still fails: failed in N of N runs")


def test_failure_that_never_recurs_is_saved_with_its_evidence():
    (finding,) = check_pass("wrong_once")
    assert finding["detail"].startswith("failed in 0 of")
    directory = Path("out/findings", finding["id"])
    assert (np.load(directory / "observed-outputs.npz")["y"] < 0).all()
    assert onnx.load(directory / "observed-optimized.onnx").graph.node[-1].op_type == "Neg"
    assert finding["seen_once"]
    assert replay_finding(finding, status=2).startswith("not reproduced: ")
    status, output = run_script(finding)
    assert (status, output.startswith("not reproduced: failed in 0 of")) == (2, True)


def test_timeout_option_is_recorded_and_replayed():
    # Each step of a reduction waits for the pass, so the model is already minimal.
    (finding,) = check_pass("always_slow", "--timeout", "0.2s", graph="(float[2] x) => (float[2] y) { y = Exp(x) }")
    assert (finding["symptom"], finding["timeout"]) == ("hang", 0.2)
    assert run_script(finding) == (1, "still hangs")
    replay_finding(finding, status=1)
    write_pass("slow_on_first_call")
    assert run_script(finding) == (0, "fixed")
    replay_finding(finding, status=0)


def test_exception_keeps_its_cause_and_traceback():
    (finding,) = check_pass("raise_chained_error")
    first_line, second_line = finding["detail"].splitlines()
    assert first_line == "RuntimeError: the pass failed"
    assert second_line.startswith("Caused by UnicodeDecodeError")
    assert 'b"\\xff".decode()' in finding["traceback"]


def test_script_tests_the_pass_of_its_own_checkout(tmp_path, monkeypatch):
    original, copy = tmp_path / "original", tmp_path / "copy"
    original.mkdir()
    monkeypatch.chdir(original)
    (finding,) = check_pass("negate_output")
    assert str(tmp_path) not in Path("out/findings", finding["id"], "repro.py").read_text()
    shutil.copytree(original, copy)
    write_pass("sound", copy)
    assert run_script(finding, root=copy) == (0, "fixed")
    assert run_script(finding, f"{copy}/passes.py:fuse") == (0, "fixed")
    assert run_script(finding, cwd=tmp_path) == (1, "still fails")
    for name in ("passes.py", f"out/findings/{finding['id']}/inputs.npz"):
        Path(name).unlink()
        assert run_script(finding) == (2, "cannot run the test")


def test_saved_model_that_does_not_load_is_a_finding():
    path = ROOT / "tests" / "verdicts" / "saved-model-does-not-load.onnxtxt"
    run_cli("check", path, "--samples", "1", "--out", "out", status=1)
    (finding,) = read_findings(Path("out"))
    assert (finding["symptom"], run_script(finding)) == ("reload-error", (1, "still fails"))
    program = from_model(onnx.parser.parse_model(path.read_text()), {"x": np.float32([1]), "c": np.array(True)})
    with pytest.raises(AssertionError, match="reload-error"):
        assert_equivalent(program, Target())
