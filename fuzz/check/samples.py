"""Generates the samples on which a model runs without optimization."""

import itertools
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..programs.errors import UsageError
from ..programs.input_generation import MAX_INPUT_ELEMENTS, InputGenerator, InputRecipe, count_elements
from ..programs.program import Array
from ..records.reasons import Symptom
from ..targets.jobs import ExecutionResult
from .sample_plan import Variation, generate_first_recipes, generate_random_variations, list_variations

# Each attempt loads the model.
MAX_FIRST_SAMPLE_ATTEMPTS = 40
# Under any other error, such as a load error, no other sizes are tried.
INPUT_DEPENDENT_ERRORS = (Symptom.RUN_ERROR, Symptom.CRASH)
# A later sample has at most this many elements, or this multiple of the first sample's. Long sizes on every axis of a
# volume would otherwise take gigabytes.
MAX_VARIATION_ELEMENTS = 1 << 19
MAX_VARIATION_ELEMENT_FACTOR = 16
# A sample of more elements takes seconds to transfer, so there is no second one unless an option asks for it.
MAX_REPEATED_ELEMENTS = 1 << 24
# Unusual values can keep a loop from ending, so a later sample is abandoned after this multiple of the first's time.
VARIATION_TIMEOUT_FACTOR = 100
MIN_VARIATION_TIMEOUT_SECONDS = 10.0
# A check runs each sample about ten times, so a long size is replaced by a shorter one if one run would take longer
# than this. Inputs up to this multiple of the first sample's are always tried.
MAX_ESTIMATED_RUN_SECONDS = 10.0
MAX_UNTIMED_GROWTH_FACTOR = 4
MAX_PRINTED_DESCRIPTIONS = 6


@dataclass(frozen=True)
class Sample:
    # The path of the input file, or "sample 1" and so on.
    label: str
    inputs: dict[str, Array]
    unfused_result: ExecutionResult
    # The sizes and the kind of values of a generated sample.
    description: str = ""


@dataclass
class SampleSearch:
    generator: InputGenerator
    # Runs the model without optimization on the given inputs, within the given seconds or the default timeout.
    run_unfused: Callable[[dict[str, Array], float | None], ExecutionResult]
    is_small_model: bool
    max_long_size: int
    seed: int = 0
    # The description of each sample that did not run, as an ordered set.
    rejected_descriptions: dict[str, None] = field(default_factory=dict)
    _attempted_keys: set[Hashable] = field(default_factory=set)
    _attempt_count: int = 0
    # The recipe and the duration of each sample that has run, starting with the first.
    _durations: list[tuple[InputRecipe, float]] = field(default_factory=list)

    def create_initial_inputs(self) -> dict[str, Array]:
        """Return the inputs that are tried first. Raise UsageError if no inputs can be generated."""
        recipes = list(generate_first_recipes(self.generator.shape_space))
        recipe = next((recipe for recipe in recipes if self._count_elements(recipe) <= MAX_INPUT_ELEMENTS), recipes[0])
        return self.generator.generate_inputs(recipe, np.random.default_rng([self.seed, 0]))

    def generate_samples(self, sample_count: int | None) -> Iterator[Sample]:
        """Yield samples that run. If there is none, yield only the first one that was tried, with its error."""
        first_recipe, first_sample, seconds = self._find_first_sample()
        yield first_sample
        if not first_sample.unfused_result.error and first_sample.inputs:
            later_samples = self._generate_later_samples(first_recipe, seconds, is_unbounded=sample_count is not None)
            yield from itertools.islice(later_samples, None if sample_count is None else sample_count - 1)

    def _find_first_sample(self) -> tuple[InputRecipe, Sample, float]:
        """Return a recipe, its sample, and the time that the sample took."""
        recipes = self._select_new(generate_first_recipes(self.generator.shape_space), MAX_INPUT_ELEMENTS)
        first_attempt = None
        for recipe in itertools.islice(recipes, MAX_FIRST_SAMPLE_ATTEMPTS):
            start_time = time.monotonic()
            sample = self._run_recipe(recipe, 1, None)
            attempt = recipe, sample, time.monotonic() - start_time
            first_attempt = first_attempt or attempt
            if not sample.unfused_result.error:
                return attempt
            if sample.unfused_result.error not in INPUT_DEPENDENT_ERRORS:
                break
        if not first_attempt:
            raise UsageError("No sizes satisfy the model's dimension expressions. Use --inputs or --dim.")
        return first_attempt

    def _generate_later_samples(
        self, first: InputRecipe, first_seconds: float, *, is_unbounded: bool
    ) -> Iterator[Sample]:
        space, sample_number = self.generator.shape_space, 2
        timeout_seconds = max(MIN_VARIATION_TIMEOUT_SECONDS, VARIATION_TIMEOUT_FACTOR * first_seconds)
        max_elements = max(MAX_VARIATION_ELEMENTS, MAX_VARIATION_ELEMENT_FACTOR * self._count_elements(first))
        if not is_unbounded:
            max_elements = min(max_elements, MAX_REPEATED_ELEMENTS)
        has_size_range = any(minimum < maximum for minimum, maximum in space.size_ranges.values())
        if has_size_range:
            max_elements = MAX_INPUT_ELEMENTS
        planned = list_variations(space, first.assignment, self.max_long_size, is_small_model=self.is_small_model)
        extra: Iterable[Variation] = ()
        if is_unbounded:
            extra = generate_random_variations(space, first.assignment, np.random.default_rng(self.seed))
        successful_keys = {self._get_key(first)}
        for index, variation in enumerate(itertools.chain(planned, extra), start=1):
            for recipe in variation.generate_recipes(first, index):
                key = self._get_key(recipe)
                if index > len(planned):
                    # The sizes may repeat from here on, with other random values.
                    self._attempted_keys -= successful_keys
                elif key in successful_keys:
                    break
                if not any(self._select_new([recipe], min(max_elements, MAX_INPUT_ELEMENTS))):
                    continue
                if not (is_unbounded or has_size_range) and self._exceeds_time_limit(recipe):
                    continue
                sample = self._run_recipe(recipe, sample_number, timeout_seconds)
                if not sample.unfused_result.error:
                    successful_keys.add(key)
                    sample_number += 1
                    yield sample
                    break

    def _select_new(self, recipes: Iterable[InputRecipe], max_elements: float) -> Iterator[InputRecipe]:
        for recipe in recipes:
            if self._get_key(recipe) not in self._attempted_keys and self._count_elements(recipe) <= max_elements:
                yield recipe

    def _exceeds_time_limit(self, recipe: InputRecipe) -> bool:
        """The lowest estimate is used, because a duration can include the loading of the model."""
        if self._compute_growth(self._durations[0][0], recipe) <= MAX_UNTIMED_GROWTH_FACTOR:
            return False
        estimates = (seconds * self._compute_growth(earlier, recipe) for earlier, seconds in self._durations)
        return min(estimates) > MAX_ESTIMATED_RUN_SECONDS

    def _compute_growth(self, earlier: InputRecipe, recipe: InputRecipe) -> float:
        """Return the largest factor by which an input has more elements under `recipe` than under `earlier`."""
        old, new = (self.generator.shape_space.compute_shapes(entry.assignment) or {} for entry in (earlier, recipe))
        return max((math.prod(new[name]) / max(math.prod(old[name]), 1) for name in new), default=1.0)

    def _count_elements(self, recipe: InputRecipe) -> float:
        shapes = self.generator.shape_space.compute_shapes(recipe.assignment)
        return math.inf if shapes is None else count_elements(shapes)

    def _get_key(self, recipe: InputRecipe) -> Hashable:
        """Return what distinguishes the samples of two recipes for this model."""
        shapes = self.generator.shape_space.compute_shapes(recipe.assignment) or {}
        return tuple(shapes.values()), *self.generator.describe_values(recipe)

    def _run_recipe(self, recipe: InputRecipe, sample_number: int, timeout_seconds: float | None) -> Sample:
        inputs = self.generator.generate_inputs(recipe, np.random.default_rng([self.seed, self._attempt_count]))
        self._attempt_count += 1
        self._attempted_keys.add(self._get_key(recipe))
        result = self.run_unfused(inputs, timeout_seconds)
        description = ", ".join(self.generator.describe_sizes(recipe) + self.generator.describe_values(recipe))
        if result.error:
            self.rejected_descriptions[description or "the declared shapes"] = None
        else:
            self._durations.append((recipe, result.seconds))
        return Sample(f"sample {sample_number}", inputs, result, description)


def format_descriptions(descriptions: Sequence[str]) -> str:
    text = "; ".join(descriptions[:MAX_PRINTED_DESCRIPTIONS])
    omitted_count = len(descriptions) - MAX_PRINTED_DESCRIPTIONS
    return f"{text}; and {omitted_count} more" if omitted_count > 0 else text
