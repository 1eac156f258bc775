"""Guides a campaign toward the code of a user pass: by its operators at first, and then by its coverage."""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

import msgspec

from ..records.pass_coverage import CoveragePoint, PassCoverage, RuleCounts
from ..records.pass_hints import PassHints
from ..strategies.choice_protocol import ChoiceSequence
from ..strategies.choices import RandomChoiceSource
from ..strategies.family import Family
from ..strategies.generation import generate_program
from ..strategies.pass_patterns import create_pass_family
from ..strategies.registry import FAMILIES
from ..strategies.seed_models import create_partition_family
from ..targets.target import TargetInfo
from .config import CampaignConfig, PassExamples
from .corpus import merge_parents
from .family_loader import load_families

# The index of a coverage point, or a rule and the number of its pattern's nodes that were matched.
Feature = int | tuple[str, int]

# The programs of each family from which its operators are estimated. Generating them takes about a second in all.
SAMPLES_PER_FAMILY = 4
# More than the built-in families, whose samples every campaign of a process shares.
MAX_SAMPLED_FAMILY_COUNT = 512
# The related families do not depend on the runtime, and every supported one loads this opset.
RELATED_FAMILY_COUNT, SAMPLE_OPSET = 4, 21
# For each three starting programs from the most related families, a search takes this many from the derived family.
PASS_FAMILY_START_COUNT = 6
# About the sum of the weights of the built-in families.
EXAMPLE_FAMILY_WEIGHT = 100.0
# A pass that names more operators than this, such as a constant folder, is specific to none.
MAX_GUIDING_OPERATORS = 60
# The weight for the coverage of the pass is divided among this many features: those that the fewest programs reached.
RARE_FEATURE_COUNT = 8
# A family that reaches a feature with at least this rate receives the feature's whole weight.
FULL_WEIGHT_RATE = 0.1


def load_campaign_families(config: CampaignConfig) -> dict[str, Family]:
    """Return the selected families, or by default the built-in ones and those that are derived from the pass."""
    derived_families = [] if config.family_specs else list_starting_families(config.pass_hints)[:1]
    if config.pass_examples:
        derived_families.append(_create_example_family(config.pass_examples))
    return load_families(config.family_specs) | {family.name: family for family in derived_families}


@cache
def list_starting_families(encoded_hints: str) -> list[Family]:
    """Return the family that is derived from the pass and then the related ones, each repeated by its probability."""
    if not encoded_hints:
        return []
    hints = msgspec.json.decode(encoded_hints, type=PassHints)
    affinities = compute_operator_affinities(FAMILIES, hints.operators)
    related_names = sorted(affinities, key=lambda name: -affinities[name])[:RELATED_FAMILY_COUNT]
    related_families = [FAMILIES[name] for name in related_names]
    pass_family = create_pass_family(hints, related_families)
    if not pass_family:
        return []
    return [pass_family for _ in range(PASS_FAMILY_START_COUNT)] + related_families[:1] + related_families[:2]


@lru_cache(maxsize=1)
def _create_example_family(examples: PassExamples) -> Family:
    family = create_partition_family(examples.family_name, examples.serialized_programs)
    return replace(family, weight=EXAMPLE_FAMILY_WEIGHT)


def precompute_operator_samples() -> None:
    """Call this before forking the workers of a user pass, each of which would otherwise repeat it."""
    for family in FAMILIES.values():
        _sample_operators(family)


@lru_cache(maxsize=MAX_SAMPLED_FAMILY_COUNT)
def _sample_operators(family: Family) -> list[set[str]]:
    """Return the operators of each of a few programs of `family`."""
    samples = []
    for seed in range(SAMPLES_PER_FAMILY):
        # A rejection gives no sample. A defect in a user's family is reported by the first round that draws it.
        with contextlib.suppress(Exception):
            program = generate_program(RandomChoiceSource(seed), family, SAMPLE_OPSET, mutate=False).compiled.program
            samples.append({node.op for node in program.nodes})
    return samples


def compute_operator_affinities(families: Mapping[str, Family], operators: Collection[str]) -> dict[str, float]:
    """Return fractions by family. Each operator has an equal share, divided among the families that generate it."""
    if not 0 < len(operators) <= MAX_GUIDING_OPERATORS:
        return {}
    scores: dict[str, Counter[str]] = {operator: Counter() for operator in operators}
    for name, family in families.items():
        for sample in _sample_operators(family):
            shared = sorted(sample.intersection(operators))
            for operator in shared:
                # A program that has several of the operators is far more likely to match.
                scores[operator][name] += len(shared) ** 3
    affinities: dict[str, float] = {}
    generated_scores = [by_family for by_family in scores.values() if by_family]
    for by_family in generated_scores:
        for name, score in by_family.items():
            affinities[name] = affinities.get(name, 0.0) + score / by_family.total() / len(generated_scores)
    return affinities


@dataclass
class FeatureCoverage:
    # By (feature, family): the number of programs that reached the feature, and the choices of one.
    hit_counts: Counter[tuple[Feature, str]] = field(default_factory=Counter)
    parents: dict[tuple[Feature, str], ChoiceSequence] = field(default_factory=dict)
    rule_counts: dict[str, RuleCounts] = field(default_factory=dict)

    def record_program(self, family_name: str, coverage: Mapping[str, Any], parent: ChoiceSequence | None) -> None:
        """`coverage` is the `pass_coverage` of a verdict."""
        features: list[Feature] = list(coverage.get("points", ()))
        for name, fields in coverage.get("rules", {}).items():
            counts = RuleCounts(**fields)
            self.rule_counts[name] = self.rule_counts.get(name, RuleCounts()) + counts
            features.append((name, -1 if counts.matches else counts.partial_node_count))
        for feature in features:
            self.hit_counts[feature, family_name] += 1
        if parent:
            merge_parents(self.parents, {(feature, family_name): parent for feature in features})

    def merge(self, other: FeatureCoverage) -> None:
        """The summary accumulates `rule_counts`, so they are omitted."""
        self.hit_counts.update(other.hit_counts)
        merge_parents(self.parents, other.parents)

    def count_by_feature(self) -> Counter[Feature]:
        totals: Counter[Feature] = Counter()
        for (feature, _), count in self.hit_counts.items():
            totals[feature] += count
        return totals

    def to_record(self, target_info: TargetInfo) -> PassCoverage:
        totals = self.count_by_feature()
        points = [CoveragePoint(*point, totals[index]) for index, point in enumerate(target_info.coverage_points)]
        return PassCoverage(points, {name: self.rule_counts.get(name, RuleCounts()) for name in target_info.rules})

    def compute_weight_fractions(self, program_counts: Counter[str]) -> dict[tuple[Feature, str], float]:
        """Divide a weight of at most 1 among the rarest features, and among the families that reach each."""
        by_feature: dict[Feature, dict[str, int]] = {}
        for (feature, name), count in self.hit_counts.items():
            by_feature.setdefault(feature, {})[name] = count
        # The lines of one block have the same counts, and are one feature here.
        distinct = {tuple(counts.items()): feature for feature, counts in by_feature.items()}
        rarest = sorted(distinct.values(), key=lambda feature: sum(by_feature[feature].values()))[:RARE_FEATURE_COUNT]
        fractions: dict[tuple[Feature, str], float] = {}
        for feature in rarest:
            rates = {name: count / (program_counts[name] + 2) for name, count in by_feature[feature].items()}
            divisor = max(sum(rates.values()), FULL_WEIGHT_RATE) * RARE_FEATURE_COUNT
            fractions |= {(feature, name): rate / divisor for name, rate in rates.items()}
        return fractions
