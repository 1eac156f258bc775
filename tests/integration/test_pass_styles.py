"""Findings, replay and repro.py for the styles of user pass. test_pipeline.py covers every style in process."""

import shlex
import sys
from pathlib import Path

import onnx
import psutil
import pytest
from support import (
    ACTIVATION_FAMILY,
    ROOT,
    compile_graph,
    create_evaluator,
    get_usage_error,
    parse_model,
    posix_only,
    read_findings,
    run_cli,
    run_repro_script,
    wait_until,
)

from fusefuzz import Target, UsageError

STYLES = ROOT / "tests" / "support" / "pass_styles.py"
# Edits the serialized model, so that the command starts without importing onnx.
COMMAND_SOURCE = """
import os, subprocess, sys
content = open(sys.argv[1], "rb").read()
if b"Relu" in content:
    {statement}
open(sys.argv[2], "wb").write(content)
"""


def create_command(statement):
    Path("my optimizer.py").write_text(COMMAND_SOURCE.format(statement=statement))
    return f"command:{shlex.quote(sys.executable)} -S 'my optimizer.py' {{input}} {{output}}"


def check_relu_model(target, output_directory, *options):
    onnx.save(parse_model("(float[8] x) => (float[8] y) { y = Relu(x) }"), "model.onnx")
    run_cli("check", "model.onnx", "--target", target, "--samples", 1, "--out", output_directory, *options, status=1)
    (finding,) = read_findings(output_directory)
    assert run_repro_script(output_directory, finding) == 1
    return finding


@pytest.mark.slow
@pytest.mark.parametrize(("attribute", "expected_culprit"), [("rule_set", "ReluRule"), ("manager", "ReplaceRelu")])
def test_finding_blames_rule_or_sub_pass(attribute, expected_culprit, output_directory):
    pytest.importorskip("onnxscript")
    finding = check_relu_model(f"{STYLES}:{attribute}", output_directory)
    assert (finding["symptom"], finding["culprit"]) == ("wrong-value", [expected_culprit])


@pytest.mark.slow
def test_campaign_reports_command_failure_that_needs_several_programs(output_directory):
    target = create_command('assert b"Tanh" not in content')
    options = ["--family", ACTIVATION_FAMILY, "--seed", 0, "--max-programs", 8, "--max-findings", 1, "--jobs", 1]
    run_cli("run", "--target", target, *options, "--out", output_directory, status=1)
    (finding,) = read_findings(output_directory)
    assert (finding["symptom"], finding["operators"], finding["nodes"]) == ("load-error", ["Relu", "Tanh"], 2)


@pytest.mark.slow
def test_command_finding_replays_only_with_target(output_directory):
    target = create_command('content = content.replace(b"Relu", b"Tanh")')
    finding = check_relu_model(target, output_directory)
    assert (finding["symptom"], finding["culprit"]) == ("wrong-value", ["my optimizer"])
    run_cli("replay", output_directory, "--target", target, status=1)
    create_command('open("executed", "w")')
    run_cli("replay", output_directory, status=2)
    assert not Path("executed").exists()
    assert run_repro_script(output_directory, finding) == 0


def is_running(process_id):
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def run_relu_job(target):
    compiled = compile_graph("(float[1] x) => (float[1] y) { y = Relu(x) }", x=[1])
    return create_evaluator(target).run_fused(compiled)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    ("statement", "expected_error", "expected_message"),
    [("sys.exit('no kernel')", "load-error", "status 1: no kernel"), ("os.kill(os.getpid(), 9)", "crash", "status -9")],
)
def test_command_failure_has_symptom(statement, expected_error, expected_message):
    # The executor of an equal target may be cached, and has the working directory of its test.
    result = run_relu_job(f"{create_command(statement)} {expected_error}")
    assert result.error == expected_error
    assert expected_message in result.message


@pytest.mark.slow
@posix_only
def test_timeout_kills_command_and_its_children():
    statement = 'child = subprocess.Popen(["sleep", "600"]); print(child.pid, file=open("pids", "a"), flush=True)'
    assert run_relu_job(Target(create_command(f"{statement}; child.wait()"), timeout=0.5)).error == "hang"
    process_ids = list(map(int, Path("pids").read_text().split()))
    wait_until(lambda: not any(map(is_running, process_ids)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected_message"),
    [("missing-optimizer", "is not on PATH"), (f"{shlex.quote(sys.executable)} missing.py", "missing.py")],
)
def test_command_that_cannot_run_is_usage_error(command, expected_message):
    assert expected_message in get_usage_error("list", "passes", "--target", f"command:{command} {{input}} {{output}}")


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [("", "has no {input}"), ("a {input}", "has no {output}"), ("a '", "quotation"), ("a {input} > {output}", "shell")],
)
def test_malformed_command_is_usage_error(command, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Target(f"command:{command}")
