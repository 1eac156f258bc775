"""Measures what a campaign adds to the time of each style of user pass."""

import math
import runpy
import shlex
import sys
import time
from collections import Counter

import onnx
import onnx_ir
import onnxscript.rewriter
from harness import ROOT, create_temporary_directory, pin_to_one_core, run_fusefuzz

from fusefuzz import Target
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.family_loader import create_family_specs
from fusefuzz.campaign.pools import raise_gc_threshold
from fusefuzz.campaign.round_generation import generate_round
from fusefuzz.campaign.scheduler import create_unguided_plan
from fusefuzz.oracle.evaluator import EvaluationRequest, create_evaluator
from fusefuzz.oracle.verdict import is_acceptable
from fusefuzz.targets.jobs import UnfusedJob

PASS_STYLES = ROOT / "tests" / "support" / "pass_styles.py"
ROUND_COUNT = 10
# By attribute of pass_styles.py, how its author would apply it to a ModelProto. None of them changes a Gemm.
DIRECT_CALLS = {
    "replace_operator": lambda function, model: function(model),
    "ir_pass": lambda ir_pass, model: onnx_ir.to_proto(ir_pass(onnx_ir.from_proto(model)).model),
    "rule_set": lambda rules, model: onnx_ir.to_proto(
        onnxscript.rewriter.RewritePass(rules)(onnx_ir.from_proto(model)).model
    ),
}
COUNTING_COMMAND = """
import shutil, sys
shutil.copyfile(*sys.argv[1:3])
with open(sys.argv[3], "a") as log:
    log.write(".")
"""


def measure_seconds(function, *arguments):
    start_time = time.perf_counter()
    return function(*arguments), time.perf_counter() - start_time


def generate_programs():
    config = CampaignConfig(seed=0, family_specs=create_family_specs(["gemm"], []))
    plan, max_opset = create_unguided_plan(config), create_evaluator(Target()).runner.executor.target_info.max_opset
    rounds = [generate_round(config, max_opset, index, plan, Counter()) for index in range(ROUND_COUNT)]
    return [program.generated.compiled for programs in rounds for program in programs]


def measure_overhead_seconds(attribute, value, programs):
    """Return the time to evaluate a program, less that of the pass alone and of onnxruntime on both sides."""
    evaluator = create_evaluator(Target(f"{PASS_STYLES}:{attribute}"))
    verdicts = evaluator.evaluate_programs([EvaluationRequest(compiled) for compiled in programs])
    programs = [compiled for compiled, verdict in zip(programs, verdicts) if is_acceptable(verdict)]
    _, total = measure_seconds(evaluator.evaluate_programs, [EvaluationRequest(compiled) for compiled in programs])
    results = evaluator.runner.run_jobs([UnfusedJob(entry.serialized_model, entry.inputs) for entry in programs])
    models = [onnx.ModelProto.FromString(compiled.serialized_model) for compiled in programs]
    own = math.fsum(measure_seconds(DIRECT_CALLS[attribute], value, model)[1] for model in models)
    return (total - own - 2 * math.fsum(result.seconds for result in results)) / len(programs)


def print_command_batching():
    directory = create_temporary_directory()
    (directory / "copy_model.py").write_text(COUNTING_COMMAND)
    command = shlex.join([sys.executable, str(directory / "copy_model.py")])
    target = f"command:{command} {{input}} {{output}} {shlex.quote(str(directory / 'calls'))}"
    result = run_fusefuzz("run", "--target", target, "--seed", 0, "--jobs", 1)
    print(f"a command: {result.summary['programs'] / (directory / 'calls').stat().st_size:.1f} programs per call")


@pin_to_one_core()
@raise_gc_threshold()
def print_rows():
    generate_programs()
    programs, seconds = measure_seconds(generate_programs)
    print(f"generating a fresh program: {seconds / len(programs) * 1e3:.2f} ms")
    passes = runpy.run_path(PASS_STYLES)
    for attribute in DIRECT_CALLS:
        milliseconds = measure_overhead_seconds(attribute, passes[attribute], programs) * 1e3
        print(f"{attribute}: {milliseconds:.2f} ms per program beyond generation, the pass and onnxruntime")
    print_command_batching()
