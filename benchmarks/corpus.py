"""Compare the injected faults that the generator catches with and without its corpus, in equal numbers of programs.

Usage: python benchmarks/corpus.py [SUBSTRING OF A FAULT'S NAME...]
"""

import itertools
import math
import sys
from dataclasses import replace

from fault_injection import load_fault_names
from harness import FUSION_PASSES

from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.pools import raise_gc_threshold
from fusefuzz.campaign.rounds import run_round
from fusefuzz.campaign.scheduler import create_scheduler
from fusefuzz.targets.executor import get_executor
from fusefuzz.targets.target import Target

SEEDS = (1, 2, 3)
# A few seconds of a campaign, so that the harder faults are often missed.
MAX_PROGRAM_COUNT = 1000


def is_fault_caught(fault_name: str, seed: int, use_corpus: bool) -> bool:
    """Only the built-in families are used, so that the search for examples does not hide the difference."""
    config = CampaignConfig(seed=seed, target=Target(f"{FUSION_PASSES}:{fault_name}"))
    scheduler, program_count = create_scheduler(config, get_executor(config.target).target_info), 0
    for round_index in itertools.count():
        plan = scheduler.get_plan(round_index)
        result = run_round(config, round_index, plan if use_corpus else replace(plan, parents={}), math.inf)
        program_count += result.counts.programs
        if result.failures or program_count >= MAX_PROGRAM_COUNT:
            break
        scheduler.record_feedback(result.counts, result.feedback)
    return bool(result.failures)


@raise_gc_threshold()
def main(substrings: list[str]) -> None:
    names = [name for name in load_fault_names() if not substrings or any(text in name for text in substrings)]
    caught_counts = dict.fromkeys(itertools.product((True, False), SEEDS), 0)
    for name, (use_corpus, seed) in itertools.product(names, list(caught_counts)):
        caught_counts[use_corpus, seed] += is_fault_caught(name, seed, use_corpus)
    for use_corpus, label in ((True, "with"), (False, "without")):
        print(f"{label} the corpus: {[caught_counts[use_corpus, seed] for seed in SEEDS]} of {len(names)} faults")


if __name__ == "__main__":
    main(sys.argv[1:])
