import pytest
from support.graph_edits import evaluate_rewrite


@pytest.mark.parametrize(
    ("element_type", "body"),
    [
        ("float", "c = Min(x, one)  y = Acos(c)"),
        ("float", "c = Min(x, one)  d = Sub(one, c)  y = Sqrt(d)"),
        ("float", "c = Min(x, one)  d = Sub(one, c)  y = Pow(d, half)"),
        ("float16", "c = Relu(x)  y = Sqrt(c)"),
        ("float16", "c = Relu(x)  y = Log(c)"),
    ],
)
def test_dropped_guard_at_the_edge_of_a_domain_is_caught(element_type, body):
    graph = f"({element_type}[3] x) => ({element_type}[3] y) <float one = {{1}}, float half = {{0.5}}> {{ {body} }}"
    assert evaluate_rewrite(graph, ["c = Identity(x)"], {"x": [-0.5, 0.5, 2]}) == "wrong-value"
