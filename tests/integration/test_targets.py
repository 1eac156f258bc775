"""Each adapter with its real package, and onnxruntime in another interpreter."""

import os
import subprocess
import sys

import pytest
from support import (
    CASES,
    OLD_PYTHON,
    evaluate_program,
    get_label,
    get_usage_error,
    parse_program,
    read_findings,
    read_summary,
    requires_old_python,
    run_cli,
    run_repro_script,
    skip_unless_installed,
)

from fusefuzz.oracle.verdict import is_acceptable

pytestmark = pytest.mark.slow

# By target, a test case on which it has a bug.
FAILING_CASES = {
    "onnxoptimizer": "onnxoptimizer-pad-zero-maxpool",
    "onnxsim": "onnxsim-conv-mul-rank-raising",
    "onnxslim": "onnxslim-cse-split-outputs",
    "onnxscript": "onnxscript-clip-clip-disjoint",
    "ort-transformers": "ort-transformers-bias-gelu-tanh",
    "openvino": "openvino-hardswish-rank",
}
# A sitecustomize module that records and blocks telemetry and socket use.
AUDIT_HOOK_SOURCE = """
import os, sys

def block_telemetry(event, arguments):
    is_disabled = os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
    is_early_import = event == "import" and arguments[0] == "onnxruntime" and not is_disabled
    is_openvino_telemetry = event == "exec" and "openvino_telemetry" in arguments[0].co_filename
    if is_early_import or is_openvino_telemetry or event in ("socket.bind", "socket.connect"):
        open(os.path.join(os.path.dirname(__file__), "violations"), "a").write(event)
        raise RuntimeError(event)

sys.addaudithook(block_telemetry)
"""


def check_failing_case(name, output_directory, *options):
    files = (CASES / name / "model.onnxtxt", "--inputs", CASES / name / "inputs.npz")
    return run_cli("check", *files, "--out", output_directory, *options, status=1)


@pytest.mark.parametrize("target", FAILING_CASES)
def test_every_command_supports_target(target, tmp_path, output_directory):
    skip_unless_installed(target)
    assert check_failing_case(FAILING_CASES[target], output_directory, "--target", target).stderr == ""
    (finding,) = read_findings(output_directory)
    run_cli("replay", output_directory, status=1)
    assert run_repro_script(output_directory, finding) == 1
    assert set(finding["culprit"]) <= set(run_cli("list", "passes", "--target", target, status=0).stdout.split())
    if target == "openvino":
        assert "no pass could be blamed" in (output_directory / "findings" / finding["id"] / "report.md").read_text()
    else:
        run_cli("replay", output_directory, "--disable", finding["culprit"][0], status=0)
    result = run_cli("run", "--target", target, "--family", "no-op", "--seed", 0, "--max-programs", 10, "--out", "run")
    assert (read_summary(tmp_path / "run")["programs"], result.stderr) == (10, "")


@pytest.mark.parametrize("target", FAILING_CASES)
def test_documented_behavior_of_target_is_acceptable(target):
    skip_unless_installed(target)
    programs = {
        "unused input": parse_program("(float[1] x, float[1] u) => (float[1] y) { y = Neg(x) }", x=[1], u=[2]),
        "overridden initializer": parse_program(
            "(float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }", x=[1], w=[3]
        ),
        "int64": parse_program("(int64[1] x) => (int64[1] y) { y = Add(x, x) }", x=[2**40]),
        "double": parse_program("(double[1] x) => (double[1] y) { y = Add(x, x) }", x=[1 + 1e-12]),
    }
    assert [name for name, program in programs.items() if not is_acceptable(evaluate_program(program, target))] == []


def test_rewriter_may_trust_shape_inference_where_kernel_differs():
    skip_unless_installed("onnxoptimizer")
    # onnx.reference gives a third result for the Resize of `u`, so it agrees with neither side.
    graph = """(float[30] x, float[8] u) => (int64[1] y, float[5] v) <float[1] s = {0.7}>
        { t = Resize(x, "", s)  y = Shape(t)  v = Resize(u, "", s) }"""
    program = parse_program(graph, x=range(30), u=[0, -1, 4, -9, 16, -25, 36, -49])
    program.has_value_info = True
    assert get_label(evaluate_program(program, "onnxoptimizer")) == "declared-shape-is-untrue"


def test_openvino_softplus_error_is_relative_to_operand():
    skip_unless_installed("openvino")
    program = parse_program("(float[64] x) => (float[64] y) { y = Softplus(x) }", x=range(-64, 0))
    assert is_acceptable(evaluate_program(program, "openvino"))


def test_missing_target_names_install_command(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnxslim'] = None\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert 'pip install "fusefuzz[onnxslim]"' in get_usage_error("run", "--target", "onnxslim", env=environment)


@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
def test_no_telemetry_and_no_socket(target, tmp_path):
    skip_unless_installed(target)
    (tmp_path / "sitecustomize.py").write_text(AUDIT_HOOK_SOURCE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    del environment["ORT_DISABLE_TELEMETRY"]
    options = ("--family", "not-where", "--seed", 0, "--max-programs", 3)
    run_cli("run", "--target", target, *options, env=environment, status=0)
    assert not (tmp_path / "violations").exists()
    # The hook blocks this import before onnxruntime loads, which shows that it is active.
    subprocess.run([sys.executable, "-c", "import onnxruntime"], env=environment, capture_output=True)
    assert (tmp_path / "violations").exists()


@requires_old_python
def test_old_onnxruntime(tmp_path, output_directory):
    run_cli("run", "--python", OLD_PYTHON, "--seed", 0, "--max-programs", 64, "--max-findings", 1, "--out", "run")
    summary = read_summary(tmp_path / "run")
    assert (summary["target_version"], len(summary["passes"]) > 12) == ("1.22.1", True)
    assert sum(summary["rejected"].values()) < 0.25 * 64
    check_failing_case("gemm-identity-transpose", output_directory, "--python", OLD_PYTHON)
    assert run_repro_script(output_directory, read_findings(output_directory)[0], OLD_PYTHON) == 1
    interpreters = ("--python", OLD_PYTHON, "--python", sys.executable)
    header, row = run_cli("replay", output_directory, *interpreters, status=1).stdout.splitlines()
    assert header.split() == ["finding", "1.22.1", "1.32.0", "trend"]
    assert row.split()[1:] == ["still", "fails", "fixed", "fixed"]
