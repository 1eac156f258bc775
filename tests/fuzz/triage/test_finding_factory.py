import pytest
from support import FAULTY, compile_graph

from fusefuzz import Target
from fusefuzz.oracle.verdict import Failed
from fusefuzz.records.reasons import Symptom
from fusefuzz.targets.target import TargetInfo
from fusefuzz.triage.diagnostics import Diagnostics
from fusefuzz.triage.finding_factory import create_finding
from fusefuzz.triage.pipeline import TriageResult


@pytest.mark.parametrize(
    ("passes", "symptom", "expected_culprit"),
    [
        (["fuse"], Symptom.HANG, ["fuse"]),
        (["fuse"], Symptom.REFERENCE_MISMATCH, []),
        (["first", "second"], Symptom.HANG, []),
    ],
)
def test_only_pass_is_blamed_without_bisection(passes, symptom, expected_culprit):
    result = TriageResult(compile_graph("(float[1] x) => (float[1] y) { y = Relu(x) }", x=[1]), Failed(symptom))
    target_info = TargetInfo("1", "1", 17, passes, "", "", "")
    finding = create_finding(Target(f"{FAULTY}:fuse"), target_info, result, Diagnostics())
    assert finding.culprit == expected_culprit
