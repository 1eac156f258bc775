"""`fusefuzz check --known` and `--fail-on`."""

import shutil
from pathlib import Path

import onnx
import pytest
from support import FAULTY, check_model, parse_model, read_findings
from support.in_process import get_usage_error, invoke_cli

from fusefuzz.check import sample_checker
from fusefuzz.check.model_loader import MAX_SMALL_MODEL_NODES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

SIGNATURE = "(float[2,4] x, int32[4] i) => (float[2,4] y, int32[4] j) <float low = {-5}, int32 one = {1}>"
# onnxruntime's FuseReluClip breaks the first, and its DivMulFusion the second.
CLIP_BUG = "m = ReduceMin<keepdims=0>(x) high = Relu(m) y = Clip(x, low, high)"
DIVISION_BUG = "k = Add(i, i) r = Div(one, k) n = Mul(k, k) j = Mul(r, n)"
KNOWN_PATH = Path("known.toml")


def save_graph(*bodies):
    onnx.save(parse_model(f"{SIGNATURE} {{ {' '.join(bodies)} }}"), "model.onnx")
    return Path("model.onnx")


@pytest.fixture
def accept_clip_bug(output_directory):
    invoke_cli("check", save_graph(CLIP_BUG, "j = Neg(i)"), "--samples", 1, "--out", output_directory, status=1)
    invoke_cli("accept", output_directory, "--known", KNOWN_PATH, status=0)


def test_known_bug_passes_and_hides_no_other(accept_clip_bug):
    stdout = invoke_cli(
        "check", save_graph(CLIP_BUG, "j = Abs(i)"), "--samples", 2, "--known", KNOWN_PATH, status=0
    ).stdout
    assert "a known bug, FuseReluClip" in stdout
    findings, _ = check_model(save_graph(CLIP_BUG, DIVISION_BUG), known_findings_path=KNOWN_PATH, sample_count=1)
    assert [finding.culprit for finding in findings if not finding.known] == [["DivMulFusion"]]


def test_entry_that_is_fixed_or_has_no_reproducer_matches_nothing(accept_clip_bug):
    arguments, text = ("check", "model.onnx", "--samples", 1, "--known", KNOWN_PATH), KNOWN_PATH.read_text()
    KNOWN_PATH.write_text(text.replace("[[finding]]", '[[finding]]\nstatus = "fixed"'))
    invoke_cli(*arguments, status=1)
    KNOWN_PATH.write_text(text)
    shutil.rmtree("known.reproducers")
    assert "no reproducer" in invoke_cli(*arguments, status=1).stdout


def test_one_accept_covers_every_sample(output_directory):
    # One fault shows for a batch of 1 and the other for a long axis, in a model that is not small.
    chain = "".join(f"x{index + 1} = Neg(x{index}) " for index in range(MAX_SMALL_MODEL_NODES))
    body = f"{chain} y = Squeeze(x{MAX_SMALL_MODEL_NODES}, one) z = Slice(t, one, end, one)"
    signature = "(float[batch,1,4] x0, float[2,L] t) => (float[batch,4] y, float[2,?] z)"
    onnx.save(parse_model(f"{signature} <int64[1] one = {{1}}, int64[1] end = {{9999}}> {{ {body} }}"), "model.onnx")
    arguments = ("check", "model.onnx", "--target", f"{FAULTY.with_name('shape_passes.py')}:break_short_and_long_axes")
    invoke_cli(*arguments, "--out", output_directory, status=1)
    assert {finding["operators"][-1] for finding in read_findings(output_directory)} == {"Slice", "Squeeze"}
    invoke_cli("accept", output_directory, "--known", KNOWN_PATH, status=0)
    invoke_cli(*arguments, "--known", KNOWN_PATH, status=0)


def test_search_ends_after_its_time_limit(monkeypatch):
    monkeypatch.setattr(sample_checker, "SEARCH_SECONDS", 0)
    findings, text = check_model(save_graph(CLIP_BUG, DIVISION_BUG))
    assert (len(findings), "there may be others" in text, "sample 2" in text) == (1, True, False)


def test_missing_known_findings_file_is_usage_error():
    assert "absent.toml" in get_usage_error("check", save_graph(CLIP_BUG, "j = Neg(i)"), "--known", "absent.toml")


def test_fail_on_sets_lowest_failing_severity():
    Path("passes.py").write_text("def raise_error(model):\n    raise ValueError('unsupported')\n")
    arguments = ("check", save_graph("y = Relu(x) j = Neg(i)"), "--target", "passes.py:raise_error", "--samples", 1)
    invoke_cli(*arguments, "--fail-on", "medium", status=1)
    assert "a bug" in invoke_cli(*arguments, "--fail-on", "high", status=0).stdout
