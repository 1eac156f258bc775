import shlex
import sys
from pathlib import Path

import pytest
from support import compile_graph, create_evaluator, get_label

from fusefuzz.campaign.merged_calls import MAX_FAILURE_COUNT, evaluate_in_merged_calls
from fusefuzz.oracle.evaluator import EvaluationRequest

pytestmark = pytest.mark.slow
# Ceil and Relu are equal on the input 1, and Tanh and Sinh are not.
COMMAND_SOURCE = """
import sys
print("call", file=open("calls", "a"))
content = open(sys.argv[1], "rb").read()
if b"Softsign" in content:
    sys.exit("Softsign is not supported")
if content.count(b"Sigmoid") > 1:
    sys.exit("duplicate name")
if b"Floor" in content and b"Sign" in content:
    content = content.replace(b"Sign", b"Cosh")
if b"Atan" in content and len(open("calls").readlines()) == 1:
    sys.exit("the cache is empty")
open(sys.argv[2], "wb").write(content.replace(b"Ceil", b"Relu").replace(b"Tanh", b"Sinh"))
"""


def evaluate_operators(operators):
    """Return the verdicts of one program for each operator, and the number of calls."""
    script = Path("optimizer.py").resolve()
    script.write_text(COMMAND_SOURCE)
    evaluator = create_evaluator(f"command:{shlex.join([sys.executable, '-S', str(script)])} {{input}} {{output}}")
    evaluator.runner.executor.validate_target()
    Path("calls").unlink()
    graphs = [
        f"(float[1] x{index}) => (float[1] y{index}) {{ y{index} = {operator}(x{index}) }}"
        for index, operator in enumerate(operators)
    ]
    requests = [EvaluationRequest(compile_graph(graph, **{f"x{index}": [1]})) for index, graph in enumerate(graphs)]
    return evaluate_in_merged_calls(evaluator, requests), len(Path("calls").read_text().split())


def test_one_call_tells_which_members_were_rewritten():
    verdicts, call_count = evaluate_operators(["Neg", "Ceil"] * 8)
    assert call_count == 1
    assert [verdicts[index].fired_passes for index in range(16)] == [[], ["optimizer"]] * 8


def test_failures_are_attributed_to_their_members():
    verdicts, _ = evaluate_operators(["Neg", "Tanh", "Neg", "Neg", "Softsign", "Neg"])
    failures = {index: get_label(verdict) for index, verdict in verdicts.items() if get_label(verdict) != "equivalent"}
    assert (len(verdicts), failures) == (6, {1: "wrong-value", 4: "load-error"})


def test_round_ends_after_limit_of_failures():
    assert len(evaluate_operators(["Tanh"] * 20)[0]) == MAX_FAILURE_COUNT


@pytest.mark.parametrize(
    ("first", "second", "symptom"), [("Sigmoid", "Sigmoid", "load-error"), ("Floor", "Sign", "wrong-value")]
)
def test_failure_of_two_programs_that_pass_alone_is_reported(first, second, symptom):
    verdicts, _ = evaluate_operators(["Neg", first, "Neg", "Neg", "Neg", second])
    failures = {index: verdict for index, verdict in verdicts.items() if get_label(verdict) != "equivalent"}
    assert (len(verdicts), list(failures), failures[1].symptom) == (6, [1], symptom)
    assert [node.op for node in failures[1].compiled.program.nodes] == [first, second]


def test_failure_of_one_merged_call_is_reported():
    verdicts, _ = evaluate_operators(["Neg", "Atan", "Neg"])
    assert [get_label(verdicts[index]) for index in range(3)] == ["load-error", "equivalent", "equivalent"]
    assert "the cache is empty" in verdicts[0].detail
