import random
from dataclasses import replace
from pathlib import Path

import pytest
from support import ROOT, compile_graph, create_evaluator

from fusefuzz.baseline import KnownFindingMatcher
from fusefuzz.oracle.verdict import Failed
from fusefuzz.programs.model_io import load_compiled_program, read_inputs, read_model, read_test_case
from fusefuzz.reports.atomic_files import write_directory_atomically
from fusefuzz.reports.known_findings import KnownFinding, read_known_findings
from fusefuzz.reports.output_directory import encode_json
from fusefuzz.reports.readers import read_finding
from fusefuzz.reports.reproducer import create_test_case_files
from fusefuzz.triage.diagnostics import Diagnostics
from fusefuzz.triage.finding_factory import create_finding, create_reproducer

FORMAT_1_ENTRIES = read_known_findings(ROOT / "tests/golden/format1/known-findings.toml")
WRONG_SHAPE_ID = "DivMulFusion-wrong-shape-53e66e78"
# DivMulFusion drops the extra dimensions of `one`, and mistakes an integer division for an exact one.
WIDENING = "r = Div(one, x) y = Mul(r, x)"
INTEGER_DIVISION = "q = Div(unit, n) z = Mul(q, n)"
# These keep the test's duration constant as the baseline grows. The signature of an attention block takes seconds.
SAMPLE_SIZE = 10
MAX_SAMPLED_NODES = 6
INPUTS = "(float[2] x, int64[2] n)"
WEIGHTS = "<float[1,1] one = {1}, int64 unit = {1}>"
# By directory in data/, the issue of a bug that the baseline has since gained entries for.
ACCEPTED_ISSUES = {"layernorm-cast-source-unchecked": "LayerNormFusion-not-check-what-cast-front-pow-reads"}


def match_program(entries, compiled):
    evaluator = create_evaluator()
    return KnownFindingMatcher(entries).match_failure(evaluator, compiled, evaluator.evaluate_program(compiled))


def list_known_ids(match):
    return [finding.id for finding, _ in match.known]


@pytest.mark.parametrize("entry", FORMAT_1_ENTRIES, ids=lambda entry: entry.id)
def test_format_1_id_stays_valid(entry, tmp_path):
    match = match_program(FORMAT_1_ENTRIES, read_test_case(entry.directory, tmp_path))
    assert (list_known_ids(match), match.new) == ([entry.id], None)


@pytest.mark.parametrize("changes", [{"status": "fixed"}, {"directory": ROOT / "missing"}])
def test_fixed_entry_and_entry_without_reproducer_match_nothing(changes, tmp_path):
    entry = FORMAT_1_ENTRIES[0]
    match = match_program([replace(entry, **changes)], read_test_case(entry.directory, tmp_path))
    assert (match.known, match.new.culprit) == ([], ["DivMulFusion"])


def test_known_bug_does_not_hide_new_one_in_same_pass():
    known_only = compile_graph(f"(float[2] x) => (float[1,2] y) {WEIGHTS} {{ {WIDENING} }}", x=[2, 3])
    match = match_program(FORMAT_1_ENTRIES, known_only)
    assert (list_known_ids(match), match.new) == ([WRONG_SHAPE_ID], None)
    graph = f"{INPUTS} => (float[1,2] y, int64[2] z) {WEIGHTS} {{ {WIDENING} {INTEGER_DIVISION} }}"
    match = match_program(FORMAT_1_ENTRIES, compile_graph(graph, x=[2, 3], n=[2, 3]))
    assert (list_known_ids(match), match.new.failure.symptom) == ([WRONG_SHAPE_ID], "wrong-value")


@pytest.mark.slow
def test_reproducers_of_onnxruntime_baseline_are_known(tmp_path):
    entries = read_known_findings(ROOT / "baselines/onnxruntime/known-findings.toml")
    matcher, evaluator, matches = KnownFindingMatcher(entries), create_evaluator(), {}
    small_entries = [entry for entry in entries if read_finding(entry.directory).nodes <= MAX_SAMPLED_NODES]
    for entry in random.Random(0).sample(small_entries, SAMPLE_SIZE):
        compiled = read_test_case(entry.directory, tmp_path)
        if isinstance(verdict := evaluator.evaluate_program(compiled), Failed):
            matches[entry.id] = matcher.match_failure(evaluator, compiled, verdict)
    assert len(matches) >= 0.8 * SAMPLE_SIZE
    assert [finding_id for finding_id, match in matches.items() if match.new] == []


@pytest.mark.slow
@pytest.mark.parametrize("directory", sorted(Path(__file__).with_name("data").iterdir()), ids=lambda path: path.name)
def test_bug_that_shared_format_1_id_is_new(directory, tmp_path):
    """Each model has a bug of onnxruntime 1.32.0 to which format 1 gave the id of another entry of the baseline."""
    entries = read_known_findings(ROOT / "baselines/onnxruntime/known-findings.toml")
    entries = [entry for entry in entries if read_finding(entry.directory).format == 1]
    entries = [entry for entry in entries if entry.issue != ACCEPTED_ISSUES.get(directory.name)]
    model = read_model(path := directory / "model.onnxtxt")
    match = match_program(
        entries, load_compiled_program(model, path, read_inputs(directory / "inputs.npz", model), tmp_path)
    )
    assert (match.known, match.new.is_reduced) == ([], True)


CELU_PASS = """
from onnx import helper

def fuse(model):
    for node in (node for node in model.graph.node if node.op_type == "Celu"):
        alpha = node.attribute[0].f if node.attribute else 1.0
        del node.attribute[:]
        node.attribute.append(helper.make_attribute("alpha", {}))
    return model
"""
IGNORES_ALPHA, SLIGHTLY_WRONG, BOTH_FAULTS = "1.0", "alpha * 1.01", "1.01"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("accepted_fault", "accepted_node", "other_node"),
    [(IGNORES_ALPHA, "Celu<alpha=0.2>", "Celu"), (SLIGHTLY_WRONG, "Celu", "Celu<alpha=0.2>")],
)
def test_fault_that_affects_every_program_and_another_do_not_hide_each_other(
    accepted_fault, accepted_node, other_node, tmp_path
):
    def match_node(entries, fault, node):
        path = tmp_path / f"pass{len(entries)}.py"
        path.write_text(CELU_PASS.format(fault))
        evaluator = create_evaluator(f"{path}:fuse")
        compiled = compile_graph(f"(float[2] x) => (float[2] y) {{ y = {node}(x) }}", x=[-4, -5])
        failure = evaluator.evaluate_program(compiled)
        return evaluator, KnownFindingMatcher(entries).match_failure(evaluator, compiled, failure).new

    evaluator, result = match_node([], accepted_fault, accepted_node)
    finding = create_finding(evaluator.target, evaluator.runner.executor.target_info, result, Diagnostics())
    files = create_test_case_files(create_reproducer(evaluator.target, result.compiled))
    write_directory_atomically(tmp_path / "known", files | {"finding.json": encode_json(finding.to_json())}, tmp_path)
    assert match_node([KnownFinding(finding.id, "", tmp_path / "known")], BOTH_FAULTS, other_node)[1]
