"""Findings on models with random operators replay, and their scripts tell a faulty pass from a corrected one."""

from pathlib import Path

import pytest
from support import read_findings, run_cli, run_repro_script

pytestmark = pytest.mark.slow

MODEL = """<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] y)
    { a = RandomNormalLike(x)  b = RandomNormalLike(x)  n = Sub(a, b)  t = Add(x, n)  y = Relu(t) }"""
FAULTS = {
    "behind": ("wrong-value", 'if node.op_type == "Relu" and len(model.graph.node) > 1: node.op_type = "Abs"'),
    "merged": (
        "randomness-lost",
        'if node.op_type == "Sub": node.input[1] = node.input[0] if is_random else node.input[1]',
    ),
    "scaled": (
        "wrong-value",
        'if node.op_type == "RandomNormalLike": node.attribute.append(helper.make_attribute("scale", 1.005))',
    ),
}
PASS = """from onnx import helper
def optimize(model):
    is_random = any(node.op_type == "RandomNormalLike" for node in model.graph.node)
    for node in model.graph.node:
        {}
    return model
"""


@pytest.mark.parametrize(("symptom", "statement"), FAULTS.values(), ids=FAULTS)
def test_finding_replays(symptom, statement, tmp_path):
    Path("model.onnxtxt").write_text(MODEL)
    Path("random_pass.py").write_text(PASS.format(statement))
    output_directory, target = tmp_path / "output", ("--target", "random_pass.py:optimize")
    run_cli("check", "model.onnxtxt", *target, "--samples", 1, "--out", output_directory, status=1)
    (finding,) = read_findings(output_directory)
    assert finding["symptom"] == symptom
    run_cli("replay", output_directory / "findings" / finding["id"], *target, status=1)
    assert run_repro_script(output_directory, finding) == 1
    Path("random_pass.py").write_text(PASS.format("pass"))
    assert run_repro_script(output_directory, finding) == 0
