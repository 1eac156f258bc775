"""The feedback from the code of a user pass, and the report of what no program reached."""

import pytest
from support import (
    ROOT,
    compile_graph,
    create_evaluator,
    get_usage_error,
    read_findings,
    read_summary,
    run_cli,
    skip_unless_installed,
)

from fusefuzz import run_campaign
from fusefuzz.reports.readers import read_campaign

GUARDED = ROOT / "tests" / "support" / "guarded_passes.py"
STYLES = ROOT / "tests" / "support" / "pass_styles.py"


@pytest.mark.slow
def test_pass_that_never_fired_gets_furthest_line_and_next_step(output_directory):
    options = ["--seed", 0, "--max-programs", 60, "--jobs", 1, "--out", output_directory]
    result = run_cli("run", "--target", f"{GUARDED}:never_fire", *options, status=2)
    for text in (result.stdout, (output_directory / "report.html").read_text()):
        assert "Not reached: guarded_passes.py:10" in text
        assert "Never true at guarded_passes.py:9: name ==" in text
        assert "guarded_passes.py:9: if name ==" in text
        assert "--around" in text
    assert read_summary(output_directory)["coverage"]["points"]
    assert read_campaign(output_directory)[0].coverage.find_furthest_line().line == 9


@pytest.mark.slow
def test_campaign_builds_toward_operators_of_pass():
    summary = run_campaign(f"{GUARDED}:merge_softsigns", seed=0, max_programs=300, max_findings=1, jobs=1)
    assert [finding.symptom for finding in summary.findings] == ["wrong-value"]


@pytest.mark.slow
def test_rules_report_matches_reasons_and_partial_matches():
    pytest.importorskip("onnxscript")
    graph = "(float[1] x, double[1] z) => (float[1] y, double[1] w) { t = Relu(x) y = Neg(t) w = Relu(z) }"
    compiled = compile_graph(graph, x=[1], z=[1])
    rules = create_evaluator(f"{STYLES}:rule_set").run_fused(compiled).pass_coverage["rules"]
    assert rules["ReluRule"] == {"matches": 2, "rewrites": 1, "declined": {"x is float64": 1}, "partial_node_count": 0}
    assert (rules["double_negation"]["matches"], rules["double_negation"]["partial_node_count"]) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attribute", "expected_family"), [("replace_asinh", "pass-pattern"), ("replace_scaled_softsign", "pass-example")]
)
def test_seed_of_derived_family_replays_with_target(attribute, expected_family, output_directory):
    target = ["--target", f"{GUARDED}:{attribute}"]
    options = ["--seed", 0, "--max-programs", 400, "--max-findings", 1, "--jobs", 1, "--out", output_directory]
    run_cli("run", *target, *options, status=1)
    (finding,) = read_findings(output_directory)
    assert finding["seed"].startswith(expected_family)
    run_cli("replay", "--seed", finding["seed"], *target, status=1)
    assert "--target" in get_usage_error("replay", "--seed", finding["seed"])


@pytest.mark.slow
@pytest.mark.parametrize("target", ["onnxscript", "onnxslim", "ort-transformers"])
def test_built_in_target_in_python_reports_branches_of_each_call(target):
    skip_unless_installed(target)
    graphs = [
        f"(float[1] x) => (float[1] y) {{ {nodes} }}" for nodes in ("y = Neg(x)", "t = Erf(x) u = Relu(t) y = Relu(u)")
    ]
    evaluator, programs = create_evaluator(target), [compile_graph(graph, x=[1]) for graph in graphs]
    first, second, repeated = (set(evaluator.run_fused(programs[index]).pass_coverage["points"]) for index in (0, 1, 1))
    assert second - first
    assert repeated == second
