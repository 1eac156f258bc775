"""Compare the branch coverage of real passes after the same number of programs, with and without the feedback.

Usage: python benchmarks/pass_coverage.py [PROGRAM_COUNT [NAME...]]
Failures are not triaged, so the CPU time is that of the search and the rounds. One seed of each kind is printed.
"""

import dataclasses
import itertools
import math
import sys

import psutil
from harness import ROOT
from user_passes import measure_cpu_seconds

from fusefuzz import Target
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import get_target_info
from fusefuzz.campaign.pass_examples import search_campaign_examples
from fusefuzz.campaign.rounds import run_round
from fusefuzz.campaign.scheduler import create_scheduler
from fusefuzz.records.summary import Counts

LIBRARY_PASSES = ROOT / "benchmarks" / "library_passes.py"
TARGETS = {
    "onnx_ir": Target(f"{LIBRARY_PASSES}:IR_PASSES"),
    "rules": Target(f"{LIBRARY_PASSES}:REWRITE_RULES"),
    "ort_fusions": Target("onnxscript.rewriter.ort_fusions:optimize_for_ort"),
    "float16": Target("onnxruntime.transformers.float16:convert_float_to_float16", precision="float16"),
}
DEFAULT_PROGRAM_COUNT = 500


def run_rounds(target: Target, program_count: int, is_guided: bool) -> Counts:
    config = CampaignConfig(seed=0, target=target, max_programs=program_count, guided=is_guided)
    target_info, totals = get_target_info(target), Counts()
    if is_guided:
        config = dataclasses.replace(config, pass_hints=target_info.pass_hints)
        config = dataclasses.replace(config, pass_examples=search_campaign_examples(config, math.inf))
    failures = {}
    scheduler = create_scheduler(config, target_info)
    for round_index in itertools.count():
        if totals.programs >= program_count:
            break
        plan = scheduler.get_plan(round_index)
        result = run_round(config, round_index, plan, math.inf, program_count - totals.programs)
        scheduler.record_feedback(result.counts, result.feedback)
        for failure in result.failures:
            failures.setdefault((failure.verdict.normalized_message[:80], *failure.verdict.fired_passes), failure.seed)
        totals = totals.add_counts(result.counts)
    for kind, seed in failures.items():
        print("   ", *kind, seed)
    return totals


def main(program_count: int, names: list[str]) -> None:
    for name, is_guided in itertools.product(names or TARGETS, (False, True)):
        get_target_info(TARGETS[name])
        start_seconds = measure_cpu_seconds(psutil.Process())
        counts = run_rounds(TARGETS[name], program_count, is_guided)
        seconds, branches = measure_cpu_seconds(psutil.Process()) - start_seconds, counts.coverage.branches
        rule_count = sum(rule.rewrites > 0 for rule in counts.coverage.rules.values())
        print(
            f"{name}, {'with' if is_guided else 'without'} feedback: "
            f"{sum(point.count > 0 for point in branches)} of {len(branches)} branches, "
            f"{rule_count} of {len(counts.coverage.rules)} rules fired, {seconds:.0f} CPU s",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_PROGRAM_COUNT, sys.argv[2:])
