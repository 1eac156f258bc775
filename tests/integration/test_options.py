"""Combinations of tolerance options with `check`, `replay` and `--known`, and lists of user passes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import FAULTY, parse_model, read_findings, read_summary, run_cli

pytestmark = pytest.mark.slow

WRONG_RELU = ("--target", f"{FAULTY}:wrong_value")


@pytest.mark.parametrize(("onnx_type", "dtype"), [("float", np.float32), ("int32", np.int32)])
def test_fixed_tolerance_in_check_replay_and_recheck(onnx_type, dtype, output_directory):
    # The faulty pass returns 102 instead of 100.
    graph = f"({onnx_type}[1] x) => ({onnx_type}[1] y) <{onnx_type} w = {{100}}> {{ t = Relu(x) y = Add(t, w) }}"
    onnx.save(parse_model(graph), "model.onnx")
    np.savez("inputs.npz", x=np.array([-2], dtype))
    check = ("check", "model.onnx", "--inputs", "inputs.npz", *WRONG_RELU)
    run_cli(*check, "--rtol", 0.03, status=0)
    run_cli(*check, "--atol", 1, "--out", output_directory, status=1)
    (finding,) = read_findings(output_directory)
    assert (finding["atol"], finding["rtol"]) == (1, None)
    run_cli("replay", output_directory, *WRONG_RELU, status=1)
    run_cli("replay", output_directory, *WRONG_RELU, "--atol", 2, status=0)

    run_cli("accept", output_directory, "--known", "known.toml", status=0)
    campaign = ("run", "--family", "bounds", "--seed", 0, "--max-programs", 1, "--known", "known.toml", *WRONG_RELU)
    # A recheck uses the finding's own tolerance, so a looser one does not report the bug as fixed.
    run_cli(*campaign, "--atol", 2, "--out", "looser")
    summary = read_summary(Path("looser"))
    assert (summary["still_failing"], summary["fixed"]) == ([finding["id"]], {})


def test_strict_applies_to_replay_of_seed_and_is_recorded_in_finding(output_directory):
    run_cli("run", "--strict", "--family", "qdq-pairs", "--seed", 0, "--max-programs", 30, "--out", output_directory)
    finding = next(finding for finding in read_findings(output_directory) if finding["excuse"])
    assert f"tolerated as {finding['excuse']}" in run_cli("replay", "--seed", finding["seed"], status=0).stdout
    run_cli("replay", "--seed", finding["seed"], "--strict", status=1)
    run_cli("replay", output_directory / "findings" / finding["id"], status=1)


def test_every_pass_of_list_runs_although_names_repeat(output_directory):
    # Both functions come from one factory, and so have the same `__name__`.
    Path("passes.py").write_text(f"{FAULTY.read_text()}\nPASSES = [wrong_value, wrong_tanh]\n")
    onnx.save(parse_model("(float[8] x) => (float[8] y) { y = Relu(x) }"), "model.onnx")
    run_cli("check", "model.onnx", "--target", "passes.py:PASSES", "--out", output_directory, status=1)
