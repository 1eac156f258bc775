import pytest
from support import create_evaluator, generate_programs

from fusefuzz.oracle.evaluator import EvaluationRequest

PROGRAM_COUNT = 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "name", "pass_name"),
    [
        ("onnxslim", "conv-transpose-fold", "FusionConvTransposeAdd"),
        ("onnxslim", "reduce-unsqueeze", "FusionReduce"),
        ("onnxslim", "slice-chain", "EliminationSlice"),
        ("onnxscript", "slice-halves", "SlicesSplit"),
        ("onnxsim", "reshaped-elementwise", "eliminate_reshape_around_elementwise"),
        ("onnxsim", "parallel-projections", "fuse_qkv"),
        ("onnxsim", "split-indices", "fuse_split_gather_concat"),
        ("ort-transformers", "rotary-positions", "enable_rotary_embeddings"),
    ],
)
def test_family_fires_pass_of_another_optimizer(target, name, pass_name):
    evaluator = create_evaluator(target)
    verdicts = (
        evaluator.evaluate_programs([EvaluationRequest(generated.compiled, traced_passes=(pass_name,))])[0]
        for generated in filter(None, generate_programs(name, PROGRAM_COUNT, mutate=False))
    )
    assert any(pass_name in verdict.fired_passes for verdict in verdicts)
