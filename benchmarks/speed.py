"""Measure the speed of each command, as ratios to a baseline measured in the same run.

Usage: python benchmarks/speed.py [PART...]
All parts together take about 80 minutes.
"""

import importlib.util
import json
import shutil
import statistics
import sys
import time
from collections import Counter
from functools import partial

import model_size
import pass_overhead
import plain_loop
import previous_release
import soak
from harness import create_temporary_directory, pin_to_one_core, run_fusefuzz
from hypothesis import HealthCheck, given, seed, settings

from fusefuzz import Target, assert_equivalent, program_strategy
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.round_generation import generate_round
from fusefuzz.campaign.scheduler import create_unguided_plan
from fusefuzz.oracle.evaluator import create_evaluator
from fusefuzz.oracle.merged_models import screen_merged_models
from fusefuzz.oracle.verdict import Failed

# Enough that start-up is a small share of the time, as it is for users.
CONV_ACT_PROGRAM_COUNT = 10_000
PLAIN_LOOP_PROGRAM_COUNT = 2000
ASSERTION_EXAMPLE_COUNT = 500
MERGED_ROUND_COUNT = 30
# The smallest count that has a median and a range.
REPEAT_COUNT = 3
# As in a nightly job, most findings recur in every campaign and a few are unique to one.
MERGED_CAMPAIGN_COUNT, FINDINGS_PER_CAMPAIGN, RECURRING_FINDING_COUNT = 100, 100, 90


def print_ratio(label, measure_rate, baseline_label, measure_baseline, repeat_count=1):
    """The speed of a shared machine drifts, so the baseline is measured before and after each rate."""
    baselines, ratios = [measure_baseline()], []
    for _ in range(repeat_count):
        rate = measure_rate()
        baselines.append(measure_baseline())
        ratios.append(rate / statistics.mean(baselines[-2:]))
    print(
        f"{label}: {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}) "
        f"{baseline_label}, which ran {min(baselines):.0f} to {max(baselines):.0f} programs per second"
    )


def measure_conv_act_rate(*options):
    arguments = ("run", "--family", "conv-act", "--seed", 0, "--max-programs", CONV_ACT_PROGRAM_COUNT, *options)
    return run_fusefuzz(*arguments).programs_per_second


def benchmark_throughput():
    measure_baseline = partial(plain_loop.measure_programs_per_cpu_second, PLAIN_LOOP_PROGRAM_COUNT)
    with pin_to_one_core():
        measure_rate = partial(measure_conv_act_rate, "--jobs", 1)
        print_ratio("conv-act", measure_rate, "the plain loop", measure_baseline, REPEAT_COUNT)


def benchmark_scaling():
    measure_two_jobs = partial(measure_conv_act_rate, "--jobs", 2)
    print_ratio("--jobs 2", measure_two_jobs, "--jobs 1", partial(measure_conv_act_rate, "--jobs", 1))
    if importlib.util.find_spec("distributed"):
        import distributed

        with distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
            measure_dask = partial(measure_conv_act_rate, "--scheduler", cluster.scheduler_address)
            print_ratio("Dask, two workers", measure_dask, "--jobs 2", measure_two_jobs)


def benchmark_merged_models():
    """Count the programs that fail alone and pass in a merged model, with every family merged."""
    config, evaluator = CampaignConfig(seed=0), create_evaluator(Target())
    max_opset, plan = evaluator.runner.executor.target_info.max_opset, create_unguided_plan(config)
    failing_count = hidden_count = 0
    for round_index in range(MERGED_ROUND_COUNT):
        generated = generate_round(config, max_opset, round_index, plan, Counter())
        programs = {index: program.generated.compiled for index, program in enumerate(generated)}
        failing = {index for index in programs if isinstance(evaluator.evaluate_program(programs[index]), Failed)}
        failing_count += len(failing)
        hidden_count += len(failing & screen_merged_models(evaluator, programs).keys())
    print(f"{hidden_count} of {failing_count} programs that fail alone pass in a merged model")


def measure_example_milliseconds(test_body):
    @seed(0)
    @settings(
        max_examples=ASSERTION_EXAMPLE_COUNT, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(program_strategy("conv-act", twists=False))
    def run_examples(program):
        test_body(program)

    start_time = time.perf_counter()
    run_examples()
    return (time.perf_counter() - start_time) / ASSERTION_EXAMPLE_COUNT * 1e3


def run_until_first_finding():
    return run_fusefuzz("run", "--family", "gather-range", "--seed", 0, "--max-findings", 1)


def benchmark_latency():
    commands = {
        "--help": ("--help",),
        "a campaign of one program": ("run", "--max-programs", 1, "--family", "gelu"),
        "replay of one finding": ("replay", run_until_first_finding().output_directory),
    }
    for label, arguments in commands.items():
        print(f"{label}: {statistics.median(run_fusefuzz(*arguments).seconds for _ in range(REPEAT_COUNT)):.2f} s")
    milliseconds = measure_example_milliseconds(assert_equivalent) - measure_example_milliseconds(lambda program: None)
    print(f"assert_equivalent under @given: {milliseconds:.1f} ms per example")


def write_synthetic_campaign(template, campaign_index):
    """Write a campaign directory that holds copies of the template's finding under different ids."""
    directory, finding = create_temporary_directory(), template.findings[0]
    suffixes = [
        index if index < RECURRING_FINDING_COUNT else f"{campaign_index}-{index}"
        for index in range(FINDINGS_PER_CAMPAIGN)
    ]
    ids = [f"bug-{suffix}" for suffix in suffixes]
    for finding_id in ids:
        copy = shutil.copytree(
            template.output_directory / "findings" / finding["id"], directory / "findings" / finding_id
        )
        (copy / "finding.json").write_text(json.dumps(finding | {"id": finding_id}))
    summary = template.summary | {"findings": ids, "campaigns": [str(campaign_index)]}
    (directory / "summary.json").write_text(json.dumps(summary))
    return directory


def benchmark_merge():
    template = run_until_first_finding()
    directories = [write_synthetic_campaign(template, index) for index in range(MERGED_CAMPAIGN_COUNT)]
    seconds = run_fusefuzz("merge", *directories).seconds
    print(f"merge of {MERGED_CAMPAIGN_COUNT} campaigns of {FINDINGS_PER_CAMPAIGN} findings: {seconds:.1f} s")


PARTS = {
    "discovery": previous_release.print_discovery,
    "faults": previous_release.print_fault_detection,
    "throughput": benchmark_throughput,
    "scaling": benchmark_scaling,
    "merged-models": benchmark_merged_models,
    "latency": benchmark_latency,
    "user-passes": pass_overhead.print_rows,
    "model-size": model_size.print_rows,
    "merge": benchmark_merge,
    "soak": partial(soak.main, soak.DEFAULT_MINUTES, None, []),
}

if __name__ == "__main__":
    for part_name in sys.argv[1:] or PARTS:
        PARTS[part_name]()
