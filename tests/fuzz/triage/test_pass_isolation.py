import pytest
from support import ROOT, create_evaluator

from fusefuzz.programs.model_io import read_test_case
from fusefuzz.triage.pipeline import recompute_signature, triage_failure

REPRODUCERS = ROOT / "baselines/onnxruntime/known-findings.reproducers"


@pytest.mark.parametrize(
    ("finding_id", "expected_culprit"),
    [
        # Folding only makes `starts` a constant. EliminateSlice then overlooks `steps`.
        ("ConstantFolding-wrong-shape-1d0cf75b", "EliminateSlice"),
        # Removing the Cast loses an edge, so NotWhereFusion sees one consumer where there are two.
        ("NotWhereFusion-load-error-fdf6aafe", "PreShapeNodeElimination"),
    ],
)
def test_faulty_one_of_two_necessary_passes_is_blamed(finding_id, expected_culprit, tmp_path):
    evaluator, compiled = create_evaluator(), read_test_case(REPRODUCERS / finding_id, tmp_path)
    failure = evaluator.evaluate_program(compiled)
    assert triage_failure(evaluator, compiled, failure).culprit == [expected_culprit]
    stored_culprit = finding_id.split("-")[:1]
    signature = recompute_signature(evaluator, compiled, failure, stored_culprit, is_reduced=True)
    assert signature.culprit == (expected_culprit,)
