"""Functions and paths that several test files use."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from fusefuzz import Builder, Target
from fusefuzz.check.config import CheckConfig
from fusefuzz.check.runner import stream_check
from fusefuzz.oracle import evaluator
from fusefuzz.oracle.verdict import Equivalent, Failed
from fusefuzz.programs import edits
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.convert import from_model
from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import compile_generated_program, generate_program
from fusefuzz.strategies.registry import FAMILIES
from fusefuzz.targets.jobs import UnfusedJob
from fusefuzz.targets.registry import TARGET_SPECS

from .cli_fork_server import run_forked_command

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
FAULTY = ROOT / "tests" / "support" / "faulty_passes.py"
PASSES = ROOT / "tests" / "support" / "fusion_passes.py"
ACTIVATION_FAMILY = f"{ROOT / 'tests' / 'support' / 'families.py'}:activation"
COMMAND = [sys.executable, "-m", "fusefuzz"]
COMMAND_TIMEOUT_SECONDS = 240
OLD_PYTHON = os.environ.get("FUSEFUZZ_OLD_PYTHON")

posix_only = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals or resource limits")
requires_old_python = pytest.mark.skipif(
    not OLD_PYTHON, reason="FUSEFUZZ_OLD_PYTHON is not set to an interpreter with onnxruntime 1.22.1"
)


def skip_unless_installed(target_name):
    if not importlib.util.find_spec(TARGET_SPECS[target_name].required_module):
        pytest.skip(f"{target_name} is not installed")


def wait_until(condition, timeout_seconds=60):
    """Poll `condition`, and return its first true result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.05)
    return result


def run_cli(*arguments, status=None, **options):
    """Run a command. On Linux only `options` of `subprocess.run` other than `cwd` need a new interpreter."""
    arguments = [str(argument) for argument in arguments]
    if sys.platform == "linux" and options.keys() <= {"cwd"}:
        result = run_forked_command(arguments, COMMAND_TIMEOUT_SECONDS, **options)
    else:
        command = [*COMMAND, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def get_usage_error(*arguments, **options):
    """Run a command that must exit with status 2, and return its one-line error message."""
    (line,) = run_cli(*arguments, status=2, **options).stderr.splitlines()
    return line


def read_summary(output_directory):
    return json.loads((output_directory / "summary.json").read_text())


def read_findings(output_directory):
    return [
        json.loads((output_directory / "findings" / finding_id / "finding.json").read_text())
        for finding_id in read_summary(output_directory)["findings"]
    ]


def run_repro_script(output_directory, finding, python=sys.executable):
    script = output_directory / "findings" / finding["id"] / "repro.py"
    result = subprocess.run([python, script], capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS)
    assert result.stdout.splitlines()[-1].startswith(("fixed", "still", "not reproduced")), result.stderr
    assert "NameError" not in result.stderr
    return result.returncode


def parse_model(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {graph}')


def parse_program(graph, opset=17, **inputs):
    model = parse_model(graph, opset)
    types = {
        info.name: onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type) for info in model.graph.input
    }
    return from_model(model, {name: np.asarray(value, types[name]) for name, value in inputs.items()})


def compile_graph(graph, opset=17, **inputs):
    return compile_program(parse_program(graph, opset, **inputs))


def build_program(write, opset=17):
    """Return the compiled program whose output is `write(builder)`."""
    builder = Builder(RandomChoiceSource(0), opset)
    builder.output(write(builder))
    edits.remove_dead_code(builder.program)
    return compile_generated_program(builder.program)


def generate_programs(name, count, **options):
    """Yield `count` programs of the family `name`, with None for each that is rejected."""
    for seed in range(count):
        try:
            yield generate_program(RandomChoiceSource(seed), FAMILIES[name], 28, **{"compose": False} | options)
        except RejectionError:
            yield None


def create_evaluator(target="onnxruntime", **options):
    return evaluator.create_evaluator(_resolve_target(target), **options)


def evaluate_program(program, target="onnxruntime", **options):
    return create_evaluator(target, thorough=True, **options).evaluate_program(compile_program(program))


def get_label(verdict):
    """Return "equivalent", the symptom or the reason. No string belongs to two of these groups."""
    if isinstance(verdict, Equivalent):
        return "equivalent"
    return verdict.symptom if isinstance(verdict, Failed) else verdict.reason


def run_unfused(compiled):
    return create_evaluator().runner.run_job(UnfusedJob(compiled.serialized_model, compiled.inputs))


def check_model(model, inputs=(), target="onnxruntime", **options):
    """Return the findings of a check, and the text that it printed."""
    messages = []
    config = CheckConfig(model_path=model, input_paths=inputs, target=_resolve_target(target), **options)
    *_, last_event = stream_check(config, messages.append, lambda stage: None)
    return last_event.summary.findings, "\n".join(messages)


def _resolve_target(target):
    return target if isinstance(target, Target) else Target(str(target))
