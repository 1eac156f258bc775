import subprocess
import sys
from functools import partial
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from support import parse_model, parse_program
from support.faulty_passes import no_op, wrong_value

from fusefuzz import UsageError, assert_equivalent, program_strategy, to_onnx

GRAPH = "(float[8] x) => (float[8] y) { y = Relu(x) }"
INPUT = range(-4, 4)
FIRING_TESTS = """
from hypothesis import given, settings
from fusefuzz import assert_equivalent, program_strategy

def keep(model):
    return model

def add_dead_node(model):
    model.graph.node.add(op_type="Identity", input=model.graph.node[0].output[:1], output=["unused"])

def create_test(*arguments, **options):
    @settings(deadline=None, max_examples=3, database=None, derandomize=True)
    @given(program_strategy("channel-shuffle", twists=False))
    def test(program):
        assert_equivalent(program, *arguments, **options)
    return test

test_never_fires = create_test(keep)
test_opts_out = create_test(keep, require_fired=False)
test_fires = create_test(add_dead_node)
"""


def replace_relu(model, operator):
    for node in model.graph.node:
        if node.op_type == "Relu":
            node.op_type = operator


def list_saved_findings():
    return list(Path("fusefuzz-out").glob("*/findings/*"))


@pytest.mark.slow
def test_failure_under_hypothesis_saves_one_finding_that_is_a_regression_test():
    @given(program_strategy("bounds", twists=False))
    def check_faulty_pass(program):
        assert_equivalent(program, partial(replace_relu, operator="Abs"))

    with pytest.raises(AssertionError, match=r"(?s)wrong-value from replace_relu.*= Relu\(.*rewritten graph:.*= Abs"):
        check_faulty_pass()
    (directory,) = list_saved_findings()
    with pytest.raises(AssertionError, match="wrong-value from wrong_value"):
        assert_equivalent(directory, wrong_value)
    assert_equivalent(str(directory), no_op, operators=["Relu"])
    with pytest.raises(UsageError, match="never runs code"):
        assert_equivalent(directory)
    assert list_saved_findings() == [directory]


@pytest.mark.slow
def test_model_and_model_file():
    onnx.save(parse_model(GRAPH), "model.onnx")
    assert_equivalent("model.onnx", no_op, operators=["Relu"])
    assert not list_saved_findings()
    with pytest.raises(AssertionError, match="wrong-value from wrong_value") as error:
        assert_equivalent(parse_model(GRAPH), wrong_value)
    assert [f"finding: {directory}" for directory in list_saved_findings()] == str(error.value).splitlines()[-1:]


@pytest.mark.slow
def test_closure_is_sent_with_its_current_state():
    def apply_pass(model):
        replace_relu(model, operator)

    for operator in ("Relu", "Abs"):
        assert_equivalent(parse_program(GRAPH, x=range(8)), apply_pass, operators=[operator])


@pytest.mark.slow
def test_rule_without_top_level_name():
    rewriter = pytest.importorskip("onnxscript.rewriter")
    rule = rewriter.RewriteRule(lambda op, x: op.Relu(x), lambda op, x: op.Abs(x))
    assert_equivalent(parse_program(GRAPH, x=range(8)), [rule], operators=["Abs"])


@pytest.mark.slow
def test_given_test_fails_if_pass_never_fires():
    Path("test_firing.py").write_text(FIRING_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "fusefuzz.testing.plugin", "--import-mode=importlib"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=240).stdout
    assert "1 failed, 2 passed" in output
    assert "the pass keep never fired on 3 programs" in output


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda program: assert_equivalent(no_op, program), "program must be a Program"),
        (lambda program: assert_equivalent(program, None), "target must be a name"),
        (lambda program: assert_equivalent(program, operators="Relu"), "operators must be a list"),
        (lambda program: program_strategy(["bounds"]), "A family is a name"),
        (lambda program: to_onnx("model.onnx"), "program must be a Program"),
    ],
)
def test_wrong_argument_type_is_usage_error(call, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        call(parse_program(GRAPH, x=INPUT))


@pytest.mark.slow
def test_pass_that_cannot_be_imported_is_tried_once_under_hypothesis():
    Path("broken.py").write_text("print('import', file=open('imports', 'a'))\nimport missing_module\n")

    @given(program_strategy("bounds"))
    def check_broken_pass(program):
        assert_equivalent(program, "broken.py:fuse")

    with pytest.raises(UsageError, match="missing_module"):
        check_broken_pass()
    assert Path("imports").read_text().split() == ["import"]
