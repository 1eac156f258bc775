import re

import pytest
from support import ROOT, compile_graph, create_evaluator, posix_only, run_repro_script

from fusefuzz import Target
from fusefuzz.oracle.verdict import Failed
from fusefuzz.replay import replay_finding
from fusefuzz.reports.atomic_files import write_directory_atomically
from fusefuzz.reports.output_directory import encode_json
from fusefuzz.reports.reproducer import create_finding_files
from fusefuzz.triage.diagnostics import Diagnostics
from fusefuzz.triage.finding_factory import create_finding, create_reproducer
from fusefuzz.triage.intermittent import has_outside_cause, is_repeatable, measure_recurrence
from fusefuzz.triage.pipeline import TriageResult

pytestmark = pytest.mark.slow

UNRELIABLE = ROOT / "tests" / "support" / "unreliable_passes.py"
GRAPH = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }"


def find_failure(pass_name):
    evaluator, compiled = create_evaluator(Target(f"{UNRELIABLE}:{pass_name}")), compile_graph(GRAPH, x=[1, 2])
    verdicts = (evaluator.evaluate_program(compiled) for _ in range(100))
    return evaluator, compiled, next(verdict for verdict in verdicts if isinstance(verdict, Failed))


@pytest.mark.parametrize(
    ("pass_name", "expected_detail"),
    [
        ("wrong_after_first_call", "failed in 20 of 21 runs; wrong-value"),
        ("wrong_on_first_call", "failed in 1 of 1000 runs; wrong-value"),
        ("wrong_on_every_seventh_call", r"failed in 20 of 1\d\d runs; wrong-value"),
        ("wrong_at_random", r"failed in 20 of \d+ runs; wrong-value"),
        ("randomize_weights", "failed in 20 of 20 runs; wrong-value"),
        ("renames_on_every_third_call", r"failed in 20 of \d\d runs; wrong-interface"),
        ("raises_on_every_third_call", r"failed in 20 of \d\d runs; load-error"),
        pytest.param("crashes_on_every_third_call", r"failed in 20 of \d\d runs; crash", marks=posix_only),
    ],
)
def test_intermittent_failure_is_measured(pass_name, expected_detail):
    evaluator, compiled, failure = find_failure(pass_name)
    assert not is_repeatable(evaluator, compiled, failure)
    assert re.match(expected_detail, measure_recurrence(evaluator, compiled, failure).detail)


def test_constant_failure_is_repeatable():
    assert is_repeatable(*find_failure("negate_output"))


def test_only_an_unchanged_fused_result_has_an_outside_cause():
    assert has_outside_cause(*find_failure("negate_output"))
    assert not has_outside_cause(*find_failure("wrong_once"))


def test_model_that_filled_a_stale_cache_is_found_and_replayed(tmp_path):
    evaluator = create_evaluator(Target(f"{UNRELIABLE}:cache_weights_by_shape"))
    first, second = (compile_graph(GRAPH.replace("1, 2", weights), x=[1, 2]) for weights in ("1, 2", "3, 4"))
    unrelated = compile_graph("(float[2] x) => (float[2] y) { y = Neg(x) }", x=[1, 2])
    *_, failure = (evaluator.evaluate_program(compiled) for compiled in (unrelated, first, unrelated, second))
    assert not is_repeatable(evaluator, second, failure)
    failure = measure_recurrence(evaluator, second, failure)
    assert failure.recurrence.preceding_models == (first.serialized_model,)

    target, target_info = evaluator.target, evaluator.runner.executor.target_info
    finding = create_finding(target, target_info, TriageResult(second, failure), Diagnostics())
    directory = tmp_path / "findings" / finding.id
    files = create_finding_files(finding, create_reproducer(target, second, failure), directory)
    write_directory_atomically(directory, files | {"finding.json": encode_json(finding.to_json())}, tmp_path)
    assert "each after optimizing other models" in replay_finding(directory, {"name": target.name}).detail
    assert run_repro_script(tmp_path, finding.to_json()) == 1
    assert replay_finding(directory, {"name": f"{UNRELIABLE}:sound"}).status == "fixed"
