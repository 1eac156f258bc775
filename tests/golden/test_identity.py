"""Names that are stored in findings, summaries and known-findings files."""

import pytest
from support import run_cli, skip_unless_installed

from fusefuzz.records.reasons import RejectionReason, Symptom, ToleranceReason
from fusefuzz.targets.registry import TARGET_SPECS


def test_target_names():
    assert list(TARGET_SPECS) == [
        "onnxruntime",
        "onnxoptimizer",
        "onnxsim",
        "onnxslim",
        "onnxscript",
        "ort-transformers",
        "openvino",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["onnxruntime", "onnxoptimizer", "onnxsim", "onnxslim", "onnxscript", "ort-transformers"]
)
def test_pass_names(target, assert_golden):
    skip_unless_installed(target)
    names = run_cli("list", "passes", "--target", target, status=0).stdout.split()
    # onnxruntime registers this pass only on processors that have a blocked layout.
    assert_golden(f"passes_{target}", {"passes": [name for name in names if name != "NchwcTransformer"]})


@pytest.mark.parametrize(
    ("enumeration", "stored_values"),
    [
        (Symptom, "wrong-value wrong-shape load-error run-error crash hang reference-mismatch"),
        (
            ToleranceReason,
            "amplified-rounding sign-of-zero non-finite overflow saturation lossy-by-design "
            "runtime-fault narrowed-type",
        ),
        (
            RejectionReason,
            "unsupported fails-unfused crashes-unfused hangs-unfused unfused-disagrees-with-itself "
            "declared-shape-is-untrue fails-when-rounding-changes scale-zero-or-not-finite quantizes-nan "
            "cast-out-of-range integer-overflow not-a-tensor fault-in-fusefuzz",
        ),
    ],
)
def test_stored_reason_strings_remain(enumeration, stored_values):
    assert set(stored_values.split()) <= set(enumeration)
