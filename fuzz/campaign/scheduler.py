"""Plans each round from the feedback of earlier rounds. A plan depends only on round indices, never on timing."""

import math
import random
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..records.summary import Counts
from ..strategies.choice_protocol import ChoiceSequence
from ..strategies.family import Family
from ..strategies.pass_patterns import EXAMPLE_FAMILY_PREFIX, PASS_FAMILY_NAME
from ..strategies.registry import FAMILIES
from ..targets.spec import PassTracing, TargetSpec
from ..targets.target import TargetInfo
from .config import CampaignConfig
from .corpus import Corpus
from .costs import RUNS_PER_FAILURE
from .feedback import RoundFeedback
from .pass_guidance import compute_operator_affinities, load_campaign_families

# A plan ignores the rounds immediately before it, so that those can run concurrently. This lag starts small, to use
# feedback early, and grows by one every LAG_GROWTH_ROUNDS to what several dozen workers need.
INITIAL_LAG, MAX_LAG, LAG_GROWTH_ROUNDS = 2, 128, 3
# Each of the first rounds gives a new plan. Later ones change little, and planning them all would load the coordinator.
ROUNDS_PER_PLAN, EARLY_ROUND_COUNT = 4, 16
# Large enough that each stage runs with warm caches, and small enough that the first finding comes quickly.
ROUND_SIZE = 64
# Merged models need enough programs of each opset.
MERGING_ROUND_SIZE = 256
# A command needs one call for each opset of a round.
COMMAND_ROUND_SIZE = 640
# A family that fails or is rejected more often than this would invalidate too many merged models.
MAX_MERGEABLE_FAILURE_RATE = 0.04
# A traced program runs alone, at twice the cost. A family's trace interval therefore grows by one after each
# TRACES_PER_INTERVAL_STEP traced programs, up to a maximum that still gives enough feedback.
TRACES_PER_INTERVAL_STEP, MAX_TRACE_INTERVAL = 8, 16
# A plan is sent with each round, so it holds a sample of the corpus: about one entry for each program that it plans.
PARENTS_PER_PLAN = MERGING_ROUND_SIZE * ROUNDS_PER_PLAN
# Tracing a rewriter takes three or more further calls. The interval applies after this many programs of a family, which
# is about the number of its forms.
RERUN_TRACE_INTERVAL, FULLY_TRACED_PROGRAM_COUNT = 4, 24

# A pass is rare until it has fired this often. The weight of the families that aim at it is multiplied meanwhile.
RARE_FIRED_COUNT, RARE_PASS_FACTOR = 2, 3
# Per program, so that the novelty rate reflects about the last hundred programs of a family.
NOVELTY_DECAY = 0.99
# The minimum weight factor of a family, because a mutation may still make the pass fire.
MIN_WEIGHT_FACTOR = 0.005
# The prior counts of relevant programs for a family that aims at a pass given with --pass, and for one that does not.
# One family competes with over a hundred, and may fire its pass in only one program of twenty.
RELATED_FAMILY_PRIOR, UNRELATED_FAMILY_PRIOR = 20, 0.05
# Rare bugs occur near other bugs, so each distinct failure mode adds to the weight of its family, up to a limit.
FAILURE_MODE_BONUS, MAX_FAILURE_MODES = 0.75, 12
# The bonus reaches its full size after this many programs. Until then, common bugs saturate triage.
BONUS_RAMP_PROGRAMS = 40_000
# Weights are divided by a power of the cost. With 1, each family gets equal time, so the cheap bugs come first. The
# exponent falls to this along the same ramp, because large patterns and frequent failures hide further bugs.
FINAL_COST_EXPONENT = 0.25
# Only a sample of the programs with a mutation is evaluated if they cost this multiple of the median.
MAX_MUTATION_COST_RATIO = 1.25
# The weight that a family gets for its operators is halved after this many programs, when feedback says more.
AFFINITY_HALF_LIFE_PROGRAMS = 100
# The weight of the family that is derived from a user pass, relative to the sum of the other weights.
# It is halved after this many programs have fired the pass.
PASS_FAMILY_FRACTION, PASS_FAMILY_HALF_LIFE_PROGRAMS = 0.4, 20
# Its programs take this many times as long as others, because it searches for shapes that fit.
PASS_FAMILY_RELATIVE_COST = 3
# The weight of the examples of a user pass is halved after this many programs. They still dominate if no other family
# fires the pass, and otherwise leave the campaign to those that do.
EXAMPLE_HALF_LIFE_PROGRAMS = 200


@dataclass(frozen=True)
class RoundPlan:
    family_weights: Mapping[str, float]
    # The passes to trace even if that costs further runs.
    traced_passes: Sequence[str] = ()
    reasons_with_example: frozenset[str] = frozenset()
    # By family, the corpus entries to derive programs from.
    parents: Mapping[str, Sequence[ChoiceSequence]] = field(default_factory=dict)
    # By family: one program in this many is traced. The default is 1.
    trace_intervals: Mapping[str, int] = field(default_factory=dict)
    # The families whose untraced programs run in merged models.
    mergeable_families: frozenset[str] = frozenset()
    # By (pass, family), the rewrites that have been observed.
    rewrite_sample_counts: Mapping[tuple[str, str], int] = field(default_factory=dict)
    # By mutation, the probability that a program with it is evaluated. The default is 1.
    mutation_probabilities: Mapping[str, float] = field(default_factory=dict)
    min_program_count: int = ROUND_SIZE

    @property
    def program_count(self) -> int:
        """The number of programs to generate, including those that will be rejected."""
        is_merging = len(self.mergeable_families) > len(self.family_weights) / 2
        return MERGING_ROUND_SIZE if is_merging else self.min_program_count


def create_unguided_plan(config: CampaignConfig) -> RoundPlan:
    return RoundPlan({name: family.weight for name, family in load_campaign_families(config).items()})


def get_feedback_round_count(round_index: int) -> int:
    """Return the number of leading rounds whose feedback determines the plan of round `round_index`."""
    lag = min(INITIAL_LAG + round_index // LAG_GROWTH_ROUNDS, MAX_LAG)
    return _round_down_to_plan(max(round_index - lag, 0))


def _round_down_to_plan(round_count: int) -> int:
    return round_count if round_count < EARLY_ROUND_COUNT else round_count // ROUNDS_PER_PLAN * ROUNDS_PER_PLAN


def create_scheduler(config: CampaignConfig, target_info: TargetInfo) -> Scheduler:
    families, passes = load_campaign_families(config), config.target.select_enabled_passes(target_info.passes)
    affinities = compute_operator_affinities(families, target_info.referenced_operators)
    return Scheduler(
        families, config.target.spec, passes, config.target_passes, guided=config.guided, affinities=affinities
    )


class Scheduler:
    def __init__(
        self,
        families: Mapping[str, Family],
        spec: TargetSpec,
        passes: Sequence[str],
        target_passes: Sequence[str] = (),
        *,
        guided: bool = True,
        affinities: Mapping[str, float] | None = None,
    ) -> None:
        """`affinities` gives a fraction to each family that generates the operators of a user pass."""
        self._affinities = affinities or {}
        self._families, self._passes, self._target_passes, self._guided = families, passes, target_passes, guided
        self._traces_all_passes = spec.pass_tracing is PassTracing.LOG
        # Weights follow the rate at which each family fires a pass. Otherwise they follow the rate of new coverage.
        self._weights_by_firing_rate = bool(target_passes) or not spec.has_dedicated_families
        self._balances_passes = not spec.has_dedicated_families and len(passes) > 1 and not target_passes
        self._has_single_pass = spec.is_user_pass and len(passes) == 1
        self._samples_reruns = spec.pass_tracing is PassTracing.RERUN and not target_passes
        self._seeks_given_pass = spec.is_user_pass or bool(target_passes)
        self._round_size = COMMAND_ROUND_SIZE if spec.starts_process else ROUND_SIZE
        self._counts, self._feedback = Counts(), RoundFeedback()
        # By family, with exponential decay: traced programs, and the new combinations that they showed.
        self._recent_trace_counts = dict.fromkeys(families, 0.0)
        self._recent_novelty_counts = dict.fromkeys(families, 0.0)
        self._failure_mode_counts: Counter[str] = Counter()
        self._corpus = Corpus()
        self._round_count = 0
        # By the number of rounds of feedback that they are based on.
        self._plans = {0: self._create_plan()}

    def get_plan(self, round_index: int) -> RoundPlan | None:
        """Return None until the feedback that the plan depends on has been recorded."""
        return self._plans.get(get_feedback_round_count(round_index))

    def record_feedback(self, counts: Counts, feedback: RoundFeedback) -> None:
        """Must be called once for each round, in order."""
        novelty_counts = Counter(name for name, _, _ in feedback.combinations - self._feedback.combinations)
        self._failure_mode_counts.update(name for name, _ in feedback.failure_modes - self._feedback.failure_modes)
        self._counts = self._counts.add_counts(counts)
        self._feedback.merge(feedback)
        for name, trace_count in counts.watched.items():
            decay = NOVELTY_DECAY**trace_count
            self._recent_trace_counts[name] = self._recent_trace_counts[name] * decay + trace_count
            self._recent_novelty_counts[name] = self._recent_novelty_counts[name] * decay + novelty_counts[name]
        self._corpus.add_candidates(feedback.corpus_candidates, self._counts.families)
        self._round_count += 1
        if self._round_count == _round_down_to_plan(self._round_count):
            oldest_needed = get_feedback_round_count(self._round_count)
            self._plans = {count: plan for count, plan in self._plans.items() if count >= oldest_needed}
            self._plans[self._round_count] = self._create_plan()

    def _uses_corpus(self, family_name: str) -> bool:
        """Fresh programs of a built-in family fire a built-in target anyway, and derived ones find no more bugs."""
        return self._seeks_given_pass or FAMILIES.get(family_name) is not self._families[family_name]

    def _create_plan(self) -> RoundPlan:
        rare_passes = [name for name in self._passes if self._counts.passes[name] < RARE_FIRED_COUNT]
        traced_passes = self._passes
        if not self._traces_all_passes:
            traced_passes = [*self._target_passes, *(name for name in rare_passes if name not in self._target_passes)]
        weights = {name: family.weight for name, family in self._families.items()}
        parents: dict[str, list[ChoiceSequence]] = {}
        if self._guided:
            weights = {name: self._compute_weight(family, rare_passes) for name, family in self._families.items()}
            if self._balances_passes:
                self._balance_passes(weights)
            parents = self._sample_parents(weights)
            self._favor_operator_pairs(weights, parents)
            self._favor_pass_code(weights, parents)
            if self._has_single_pass:
                self._favor_firing_families(weights)
        trace_intervals = self._compute_trace_intervals(rare_passes)
        unmergeable_counts = self._feedback.failed_counts + self._feedback.rejected_counts
        mergeable_families = frozenset(
            name
            for name in trace_intervals
            if self._traces_all_passes
            if unmergeable_counts[name] < MAX_MERGEABLE_FAILURE_RATE * self._counts.families[name]
        )
        return RoundPlan(
            family_weights=weights,
            traced_passes=tuple(traced_passes),
            reasons_with_example=frozenset(self._counts.tolerated),
            parents={name: entries for name, entries in parents.items() if self._uses_corpus(name)},
            trace_intervals=trace_intervals,
            mergeable_families=mergeable_families,
            rewrite_sample_counts=dict(self._feedback.rewrite_sample_counts),
            mutation_probabilities=self._compute_mutation_probabilities() if self._guided else {},
            min_program_count=self._round_size,
        )

    @property
    def _ramp_fraction(self) -> float:
        return min(self._counts.programs / BONUS_RAMP_PROGRAMS, 1) ** 2

    @property
    def _cost_exponent(self) -> float:
        return 1 - (1 - FINAL_COST_EXPONENT) * self._ramp_fraction

    def _compute_mutation_probabilities(self) -> dict[str, float]:
        """Sample the mutations that keep failing. Most of them trigger one bug, in a pass that every family fires."""
        table = self._feedback.mutation_costs
        costs = {key: table.estimate_cost(key) for key in table.program_counts}
        limit = MAX_MUTATION_COST_RATIO * statistics.median(costs.values() or [0])
        return {
            key: (limit / cost) ** self._cost_exponent
            for key, cost in costs.items()
            if cost > limit and table.failure_counts[key] > 1
        }

    def _sample_parents(self, weights: Mapping[str, float]) -> dict[str, list[ChoiceSequence]]:
        total_weight = sum(weights.values())
        sample_sizes = {name: math.ceil(PARENTS_PER_PLAN * weight / total_weight) for name, weight in weights.items()}
        return self._corpus.sample_parents(random.Random(self._round_count), sample_sizes)

    def _compute_weight(self, family: Family, rare_passes: Sequence[str]) -> float:
        """The constants in the denominators are pseudocounts, which smooth the rates of families with few programs."""
        name, program_count = family.name, self._counts.families[family.name]
        if name.startswith(EXAMPLE_FAMILY_PREFIX):
            return (
                family.weight * self._compute_firing_factor(family) / (1 + program_count / EXAMPLE_HALF_LIFE_PROGRAMS)
            )
        if self._weights_by_firing_rate:
            # A failure is nearly always a hit of an existing finding, and costs the time of several programs.
            failure_rate = self._feedback.failed_counts[name] / (program_count + 10)
            return family.weight * (self._compute_firing_factor(family) / (1 + RUNS_PER_FAILURE * failure_rate))
        if not self._round_count:
            return family.weight
        bonus = self._ramp_fraction * FAILURE_MODE_BONUS * min(self._failure_mode_counts[name], MAX_FAILURE_MODES)
        novelty_rate = (self._recent_novelty_counts[name] + 1) / (self._recent_trace_counts[name] + 5)
        rarity_factor = 1 if set(rare_passes).isdisjoint(family.aims) else RARE_PASS_FACTOR
        cost_factor = self._feedback.family_costs.estimate_cost(name) ** self._cost_exponent
        return float((family.weight + bonus) * (1 + 2 * min(novelty_rate, 1)) * rarity_factor / cost_factor)

    def _compute_firing_factor(self, family: Family) -> float:
        prior_count = 1.0
        if self._target_passes:
            is_related = not set(self._target_passes).isdisjoint(family.aims)
            prior_count = RELATED_FAMILY_PRIOR if is_related else UNRELATED_FAMILY_PRIOR
        relevant_count = self._feedback.relevant_counts[family.name]
        firing_rate = (relevant_count + prior_count) / (self._counts.families[family.name] + 2)
        # The square root favors a family that has fired once in hundreds of programs, so that this one is mutated.
        return float(MIN_WEIGHT_FACTOR + (firing_rate**0.5 if relevant_count else firing_rate))

    def _balance_passes(self, weights: dict[str, float]) -> None:
        """Add equal weight for each pass that has fired, so that passes which fire everywhere do not dominate."""
        rates_by_pass: dict[str, dict[str, float]] = {}
        costs = self._feedback.family_costs
        for (pass_name, family_name), count in self._feedback.fired_counts.items():
            total_cost = (self._counts.families[family_name] + 2) * costs.estimate_run_cost(family_name)
            rates_by_pass.setdefault(pass_name, {})[family_name] = count / total_cost
        weight_per_pass = sum(weights.values()) / max(len(rates_by_pass), 1)
        for rates in rates_by_pass.values():
            for family_name, rate in rates.items():
                weights[family_name] += weight_per_pass * rate / sum(rates.values())

    def _favor_firing_families(self, weights: dict[str, float]) -> None:
        """Once a single pass has fired, half of the programs come from the families that fire it."""
        self._balance_passes(weights)
        if PASS_FAMILY_NAME in weights and any(name != PASS_FAMILY_NAME for _, name in self._feedback.fired_counts):
            weights[PASS_FAMILY_NAME] /= PASS_FAMILY_RELATIVE_COST

    def _favor_operator_pairs(self, weights: dict[str, float], parents: dict[str, list[ChoiceSequence]]) -> None:
        coverage, total_weight = self._feedback.operator_pairs, sum(weights.values())
        parent_counts = {name: len(entries) for name, entries in parents.items()}
        for (name, pair), fraction in coverage.compute_weight_fractions().items():
            weights[name] += total_weight * fraction
            if parent := coverage.parents.get((name, pair)):
                # It is repeated, so that it is chosen as often as all parents that fired other passes together.
                parents.setdefault(name, []).extend([parent] * max(parent_counts.get(name, 0), 1))

    def _favor_pass_code(self, weights: dict[str, float], parents: dict[str, list[ChoiceSequence]]) -> None:
        """Add weight for the operators that a user pass names, for its pattern, and for its rarest branches."""
        features, total_weight, program_counts = self._feedback.features, sum(weights.values()), self._counts.families
        for name, affinity in self._affinities.items():
            weights[name] += total_weight * affinity / (1 + program_counts[name] / AFFINITY_HALF_LIFE_PROGRAMS)
        if PASS_FAMILY_NAME in weights:
            decay = 1 + self._feedback.relevant_counts.total() / PASS_FAMILY_HALF_LIFE_PROGRAMS
            weights[PASS_FAMILY_NAME] += total_weight * PASS_FAMILY_FRACTION / decay
        for (feature, name), fraction in features.compute_weight_fractions(program_counts).items():
            weights[name] += total_weight * fraction
            if parent := features.parents.get((feature, name)):
                entries = parents.setdefault(name, [])
                entries.extend([parent] * (1 + round(fraction * len(entries))))

    def _compute_trace_intervals(self, rare_passes: Sequence[str]) -> dict[str, int]:
        if self._samples_reruns:
            counts = self._counts.families
            return {name: RERUN_TRACE_INTERVAL for name in counts if counts[name] >= FULLY_TRACED_PROGRAM_COUNT}
        if self._weights_by_firing_rate:
            return {}
        return {
            name: min(1 + trace_count // TRACES_PER_INTERVAL_STEP, MAX_TRACE_INTERVAL)
            for name, trace_count in self._counts.watched.items()
            if trace_count >= TRACES_PER_INTERVAL_STEP and set(rare_passes).isdisjoint(self._families[name].aims)
        }
