"""Generates the programs of one round. Hypothesis draws the fresh ones, and the others derive from the corpus."""

import random
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..programs.errors import RejectionError, UsageError
from ..strategies.choice_mutation import mutate_choices
from ..strategies.choice_protocol import ChoiceSource
from ..strategies.choices import NAME_SUFFIX_COUNT, RandomChoiceSource
from ..strategies.family import Family
from ..strategies.generation import GeneratedProgram, generate_program
from ..strategies.hypothesis_bridge import HypothesisChoiceSource
from ..strategies.program_seed import ProgramSeed, compute_checksum
from ..strategies.registry import FAMILIES
from .config import CampaignConfig
from .pass_guidance import load_campaign_families
from .scheduler import RoundPlan

SEED_BITS = 40
# For a family that has corpus entries, the probability that a program derives from one of them.
PARENT_PROBABILITY = 0.75


@dataclass(frozen=True)
class RoundProgram:
    # Without its checksum, which few programs need.
    seed: ProgramSeed
    generated: GeneratedProgram
    has_parent: bool

    def get_checksummed_seed(self) -> ProgramSeed:
        return replace(self.seed, checksum=compute_checksum(self.generated.compiled))


@dataclass(frozen=True)
class _ProgramRequest:
    family: Family
    max_opset: int
    compose: bool
    random_seed: int
    # None for a fresh program.
    derived_choices: ChoiceSource | None

    def create_program(self, choices: ChoiceSource) -> RoundProgram:
        generated = generate_program(choices, self.family, self.max_opset, compose=self.compose)
        number, recorded_choices = self.random_seed % NAME_SUFFIX_COUNT, bytes(choices.recorded_choices)
        seed = ProgramSeed(self.family.name, self.max_opset, self.compose, number, recorded_choices)
        return RoundProgram(seed, generated, has_parent=self.derived_choices is not None)


def generate_round(
    config: CampaignConfig, max_opset: int, round_index: int, plan: RoundPlan, rejected: Counter[str]
) -> list[RoundProgram]:
    """Return the valid programs of a round, and count the others in `rejected`. The result is deterministic."""
    families = load_campaign_families(config)
    rng = random.Random(f"{config.seed}/{round_index}")
    names = rng.choices(list(plan.family_weights), list(plan.family_weights.values()), k=plan.program_count)
    requests = []
    # Processing the programs of one family together keeps the caches warm.
    for name in sorted(names):
        random_seed, parents = rng.getrandbits(SEED_BITS), plan.parents.get(name)
        is_derived = rng.random() < PARENT_PROBABILITY
        choices = mutate_choices(rng, random_seed, parents) if parents and is_derived else None
        requests.append(_ProgramRequest(families[name], max_opset, not config.family_specs, random_seed, choices))
    programs = [program for program in _create_programs(requests, rejected) if _is_selected(rng, plan, program)]
    # A limit on time or programs cuts off the end of a round, which must not always be the same families.
    rng.shuffle(programs)
    return programs


def _is_selected(rng: random.Random, plan: RoundPlan, program: RoundProgram) -> bool:
    probabilities = plan.mutation_probabilities
    return all(rng.random() < probabilities[key] for key in program.generated.mutations if key in probabilities)


def _create_programs(requests: Sequence[_ProgramRequest], rejected: Counter[str]) -> Iterator[RoundProgram]:
    fresh_results = _draw_fresh_programs([request for request in requests if not request.derived_choices])
    for request in requests:
        result = None if request.derived_choices else next(fresh_results)
        try:
            if isinstance(result, Exception):
                raise result
            # A fresh program has no result if it needs more choices than Hypothesis allows in one test case.
            yield result or request.create_program(request.derived_choices or RandomChoiceSource(request.random_seed))
        except RejectionError as rejection:
            rejected[rejection.reason] += 1
        except Exception as error:
            if FAMILIES.get(request.family.name) is request.family:
                raise
            raise _create_family_error(request.family, error) from None


def _draw_fresh_programs(requests: Sequence[_ProgramRequest]) -> Iterator[RoundProgram | Exception | None]:
    # Imported on use, because importing Hypothesis is slow.
    from ..strategies.hypothesis_backend import draw_with_sources

    sources = [RandomChoiceSource(request.random_seed) for request in requests]
    results = draw_with_sources(
        lambda draw, index: requests[index].create_program(HypothesisChoiceSource(draw, sources[index].name_suffix)),
        sources,
    )
    return map(results.get, range(len(requests)))


def _create_family_error(family: Family, error: Exception) -> UsageError:
    """Return the usage error for an exception in a user's family, with its line number."""
    filename = family.pattern.__code__.co_filename
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
    location = f" at {filename}, line {frames[-1].lineno}" if frames else ""
    return UsageError(f"The family {family.name} failed{location}: {type(error).__name__}: {error}")
