"""The coverage and failure statistics of a round, from which the scheduler plans later rounds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..oracle.verdict import Failed
from ..strategies.generation import COMPOSED_KEY, GeneratedProgram
from .corpus import CorpusCandidate
from .costs import CostTable, measure_size
from .operator_pairs import OperatorPairCoverage
from .pass_guidance import FeatureCoverage


@dataclass
class RoundFeedback:
    # By family: traced programs that fired a pass given with --pass, or without that option, that were changed.
    relevant_counts: Counter[str] = field(default_factory=Counter)
    failed_counts: Counter[str] = field(default_factory=Counter)
    # By family: programs that passed static validation and were rejected when executed.
    rejected_counts: Counter[str] = field(default_factory=Counter)
    # By (pass, family): programs on which the pass fired.
    fired_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # (family, fired pass, mutation)
    combinations: set[tuple[str, str, str]] = field(default_factory=set)
    # (family, normalized message)
    failure_modes: set[tuple[str, str]] = field(default_factory=set)
    # By (pass, family): programs on which the rewrite of the pass was observed.
    rewrite_sample_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The relevant programs that did not fail. `merge` omits them, because the corpus keeps those that it needs.
    corpus_candidates: list[CorpusCandidate] = field(default_factory=list)
    family_costs: CostTable = field(default_factory=CostTable)
    mutation_costs: CostTable = field(default_factory=CostTable)
    operator_pairs: OperatorPairCoverage = field(default_factory=OperatorPairCoverage)
    features: FeatureCoverage = field(default_factory=FeatureCoverage)

    def record_cost(self, family_name: str, generated: GeneratedProgram, has_failed: bool) -> None:
        size = measure_size(generated.compiled.program)
        self.family_costs.record_program([family_name], size, has_failed)
        self.mutation_costs.record_program(generated.mutations, size, has_failed)

    def record_trace(
        self, family_name: str, is_relevant: bool, fired_passes: Sequence[str], mutations: Sequence[str]
    ) -> None:
        self.relevant_counts[family_name] += is_relevant
        self.fired_counts.update((name, family_name) for name in fired_passes)
        self.combinations.update((family_name, name, mutation) for name in fired_passes for mutation in mutations)

    def record_failure(self, family_name: str, mutations: Sequence[str], verdict: Failed) -> None:
        self.failed_counts[family_name] += 1
        # A composed program may have failed in the pattern of the other family.
        if COMPOSED_KEY not in mutations:
            self.failure_modes.add((family_name, verdict.normalized_message))

    def merge(self, other: RoundFeedback) -> None:
        self.relevant_counts.update(other.relevant_counts)
        self.failed_counts.update(other.failed_counts)
        self.rejected_counts.update(other.rejected_counts)
        self.fired_counts.update(other.fired_counts)
        self.rewrite_sample_counts.update(other.rewrite_sample_counts)
        self.combinations |= other.combinations
        self.failure_modes |= other.failure_modes
        self.family_costs.merge(other.family_costs)
        self.mutation_costs.merge(other.mutation_costs)
        self.operator_pairs.merge(other.operator_pairs)
        self.features.merge(other.features)
