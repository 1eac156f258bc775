import pytest
from support import parse_model

from fusefuzz.targets.standalone.implied_dimensions import declare_implied_dimensions
from fusefuzz.targets.standalone.model_checks import describe_interface_change

GRAPH = "(float[{}] x) => (float[?,?] y) <float[2,2] w = {{1, 2, 3, 4}}> {{ y = {}(x, w) }}"


@pytest.mark.parametrize(
    ("operator", "new_dimensions", "is_change"),
    [("MatMul", "N,2", False), ("MatMul", "2,K", True), ("MatMul", "N,3", True), ("Add", "N,2", True)],
    ids=["inner dimension", "free dimension", "invalid size", "broadcast dimension"],
)
def test_only_the_single_valid_size_may_be_declared(operator, new_dimensions, is_change):
    original, optimized = (parse_model(GRAPH.format(dimensions, operator)) for dimensions in ("N,K", new_dimensions))
    declare_implied_dimensions(original, optimized)
    assert bool(describe_interface_change(original.graph, optimized.graph)) == is_change
