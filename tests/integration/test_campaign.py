"""The commands `run`, `replay`, `generate` and `list`."""

import json
import os
import re
import sys
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import (
    ACTIVATION_FAMILY,
    FAULTY,
    PASSES,
    create_evaluator,
    get_usage_error,
    parse_model,
    read_findings,
    read_summary,
    run_cli,
    run_repro_script,
)

import fusefuzz
from fusefuzz import run_campaign

pytestmark = pytest.mark.slow

FINDING_FILE_NAMES = {"finding.json", "model.onnx", "model.onnxtxt", "inputs.npz", "repro.py", "report.md"}
# The first 640 programs or so are planned without feedback.
FEEDBACK_PROGRAM_COUNT = 700
EXITING_FAMILIES_SOURCE = """
import os
from fusefuzz import family

@family()
def sometimes(builder):
    if builder.one_in(16) and builder.one_in(16):
        os._exit(1)
    return builder.Neg(builder.input([2]))

@family()
def always(builder):
    os._exit(1)
"""


@fusefuzz.family()
def build_scaled_gemm(builder):
    operands = (builder.input([2, 2]) for _ in range(3))
    alpha, beta = builder.pick([(2.0, 1.0), (1.0, 2.0), (2.0, 2.0)])
    return builder.Gemm(*operands, alpha=alpha, beta=beta) * 3.0


def find_first_failure(pass_name, output_directory, module_path=FAULTY):
    options = ("--family", "conv-act", "--seed", 1, "--max-findings", 1, "--max-programs", 32)
    run_cli("run", "--target", f"{module_path}:{pass_name}", *options, "--out", output_directory, status=1)
    return read_findings(output_directory)[0]


@pytest.mark.parametrize(
    ("pass_name", "symptom"),
    [
        ("wrong_value", "wrong-value"),
        ("wrong_shape", "wrong-shape"),
        ("exception", "load-error"),
        ("segfault", "crash"),
    ],
)
def test_faulty_pass_is_found_reduced_and_replayed(pass_name, symptom, output_directory):
    finding = find_first_failure(pass_name, output_directory)
    assert (finding["symptom"], finding["culprit"]) == (symptom, [pass_name])
    directory = output_directory / "findings" / finding["id"]
    assert len(onnx.load(directory / "model.onnx").graph.node) <= 2
    assert {path.name for path in directory.iterdir()} == FINDING_FILE_NAMES
    assert "still fails" in run_cli("replay", directory, "--target", f"{FAULTY}:{pass_name}", status=1).stdout
    seed_options = ("--seed", finding["seed"], "--target", f"{FAULTY}:{pass_name}")
    assert "still fails" in run_cli("replay", *seed_options, status=1).stdout
    assert run_repro_script(output_directory, finding) == 1
    assert "fixed" in run_cli("replay", output_directory, "--target", f"{FAULTY}:no_op", status=0).stdout


def test_hang_is_found_and_reduced(output_directory):
    options = (
        "--family",
        ACTIVATION_FAMILY,
        "--timeout",
        "0.2s",
        "--max-programs",
        8,
        "--max-findings",
        1,
        "--seed",
        0,
        "--jobs",
        1,
    )
    definition = "import time\nfuse = _create_pass('Relu', lambda model, node: time.sleep(3600))\n"
    Path("passes.py").write_text(FAULTY.read_text() + definition)
    result = run_cli(
        "run", "--target", "passes.py:fuse", *options, "--max-time", "30s", "--out", output_directory, status=1
    )
    (finding,) = read_findings(output_directory)
    assert (finding["symptom"], finding["culprit"], finding["operators"]) == ("hang", ["fuse"], ["Relu"])
    assert "Never fired" not in result.stdout


def test_script_and_replay_succeed_after_pass_is_fixed(output_directory):
    Path("passes.py").write_text(f"{FAULTY.read_text()}\nfuse = wrong_value\n")
    finding = find_first_failure("fuse", output_directory, "passes.py")
    Path("passes.py").write_text(f"{FAULTY.read_text()}\nfuse = no_op\n")
    assert run_repro_script(output_directory, finding) == 0
    run_cli("replay", output_directory, "--target", "passes.py:fuse", status=0)


def test_culprit_is_selected_from_dict_of_passes(output_directory):
    assert find_first_failure("PIPELINE", output_directory)["culprit"] == ["relu"]
    assert run_cli("list", "passes", "--target", f"{FAULTY}:PIPELINE").stdout.split() == ["identity", "relu", "rest"]


def test_result_depends_on_seed_and_not_on_worker_count(tmp_path):
    results = []
    for worker_count, environment in ((1, {"CI": ""}), (3, {"CI": "true"})):
        directory = tmp_path / str(worker_count)
        options = ("--seed", 0, "--max-programs", FEEDBACK_PROGRAM_COUNT, "--jobs", worker_count, "--out", directory)
        options += ("--family", "div-mul", "--family", "not-where")
        run_cli("run", *options, env=os.environ | environment, status=1)
        summary = read_summary(directory)
        assert (summary["programs"], summary["seed"], summary["complete"]) == (FEEDBACK_PROGRAM_COUNT, 0, True)
        findings = [[finding[key] for key in ("id", "seed", "hits", "program")] for finding in read_findings(directory)]
        results.append((summary["passes"], summary["rejected"], summary["tolerated"], findings))
    assert results[0] == results[1]


def test_each_run_has_its_own_seed_and_directory_by_default(tmp_path):
    for _ in range(2):
        run_cli("run", "--family", "gelu", "--max-programs", 1, "--jobs", 1, env=os.environ | {"CI": "true"})
    assert len({read_summary(directory)["seed"] for directory in (tmp_path / "fusefuzz-out").iterdir()}) == 2


@pytest.fixture(scope="module")
def onnxruntime_campaign(tmp_path_factory):
    """The directory and the output of a campaign that finds several bugs of onnxruntime."""
    directory = tmp_path_factory.mktemp("campaign") / "out"
    options = ("--family", "div-mul", "--seed", 0, "--max-programs", 1000, "--max-findings", 2)
    return directory, run_cli("run", *options, "--out", directory, status=1).stdout


def test_findings_of_onnxruntime_are_small_and_reproducible(onnxruntime_campaign):
    """benchmarks/discovery.py measures the same on all families, and that every pass fires."""
    output_directory, stdout = onnxruntime_campaign
    summary, findings = read_summary(output_directory), read_findings(output_directory)
    assert stdout.startswith("seed 0, ")
    assert sum(summary["rejected"].values()) < 0.2 * summary["programs"]
    assert np.median([finding["nodes"] for finding in findings]) <= 5
    assert run_cli("replay", output_directory, status=1).stdout.count("still fails") == len(findings) >= 2
    # The terminal shows one replay command for each of the most severe issues.
    printed_directories = re.findall(r"fusefuzz replay (\S+)", stdout)
    assert set() < set(printed_directories) <= {str(path) for path in (output_directory / "findings").iterdir()}
    for finding in {finding["symptom"]: finding for finding in findings}.values():
        assert run_repro_script(output_directory, finding) == 1
    for reason in summary["tolerated"].keys() - {"did-not-recur"}:
        assert (output_directory / "tolerated" / reason / "model.onnx").is_file()


def test_long_campaign_traces_only_sample_of_programs():
    summary = run_campaign(families=["not-where"], seed=0, max_programs=1000, jobs=1)
    assert 200 < summary.watched["not-where"] < 500
    assert summary.on_aim["not-where"] == summary.passes["NotWhereFusion"] > 0


def test_pass_option_focuses_campaign(output_directory):
    options = ("--family", "not-where", "--family", "gelu", "--family", "conv-act", "--max-programs", 100)
    run_cli("run", "--pass", "NotWhereFusion", *options, "--seed", 0, "--out", output_directory)
    summary = read_summary(output_directory)
    assert (summary["families"]["not-where"] > 60, summary["passes"]["NotWhereFusion"] > 20) == (True, True)


def test_sound_passes_have_no_finding():
    """benchmarks/soundness.py runs a million programs of all families."""
    families = ["conv-fold", "matmul-add", "gelu", "layer-norm"]
    summary = run_campaign(f"{PASSES}:FUSIONS", families=families, seed=1, max_programs=500, jobs=1)
    assert (summary.findings, len(summary.passes)) == ([], 5)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("gelu__tanh_for_erf", "gelu"),
        ("layer_norm__default_epsilon", "layer-norm"),
        ("conv_scale__one_percent_off", "conv-fold"),
    ],
)
def test_small_numeric_fault_is_found(name, family):
    summary = run_campaign(f"{PASSES}:{name}", families=[family], seed=1, max_programs=4000, max_findings=1, jobs=1)
    (finding,) = summary.findings
    assert finding.symptom == "wrong-value"


def test_two_faults_in_one_pass_get_two_ids_that_are_stable_across_seeds():
    Path("passes.py").write_text(
        f"import sys\nsys.path.append({str(PASSES.parent)!r})\nfrom fusion_passes import RULES, create_pass\n"
        'fuse = create_pass(RULES["gemm_scale"][0], "overwrites_alpha", "overwrites_beta")\n'
    )
    first, second = (
        run_campaign("passes.py:fuse", families=[build_scaled_gemm], seed=seed, max_programs=16, jobs=1)
        for seed in (1, 2)
    )
    assert {finding.id for finding in first.findings} == {finding.id for finding in second.findings}
    conditions = [text.partition("=")[0] for finding in first.findings for text in finding.conditions if "=" in text]
    assert sorted(conditions) == ["Gemm.alpha", "Gemm.beta"]


def test_referenced_operators_guide_campaign_to_rare_pattern():
    target = f"{PASSES}:conv_bias"
    assert create_evaluator(target).runner.executor.target_info.referenced_operators == ["Add", "ConvTranspose"]
    assert run_campaign(target, seed=1, max_programs=300).passes["conv_bias"] > 30


def test_wrong_shape_is_one_finding_for_any_consumer():
    target = f"{PASSES}:full_slice__any_step"
    summary = run_campaign(target, families=["shape-of", "no-op"], seed=1, max_programs=400, jobs=1)
    assert [(finding.symptom, finding.operators) for finding in summary.findings] == [("wrong-shape", ["Slice"])]


def test_around_mutates_seed_model(output_directory):
    graph = """(float[2,3] x) => (float[2,2] y) <float[3,2] w = {1,2,3,4,5,6}, float[2] b = {1,2}>
        { t = MatMul(x, w) y = Add(t, b) }"""
    onnx.save(parse_model(graph), "example.onnx")
    options = ("--around", "example.onnx", "--target", f"{PASSES}:matmul_add__ignores_outputs")
    run_cli(
        "run", *options, "--seed", 0, "--max-programs", 300, "--max-findings", 1, "--out", output_directory, status=1
    )
    finding = read_findings(output_directory)[0]
    assert "an intermediate is also an output" in finding["conditions"]
    run_cli("replay", "--seed", finding["seed"], *options, status=1)
    assert "--around" in get_usage_error("replay", "--seed", finding["seed"])


def test_around_mutates_findings_in_directory(onnxruntime_campaign, tmp_path):
    campaign, _ = onnxruntime_campaign
    run_cli("accept", campaign, "--known", "known.toml")
    all_ids = read_summary(campaign)["findings"]
    ids_by_directory = {
        campaign: all_ids,
        "known.reproducers": all_ids,
        campaign / "findings" / all_ids[0]: all_ids[:1],
    }
    for index, (directory, expected_ids) in enumerate(ids_by_directory.items()):
        run_cli("run", "--around", directory, "--seed", 0, "--max-programs", 12, "--out", index, status=1)
        assert set(read_summary(tmp_path / str(index))["families"]) == {f"around-{name}" for name in expected_ids}
    run_cli("replay", "--seed", read_findings(tmp_path / "2")[0]["seed"], "--around", "known.reproducers", status=1)
    assert run_cli("replay", "known.reproducers", status=1).stdout.count("still fails") == len(all_ids)
    Path("empty").mkdir()
    assert "contains no findings" in get_usage_error("run", "--around", "empty")


@pytest.mark.parametrize("options", [("--target", f"{FAULTY}:no_op"), ("--pass", "AttentionFusion")])
def test_campaign_whose_pass_never_fired_exits_2(options, output_directory):
    limits = ("--family", "not-where", "--seed", 0, "--max-programs", 10)
    assert "never fired" in get_usage_error("run", *limits, "--out", output_directory, *options)
    assert "<error" in (output_directory / "junit.xml").read_text()


def test_output_of_pass_does_not_reach_terminal():
    result = run_cli("run", "--family", "bounds", "--target", f"{FAULTY}:use_standard_streams", "--max-programs", 50)
    assert "pass output" not in result.stdout + result.stderr


def test_round_that_kills_its_worker_is_skipped_unless_all_do(output_directory):
    Path("exiting.py").write_text(EXITING_FAMILIES_SOURCE)
    options = ("--seed", 0, "--max-programs", 150, "--jobs", 1, "--out", output_directory)
    assert "The worker process exited in all" in run_cli("run", "--family", "exiting.py:sometimes", *options).stderr
    summary = read_summary(output_directory)
    assert (summary["programs"], summary["rejected"]["fault-in-fusefuzz"] > 0) == (150, True)
    assert "lost their worker" in run_cli("run", "--family", "exiting.py:always", "--jobs", 1, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["run", "--family", "conv-atc"], "conv-act"),
        (["run", "--pass", "PadFusion"], "Pad_Fusion"),
        (["run", "--disable", "GeluFusion"], "GeluFusionL"),
        (["run", "--target", "onnxslimm"], "onnxslim"),
        (["run", "--max-time", "soon"], "not a duration"),
        (["run", "--session-config", "key"], "KEY=VALUE"),
        (["run", "--target", "absent.py:f"], "absent.py"),
        (["run", "--target", "absent:f"], "No module named 'absent'"),
        (["run", "--target", f"{FAULTY}:wrong_valeu"], "wrong_value"),
        (["run", "--python", "absent-python"], "absent-python"),
        (["run", "--out", FAULTY / "below-a-file"], "Cannot write"),
        (["run", "--known", "absent.toml"], "absent.toml"),
        (["replay", "absent"], "does not exist"),
        (["replay"], "--seed"),
        (["replay", "--seed", "12"], "not a program seed"),
        (["replay", "--seed", "gelu.17.1f.00000000"], "gelu.17.1f.00000000"),
        (["merge", ".", "--out", "merged"], "summary.json"),
    ],
)
def test_invalid_argument_gives_one_line_and_writes_nothing(arguments, expected_message, tmp_path):
    assert expected_message in get_usage_error(*arguments)
    assert list(tmp_path.iterdir()) == []


def test_interpreter_without_onnxruntime_is_usage_error(tmp_path):
    venv.create(tmp_path / "empty")
    python = tmp_path / "empty" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    assert "needs onnxruntime and numpy" in get_usage_error("run", "--python", python)


def test_corrupt_finding_replays_as_error(output_directory):
    directory = output_directory / "findings" / find_first_failure("wrong_value", output_directory)["id"]
    (directory / "model.onnx").write_bytes(b"\xff" * 20)
    assert "model.onnx" in run_cli("replay", output_directory, "--target", f"{FAULTY}:wrong_value", status=2).stdout
    (directory / "finding.json").write_text(json.dumps({"format": 99}))
    assert "newer fusefuzz" in run_cli("replay", directory, status=2).stdout


def test_generate_writes_valid_programs(output_directory):
    run_cli("generate", "--count", 70, "--seed", 0, "--out", output_directory, status=0)
    assert sorted(int(path.name) for path in output_directory.iterdir()) == list(range(70))
    for directory in output_directory.iterdir():
        model = onnx.load(directory / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        assert set(np.load(directory / "inputs.npz")) == {info.name for info in model.graph.input}
    assert "never overwritten" in get_usage_error("generate", "--count", 1, "--out", output_directory)


def test_list():
    assert "channel-shuffle" in run_cli("list", "families", status=0).stdout
    assert "openvino" in run_cli("list", "targets", status=0).stdout
    assert len(run_cli("list", "passes", status=0).stdout.split()) == 61
