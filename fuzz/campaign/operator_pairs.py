"""Coverage of the producer-consumer pairs among the operators that a user pass references.

A pass with a narrow pattern may fire on one program in thousands. Favoring programs that contain such a pair finds
that program sooner.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from ..programs.program import Program
from ..strategies.choice_protocol import ChoiceSequence
from .corpus import merge_parents

# (producer operator, consumer operator)
OperatorPair = tuple[str, str]

# A pair that has not fired the pass after this many programs of one family, or of all families, is no longer favored.
MAX_ATTEMPTS_PER_FAMILY = 100
MAX_ATTEMPTS = 1500
# The weight is divided among at least this many pairs, so that the last open pair does not receive all of it.
MIN_WEIGHT_DIVISOR = 3


def find_operator_pairs(program: Program, referenced_operators: Collection[str]) -> set[OperatorPair]:
    nodes = [node for node in program.nodes if node.op in referenced_operators]
    producers = {name: node.op for node in nodes for name in node.outputs}
    return {(producers[name], node.op) for node in nodes for name in node.inputs if name in producers}


@dataclass
class OperatorPairCoverage:
    # By (family, pair): the number of programs that contained the pair, and the choices of one.
    attempt_counts: Counter[tuple[str, OperatorPair]] = field(default_factory=Counter)
    parents: dict[tuple[str, OperatorPair], ChoiceSequence] = field(default_factory=dict)
    fired_pairs: set[OperatorPair] = field(default_factory=set)

    def record_program(
        self, family_name: str, pairs: set[OperatorPair], has_fired: bool, parent: ChoiceSequence | None
    ) -> None:
        if has_fired:
            self.fired_pairs |= pairs
        for pair in sorted(pairs):
            self.attempt_counts[family_name, pair] += 1
            if parent:
                merge_parents(self.parents, {(family_name, pair): parent})

    def merge(self, other: OperatorPairCoverage) -> None:
        self.attempt_counts.update(other.attempt_counts)
        merge_parents(self.parents, other.parents)
        self.fired_pairs |= other.fired_pairs

    def compute_weight_fractions(self) -> dict[tuple[str, OperatorPair], float]:
        """Give each open pair an equal fraction, divided equally among the families that generate it."""
        total_attempts: Counter[OperatorPair] = Counter()
        for (_, pair), count in self.attempt_counts.items():
            total_attempts[pair] += count
        open_keys = [
            (family_name, pair)
            for (family_name, pair), count in self.attempt_counts.items()
            if pair not in self.fired_pairs and count < MAX_ATTEMPTS_PER_FAMILY and total_attempts[pair] < MAX_ATTEMPTS
        ]
        family_counts = Counter(pair for _, pair in open_keys)
        divisor = max(len(family_counts), MIN_WEIGHT_DIVISOR)
        return {(family_name, pair): 1 / family_counts[pair] / divisor for family_name, pair in open_keys}
