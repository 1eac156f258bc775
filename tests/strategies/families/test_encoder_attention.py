import pytest
from support import create_evaluator

from fusefuzz.oracle.verdict import is_acceptable


@pytest.mark.parametrize(
    ("name", "edges", "created"),
    [
        ("attention-stack", "Add>ReduceMean Cast>Sub", "Attention"),
        ("attention-stack", "Add>ReduceMean Unsqueeze>Sub", "Attention"),
        ("distilbert-attention", "Where>Softmax", "Attention"),
        ("mobileclip-attention", "MatMul>Add", "MultiHeadAttention"),
        ("mobileclip-attention", "Gemm>Neg", "MultiHeadAttention"),
        ("mobileclip-attention", "Gemm>Reshape", "MultiHeadAttention"),
    ],
)
def test_form_is_fused(name, edges, created, find_program):
    assert find_program(name, edges, created, removed="Softmax")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attention-stack", "distilbert-attention", "mobileclip-attention"])
def test_simplest_program_is_fused_correctly(name, generate_simplest_program):
    assert is_acceptable(create_evaluator().evaluate_program(generate_simplest_program(name)))
