"""The Python API, the example pass, and the guide that uses them."""

import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, check_model, get_usage_error, parse_program, read_findings, read_summary, run_cli
from support.faulty_passes import no_op, wrong_value

import fusefuzz
from fusefuzz import UsageError, assert_equivalent, program_strategy, run_campaign
from fusefuzz.passes.channel_shuffle import channel_shuffle

GUIDE = ROOT / "docs" / "guide"


@fusefuzz.family()
def relu_of_drawn_width(builder):
    width = builder.draw(st.integers(1, 9))
    builder.require(width != 5, "width-is-five")
    return builder.Relu(builder.input([width]))


def test_public_names_have_docstrings():
    assert all(getattr(fusefuzz, name).__doc__ for name in fusefuzz.__all__)


def test_operators_argument_checks_optimized_graph():
    program = parse_program("(float[1] x) => (float[1] y) { t = Identity(x) y = Neg(t) }", x=[1])
    assert_equivalent(program, operators=["Neg"])
    with pytest.raises(AssertionError, match=re.escape("expected the operators ['Abs'] after fusion, got ['Neg']")):
        assert_equivalent(program, operators=["Abs"])


def test_invalid_arguments_are_usage_errors():
    with pytest.raises(UsageError, match="target must be a name, a Target or a pass, not int"):
        run_campaign(1)
    with pytest.raises(UsageError, match="max_programs must be positive"):
        run_campaign(max_programs=0)
    with pytest.raises(UsageError, match="cannot be tested"):
        assert_equivalent(parse_program("(float[1] x) => (float[1] y) { y = Not(x) }", x=[1]))


@pytest.mark.slow
@settings(max_examples=60)
@given(program_strategy("channel-shuffle"))
def test_example_pass_under_hypothesis(program):
    assert_equivalent(program, channel_shuffle)


@pytest.mark.slow
def test_assertion_message_shows_symptom_and_program():
    @given(program_strategy("bounds"))
    def check_faulty_pass(program):
        assert_equivalent(program, wrong_value)

    with pytest.raises(AssertionError, match=r"(?s)wrong-value from wrong_value.*= Relu\("):
        check_faulty_pass()


@pytest.mark.slow
def test_example_pass_fuses_every_shuffle_of_shufflenet():
    path = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light" / "light_shufflenet.onnx"
    model = onnx.load(path)
    fused = channel_shuffle(model)
    onnx.checker.check_model(fused, full_check=True)
    original_operators, fused_operators = (
        [node.op_type for node in graph.node] for graph in (model.graph, fused.graph)
    )
    assert fused_operators.count("ShuffleChannel") == original_operators.count("Transpose") == 16
    assert not {info.name for info in fused.graph.input} & {tensor.name for tensor in fused.graph.initializer}
    findings, text = check_model(path, target="fusefuzz.passes.channel_shuffle:channel_shuffle")
    assert (findings, "changed nothing" in text) == ([], False)


@pytest.mark.slow
def test_unguarded_pass_fails_within_200_programs():
    target = f"{GUIDE / 'unguarded.py'}:fuse_shuffle"
    summary = run_campaign(target, families=["channel-shuffle"], seed=0, max_programs=200, jobs=1)
    assert 3 in [finding.nodes for finding in summary.findings if finding.symptom == "wrong-value"]


@pytest.mark.slow
def test_example_pass_has_no_finding():
    """benchmarks/soundness.py can run a longer campaign."""
    summary = run_campaign(
        channel_shuffle, families=["channel-shuffle"], seed=0, max_programs=500, min_fired=125, jobs=1
    )
    assert summary.findings == []


@pytest.mark.slow
def test_pass_that_never_fires_is_usage_error():
    with pytest.raises(UsageError, match="never fired"):
        run_campaign(no_op, families=["not-where"], max_programs=20, jobs=1)


@pytest.mark.slow
def test_user_family_with_hypothesis_strategy_and_rejection_reason():
    summary = run_campaign(wrong_value, families=[relu_of_drawn_width], seed=0, max_programs=64, max_findings=1, jobs=1)
    assert summary.rejected["width-is-five"] > 0
    assert summary.findings[0].nodes == 1


@pytest.mark.slow
def test_user_family_runs_from_command_line(output_directory):
    assert len((GUIDE / "my_family.py").read_text().splitlines()) <= 30
    family = f"{GUIDE / 'my_family.py'}:scaled_softmax"
    run_cli("run", "--family", family, "--seed", 0, "--max-programs", 64, "--out", output_directory)
    assert read_summary(output_directory)["families"] == {"scaled-softmax": 64}
    assert read_summary(output_directory)["rejected"]["softmax-of-one-element"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [("return 1 / 0", "line 4"), ("builder.require(False, 'never')", "Nothing was tested")],
)
def test_defective_user_family_is_usage_error(statement, expected_message):
    Path("families.py").write_text(f"import fusefuzz\n@fusefuzz.family()\ndef build(builder):\n    {statement}\n")
    assert expected_message in get_usage_error("run", "--family", "families.py:build", "--max-programs", 5)


@pytest.mark.slow
def test_guide_shows_its_files_and_its_commands_work(output_directory):
    pytest.importorskip("onnxscript")
    all_pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for file in GUIDE.glob("*.py"):
        assert file.read_text() in all_pages
    guide = (ROOT / "docs" / "test-your-pass.md").read_text()
    statuses = [
        run_cli(*command.split(), "--jobs", 1, "--out", output_directory / str(index), cwd=GUIDE).returncode
        for index, command in enumerate(re.findall(r"^fusefuzz (run .*)$", guide, re.MULTILINE))
    ]
    assert statuses == [1, 0, 1, 0]
    assert [finding["culprit"] for finding in read_findings(output_directory / "0")] == [["MatMulAddToGemm"]]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--hypothesis-seed=0"]
    result = subprocess.run([*command, GUIDE / "test_gemm_rule.py"], capture_output=True, text=True, timeout=240)
    assert result.returncode == 0
    assert "use of fork()" not in result.stdout
