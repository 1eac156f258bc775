import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from support import parse_model

from fusefuzz.targets.standalone.interface_casts import restore_interface_types
from fusefuzz.targets.standalone.model_checks import describe_interface_change

BRANCHES = "then_branch = a () => (T[2] r) { r = Neg(x) }, else_branch = b () => (T[2] s) { s = Abs(x) }"


@pytest.mark.parametrize(
    "graph",
    [
        "(T[2] x) => (T[2] y, T[2] z) { y = Neg(x) z = Abs(y) }",
        "(T[2] x) => (T[2] x, T[2] y) { y = Neg(x) }",
        f"(T[2] x) => (T[2] y) <bool c = {{1}}> {{ y = If(c) <{BRANCHES}> }}",
        "(T[2] x, T[2] w) => (T[2] y) <T[2] w = {0, 0}> { y = Add(x, w) }",
        "(T[2] x) => (T[2] y, T[2] w) <T[2] w = {0, 0}> { y = Neg(x) }",
    ],
)
def test_lowered_model_gets_the_original_interface(graph):
    original, lowered = (parse_model(graph.replace("T[", f"{name}[")) for name in ("float", "float16"))
    assert not restore_interface_types(original.graph, lowered.graph, "bfloat16")
    assert restore_interface_types(original.graph, lowered.graph, "float16")
    assert describe_interface_change(original.graph, lowered.graph) == ""
    onnx.checker.check_model(lowered, full_check=True)
    expected, actual = (
        ReferenceEvaluator(model).run(None, {"x": np.float32([1, -2])}) for model in (original, lowered)
    )
    np.testing.assert_array_equal(actual, expected, strict=True)
