"""The samples that `fusefuzz check` generates."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import CASES, ROOT, check_model, parse_model
from support.in_process import get_usage_error, invoke_cli

from fusefuzz.check import sample_checker
from fusefuzz.check.config import CheckConfig
from fusefuzz.check.model_loader import MAX_SMALL_MODEL_NODES
from fusefuzz.check.runner import stream_check
from fusefuzz.oracle.verdict import Rejected
from fusefuzz.programs.errors import UsageError
from fusefuzz.records.reasons import RejectionReason
from fusefuzz.targets.executor import DeadlineExceededError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

SHAPE_PASSES = ROOT / "tests" / "support" / "shape_passes.py"
RELU = "(float[N,L] x) => (float[N,L] y) { y = Relu(x) }"
SQUEEZE = "<int64[1] axes = {1}> { t = Squeeze(x, axes) y = Relu(t) }"
BRANCHES = "then_branch=a () => (float[2] p) { p = Abs(x) }, else_branch=b () => (float[2] q) { q = Abs(x) }"
SIZE_DEPENDENT_CASES = {
    "batch-of-one": ("drop_squeeze_axes", f"(float[batch,1,4] x) => (float[batch,4] y) {SQUEEZE}"),
    "length-of-one": ("drop_squeeze_axes", f"(float[2,1,?] x) => (float[2,?] y) {SQUEEZE}"),
    "long-axis": (
        "limit_slice_end",
        "(float[2,L] x) => (float[2,?] y) <int64[1] one = {1}, int64[1] end = {9999}> { y = Slice(x, one, end, one) }",
    ),
    "left-padding": ("assume_right_padding", "(int64[1,8] mask) => (int64[1,1] y) { y = ReduceMax<axes=[1]>(mask) }"),
    "both-branches": ("negate_then_branch", f"(float[2] x, bool c) => (float[2] y) {{ y = If<{BRANCHES}>(c) }}"),
}
CACHE_BODY = "=> (float[?,?] y) { present = Concat<axis=1>(cache, key) y = Mul(present, mask) }"
CONSTRAINED_GRAPHS = {
    "expression": f'(float[B,S] key, float[B,P] cache, float[B,"P + S"] mask) {CACHE_BODY}',
    "named-total": f"(float[B,S] key, float[B,past] cache, float[B,total] mask) {CACHE_BODY}",
    "undeclared-sum": f"(float[B,S] key, float[B,P] cache, float[B,T] mask) {CACHE_BODY}",
    "misdeclared-sum": f'(float[B,S] key, float[B,past] cache, float[B,"past + 1"] mask) {CACHE_BODY}',
    "undeclared-equality": "(float[a,b] x, float[c,d] z) => (float[?,?] y) { y = Add(x, z) }",
    "square": "(float[a,b] x) => (float[?,?] y) { y = MatMul(x, x) }",
    "divisible": "(float[1,L] x) => (float[?,16] y) <int64[2] s = {-1, 16}> { y = Reshape(x, s) }",
    "minimum-length": "(float[B,L] x) => (float[B] y) <int64 i = {4000}> { y = Gather<axis=1>(x, i) }",
}


def save_graph(graph):
    onnx.save(parse_model(graph), "model.onnx")
    return Path("model.onnx")


def check_as_json(*arguments, status=0):
    return json.loads(invoke_cli("check", *arguments, "--json", status=status).stdout)


@pytest.mark.parametrize("is_large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("case", SIZE_DEPENDENT_CASES)
def test_generated_samples_expose_fault(monkeypatch, case, is_large):
    monkeypatch.setattr(sample_checker, "SEARCH_SECONDS", 0)
    pass_name, graph = SIZE_DEPENDENT_CASES[case]
    model = parse_model(graph)
    for index in range(MAX_SMALL_MODEL_NODES if is_large else 0):
        model.graph.node.append(onnx.helper.make_node("Identity", [model.graph.output[0].name], [f"y{index}"]))
        model.graph.output[0].name = f"y{index}"
    onnx.save(model, "model.onnx")
    findings, text = check_model(Path("model.onnx"), target=f"{SHAPE_PASSES}:{pass_name}")
    assert findings
    assert "sample 1: equivalent" in text


def test_large_values_expose_dropped_threshold():
    graph = "(float[16] x) => (float[16] y) <float low = {0}, float high = {6}> { y = Clip(x, low, high) }"
    assert check_model(save_graph(graph), target=f"{SHAPE_PASSES}:replace_relu6_by_relu")[0]


@pytest.mark.parametrize("case", CONSTRAINED_GRAPHS)
def test_sizes_satisfy_model(case):
    findings, text = check_model(save_graph(CONSTRAINED_GRAPHS[case]))
    assert not findings
    assert text.count("equivalent") > 3


def test_error_lists_sizes_that_were_tried():
    path = save_graph("(float[N] x) => (float[7,11] y) <int64[2] s = {7, 11}> { y = Reshape(x, s) }")
    assert "Tried: N=2; N=1; N=48" in get_usage_error("check", path)
    assert "sample 1: equivalent" in invoke_cli("check", path, "--dim", "N=77", status=0).stdout


def test_sample_count_and_dimension_range():
    document = check_as_json(save_graph(RELU), "--samples", 30, "--dim", "L=3:2000", "--dim", "N=4", "--seed", 5)
    shapes = [sample["shapes"]["x"] for sample in document["samples"]]
    assert (len(shapes), document["exit_status"]) == (30, 0)
    assert {batch for batch, _ in shapes} == {4}
    assert (min(shapes), max(shapes)) == ([4, 3], [4, 2000])


def test_seed_and_range_determine_values():
    def get_difference(*options):
        arguments = (path, "--target", f"{SHAPE_PASSES}:replace_relu6_by_relu", "--samples", 1, "--range", "x=7:9")
        return check_as_json(*arguments, *options, status=1)["samples"][0]["largest_difference"]

    path = save_graph("(float[2] x) => (float[2] y) <float low = {0}, float high = {6}> { y = Clip(x, low, high) }")
    assert 1 <= get_difference() == get_difference("--seed", 0) != get_difference("--seed", 1) <= 3


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--dim", "N=5:2"], "lower bound is greater"),
        (["--dim", "N=-1"], "non-negative integer"),
        (["--range", "x=0:nan"], "finite number"),
        (["--range", "x"], "not of the form"),
        (["--samples", "2", "--inputs", "x.npy"], "cannot be combined with --inputs"),
    ],
)
def test_invalid_option_names_cause(options, expected_message):
    assert expected_message in get_usage_error("check", save_graph(RELU), *options)


def test_tolerated_difference_saves_no_user_data(output_directory):
    case = CASES / "argmax-near-tie"
    document = check_as_json(case / "model.onnxtxt", "--inputs", case / "inputs.npz", "--out", output_directory)
    assert document["samples"][0]["outcome"] == "tolerated"
    saved_names = {path.name for path in output_directory.rglob("*") if path.is_file()}
    assert saved_names == {"summary.json", "summary.md", "report.html", "junit.xml"}


def run_with_classification(monkeypatch, classify_results):
    """Return the summary of a check whose two sides differ."""
    monkeypatch.setattr(sample_checker.Evaluator, "classify_results", classify_results)
    case = CASES / "argmax-near-tie"
    config = CheckConfig(model_path=case / "model.onnxtxt", input_paths=[case / "inputs.npz"])
    return list(stream_check(config, print, print))[-1].summary


@pytest.mark.parametrize("reason", sorted(set(RejectionReason) - {RejectionReason.UNSUPPORTED}))
def test_rejected_difference_is_never_status_0(monkeypatch, reason):
    summary = run_with_classification(monkeypatch, lambda *arguments: Rejected(reason))
    assert (summary.exit_status, summary.tolerated) == (2, {})


def test_deadline_during_explanation_is_never_status_0(monkeypatch):
    def exceed_deadline(*arguments):
        raise DeadlineExceededError

    assert "nothing explains" in run_with_classification(monkeypatch, exceed_deadline).problem


def test_max_time_ends_generation():
    # The server starts here, outside the limit.
    check_model(save_graph(RELU), sample_count=1)
    assert "--max-time ended the check after" in check_model(save_graph(RELU), sample_count=10**9, max_seconds=1)[1]
    with pytest.raises(UsageError, match="before one sample"):
        check_model(save_graph(RELU), max_seconds=1e-9)


def test_samples_of_undeclared_shape_are_typed_separately():
    np.save("a.npy", np.ones(2, np.float32))
    np.save("b.npy", -np.ones((3, 4)))
    path = save_graph("(float[] x) => (float[] y) <float low = {-2}, float high = {6}> { y = Clip(x, low, high) }")
    findings, text = check_model(path, [Path("a.npy"), Path("b.npy")], f"{SHAPE_PASSES}:replace_relu6_by_relu")
    assert findings[0].operators == ["Clip"]
    assert "a.npy: equivalent" in text


def test_growth_by_constant_folding_is_noted():
    graph = "(int64 i) => (float y) <int64[1] count = {300000}, float[1] one = {1}>"
    assert (
        "times as large: 1.1 MB" in check_model(save_graph(f"{graph} {{ w = Tile(one, count) y = Gather(w, i) }}"))[1]
    )
