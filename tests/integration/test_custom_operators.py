"""--custom-op-library, with a library that these tests compile."""

import shlex
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest
from support import ROOT, check_model, parse_model, parse_program, posix_only, read_findings, run_cli, run_repro_script

from fusefuzz import Target, UsageError, assert_equivalent
from fusefuzz.replay import replay_finding

pytestmark = [pytest.mark.slow, posix_only, pytest.mark.skipif(not shutil.which("cc"), reason="cc is not installed")]

GRAPH = "(float[3] x) => (float[3] y) { t = Mul(x, x) y = Neg(t) }"
PASS_SOURCE = """
import onnx

def fuse(model):
    for node in model.graph.node:
        if node.op_type == "Mul" and node.input[0] == node.input[1]:
            node.op_type, node.domain, node.input[:] = "Square", "test.fusefuzz", node.input[:1]
            model.opset_import.append(onnx.helper.make_opsetid("test.fusefuzz", 1))
"""


@pytest.fixture(autouse=True)
def write_pass(change_to_temporary_directory):
    Path("passes.py").write_text(PASS_SOURCE)


def compile_library(exponent=2):
    source = ROOT / "tests" / "support" / "square_operator.c"
    Path("square.so").unlink(missing_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", f"-DEXPONENT={exponent}", "-o", "square.so", source], check=True)
    return "square.so"


def test_pass_that_emits_a_custom_operator_needs_the_library():
    program = parse_program(GRAPH, x=[1, 2, 3])
    assert_equivalent(program, Target("passes.py:fuse", custom_op_libraries=[compile_library()]))
    with pytest.raises(AssertionError, match="load-error"):
        assert_equivalent(program, "passes.py:fuse")


def test_model_with_a_custom_operator_runs_on_both_sides():
    model = parse_model("(float[3] x) => (float[3] y) { t = test.fusefuzz.Square(x) y = Identity(t) }")
    model.opset_import.append(onnx.helper.make_opsetid("test.fusefuzz", 1))
    onnx.save(model, "model.onnx")
    findings, text = check_model(
        Path("model.onnx"), target=Target(custom_op_libraries=[compile_library()]), sample_count=1
    )
    assert (findings, "equivalent" in text) == ([], True)


def test_wrong_kernel_is_a_finding_that_replays_only_with_the_option():
    onnx.save(parse_model(GRAPH), "model.onnx")
    options = ("--target", "passes.py:fuse", "--custom-op-library", compile_library(exponent=3))
    output = run_cli("check", "model.onnx", *options, "--samples", 1, "--out", "out", status=1).stdout
    (finding,) = read_findings(Path("out"))
    assert (finding["symptom"], finding["culprit"]) == ("wrong-value", ["fuse"])
    assert shlex.join(options) in output
    assert run_repro_script(Path("out"), finding) == 1

    directory = Path("out/findings", finding["id"])
    assert "never loads a library" in replay_finding(directory, {"name": "passes.py:fuse"}).detail
    overrides = {"name": "passes.py:fuse", "custom_op_libraries": ["square.so"]}
    assert replay_finding(directory, overrides).status == "still fails"
    compile_library()
    assert run_repro_script(Path("out"), finding) == 0


@pytest.mark.parametrize("path", ["missing.so", "passes.py"])
def test_file_that_is_no_library_is_a_usage_error(path):
    with pytest.raises(UsageError, match=f"Cannot load --custom-op-library .*{path}"):
        assert_equivalent(parse_program(GRAPH, x=[1, 2, 3]), Target(custom_op_libraries=[path]))
