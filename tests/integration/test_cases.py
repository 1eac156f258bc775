"""Recorded differences of real optimizers. The verdicts in tests/cases are model-labelled."""

import importlib.metadata
import json

import pytest
from support import CASES, OLD_PYTHON, check_model, requires_old_python, skip_unless_installed

from fusefuzz import Target

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

TEST_CASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(CASES.glob("*/case.json"))}
# The cases with the verdict "grey" that are findings, and why. The others need a non-finite value or are lossy.
GREY_FINDINGS = {
    "attention-non-binary-mask": "the graph defines a result for any mask, and the fusion changes it",
    "dropout-training-mode": "the output no longer depends on the samples",
    "onnxoptimizer-matmul-add-int": "the model ran before optimization, and has no kernel after it",
    "onnxslim-matmul-add-int": "the model ran before optimization, and has no kernel after it",
    "labelencoder-duplicate-keys": "the same encoder gives two results, so one of them is wrong",
}
BENIGN_REASONS = {
    "argmax-near-tie": "amplified-rounding",
    "doubleqdq-requantised-grid": "lossy-by-design",
    "fp16-intermediate-rounding": "amplified-rounding",
    "qlinearadd-rounding-tie": "amplified-rounding",
    "weightbiasquant-bias-rounding": "lossy-by-design",
}


def assert_recorded_verdict(name, version, target):
    case = TEST_CASES[name]
    expected = case["differs_on"].get(version)
    findings, text = check_model(CASES / name / "model.onnxtxt", [CASES / name / "inputs.npz"], target)
    if expected and (case["verdict"] == "bug" or name in GREY_FINDINGS):
        (finding,) = findings
        assert (finding.symptom, finding.shrunk) == (expected["symptom"], True)
        # Neither OpenVINO's passes nor the constant folding of the transformers optimizer can be disabled.
        if case["target"] != "openvino" and expected["culprit"] != ["FusionConstantFold"]:
            assert set() < set(finding.culprit) <= set(expected["culprit"])
    else:
        assert findings == []
        if case["verdict"] == "benign":
            assert f"tolerated: {BENIGN_REASONS[name]};" in text


@pytest.mark.parametrize("name", sorted(TEST_CASES, key=lambda name: TEST_CASES[name]["target"]))
def test_case(name):
    target_name = TEST_CASES[name]["target"]
    skip_unless_installed(target_name)
    distribution = "onnxruntime" if target_name == "ort-transformers" else target_name
    version = importlib.metadata.version(distribution)
    if version != "1.32.0" and version not in TEST_CASES[name]["differs_on"]:
        pytest.skip(f"the case is not recorded for {distribution} {version}")
    assert_recorded_verdict(name, version, Target(target_name))


@requires_old_python
@pytest.mark.parametrize(
    "name", ["biasgelu-empty", "gemm-identity-transpose", "dropqdq-resize-linear", "qlinearadd-rounding-tie"]
)
def test_case_on_old_onnxruntime(name):
    assert_recorded_verdict(name, "1.22.1", Target(python=OLD_PYTHON))
