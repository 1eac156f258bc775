import pytest
from support import compile_graph, create_evaluator, parse_program

from fusefuzz.triage.rewrite import RewriteObserver, list_operators


@pytest.mark.parametrize(("last_operator", "expected"), [("ReduceMax", ["Reduce"]), ("Identity", ["Identity", "Neg"])])
def test_placeholders_are_listed_only_if_there_is_no_other_operator(last_operator, expected):
    program = parse_program(f"(float[1] x) => (float[1] y) {{ t = Neg(x) y = {last_operator}(t) }}", x=[1])
    assert list_operators(program) == expected


def test_rewrite_omits_effect_of_later_passes():
    graph = """(float[1,2] x) => (float[1,2] y) <float[2,2] w = {1,2,3,4}, float[2] b = {1,2}>
        { m = MatMul(x, w) t = Add(m, b) y = Relu(t) }"""
    observer = RewriteObserver(create_evaluator(), compile_graph(graph, x=[[1, 2]]))
    assert str(observer.get_rewrite(["MatMulAddFusion"])) == "Add MatMul -> Gemm"
    assert str(observer.get_rewrite(["GemmActivationFusion"])) == "Gemm Relu -> FusedGemm"
    assert observer.get_rewrite([]) is None
