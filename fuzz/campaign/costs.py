"""Estimates the CPU time that families and mutations take, triage included, in units of one small program.

The estimates come from sizes and counts and not from a clock, so that a seed determines the campaign.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..programs.program import Program

# This many nodes, or this many elements of inputs and weights, double the time of a program.
NODES_PER_UNIT, ELEMENTS_PER_UNIT = 15, 20_000
# A failure takes about this many runs of its program for each unit of that program's cost, because a larger program
# also has more edits to try. It is the mean of a triage and a match.
RUNS_PER_FAILURE = 40
# A failure rate starts at that of the default campaign, with the weight of this many programs.
PRIOR_FAILURE_RATE, PRIOR_PROGRAM_COUNT = 0.03, 10


@dataclass
class CostTable:
    """By family or by mutation."""

    program_counts: Counter[str] = field(default_factory=Counter)
    failure_counts: Counter[str] = field(default_factory=Counter)
    # The sum of `measure_size` over the programs.
    sizes: Counter[str] = field(default_factory=Counter)

    def record_program(self, keys: Sequence[str], size: int, has_failed: bool) -> None:
        for key in keys:
            self.program_counts[key] += 1
            self.failure_counts[key] += has_failed
            self.sizes[key] += size

    def merge(self, other: CostTable) -> None:
        self.program_counts.update(other.program_counts)
        self.failure_counts.update(other.failure_counts)
        self.sizes.update(other.sizes)

    def estimate_run_cost(self, key: str) -> float:
        return 1 + self.sizes[key] / ELEMENTS_PER_UNIT / max(self.program_counts[key], 1)

    def estimate_cost(self, key: str) -> float:
        """Return the expected cost of one more program with `key`, which may fail."""
        program_count, run_cost = self.program_counts[key], self.estimate_run_cost(key)
        failure_count = self.failure_counts[key] + PRIOR_FAILURE_RATE * PRIOR_PROGRAM_COUNT
        return run_cost * (1 + RUNS_PER_FAILURE * run_cost * failure_count / (program_count + PRIOR_PROGRAM_COUNT))


def measure_size(program: Program) -> int:
    """Return the elements of the inputs and weights, plus an equivalent number for the nodes."""
    element_count = sum(value.size for value in program.get_inputs_and_weights().values())
    return element_count + len(program.list_all_nodes()) * ELEMENTS_PER_UNIT // NODES_PER_UNIT
