import pytest
from support import compile_graph, create_evaluator

from fusefuzz.oracle.value_ranges import ValueRanges, compute_tensor_values
from fusefuzz.programs.errors import RejectionError


def test_ranges_cover_only_executed_branch():
    graph = """(float[2] x, bool c) => (float[2] y) { y = If(c) <
        then_branch = a () => (float[2] negated) { negated = Neg(x) },
        else_branch = b () => (float[2] squared) { squared = Mul(x, x) }> }"""
    ranges = ValueRanges(create_evaluator().runner, compile_graph(graph, x=[1, 3], c=True)).ranges
    assert (ranges["x"], ranges["negated"], "squared" in ranges) == ((1, 3), (-3, -1), False)


def test_only_tensors_can_be_fetched():
    graph = "(float[1] x) => (int64 y) { t = Neg(x) s = SequenceConstruct(t) y = SequenceLength(s) }"
    runner, compiled = create_evaluator().runner, compile_graph(graph, x=[2])
    assert compute_tensor_values(runner, compiled, ["t"])["t"].tolist() == [-2]
    with pytest.raises(RejectionError, match="not-a-tensor"):
        compute_tensor_values(runner, compiled, ["s"])
