import pytest
from support import parse_model

from fusefuzz.targets.standalone.model_checks import (
    describe_checker_error,
    describe_interface_change,
    describe_output_shape_change,
)

GRAPH = (
    "(float[N, 2] x, float[2] z, float[2] w) => (float[N, 2] u, float[N, 2] v) <float[2] w = {1, 2}>"
    " { u = Add(x, w) v = Neg(x) }"
)


def parse_edited(old="", new=""):
    assert old in GRAPH
    return parse_model(GRAPH.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("float[2] z", "float[2] other", "names of the inputs"),
        ("float[N, 2] x, float[2] z", "float[2] z, float[N, 2] x", "order of the inputs"),
        ("float[2] z, ", "", "number of the inputs"),
        ("float[2] z", "float[2] z, float extra", "number of the inputs"),
        ("<float[2] w = {1, 2}>", "", "lost their default values"),
        ("float[2] z", "double[2] z", "type of the input 'z'"),
        ("float[2] z", "seq(float[2]) z", "type of the input 'z'"),
        ("float[N, 2] x", "float[1, 2] x", "shape of the input 'x'"),
        ("u, float[N, 2] v)", "v, float[N, 2] u)", "order of the outputs"),
        (", float[N, 2] v)", ")", "number of the outputs"),
        ("float[N, 2] v", "float16[N, 2] v", "type of the output 'v'"),
    ],
)
def test_interface_change_is_described(old, new, expected_text):
    assert expected_text in describe_interface_change(parse_edited().graph, parse_edited(old, new).graph)


@pytest.mark.parametrize(("old", "new"), [(", float[2] w)", ")"), ("N", "batch"), ("float[2] z", "float[M] z")])
def test_change_that_no_caller_notices_is_allowed(old, new):
    assert not describe_interface_change(parse_edited().graph, parse_edited(old, new).graph)


def test_unused_input_may_be_removed_on_request():
    original, optimized = parse_edited().graph, parse_edited("float[2] z, ", "").graph
    assert not describe_interface_change(original, optimized, may_remove_unused_inputs=True)


@pytest.mark.parametrize(("dimensions", "is_change"), [("3, 2", False), ("M, K", False), ("4, 2", True), ("6", True)])
def test_declared_output_shape_must_stay_true(dimensions, is_change):
    optimized = parse_edited("float[N, 2] v", f"float[{dimensions}] v")
    assert bool(describe_output_shape_change(parse_edited().graph, optimized.graph, {"1": (3, 2)})) == is_change


def test_checker_error_counts_only_if_the_original_passes_that_check():
    valid, misdeclared, unsorted = (
        model.SerializeToString()
        for model in (parse_edited(), parse_edited("[N, 2] v", "[N, 3] v"), parse_edited("Add(x, w)", "Add(v, w)"))
    )
    assert "topologically sorted" in describe_checker_error(valid, unsorted)
    assert "topologically sorted" in describe_checker_error(misdeclared, unsorted)
    assert "InferenceError" in describe_checker_error(valid, misdeclared)
    assert not describe_checker_error(misdeclared, misdeclared)
    assert not describe_checker_error(unsorted, unsorted)
