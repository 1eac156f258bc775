"""Lists the samples to generate for a model. A model may reject a size, so each sample has several alternatives."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx

from ..programs.input_generation import FLAG_BIT_COUNT, Distribution, InputRecipe, Padding
from ..programs.input_shapes import DimensionRole, ShapeSpace, SizeAssignment

Sizes = Mapping[str, int]

BATCH, CACHE, IMAGE_SIDE, LENGTH = DimensionRole
# Primes just above powers of two, which no vector width, block size or fixed limit divides. The next one is tried
# if a position table is too short.
LONG_SIZES = (1031, 263, 131, 37, 17)
# Beyond this size a model has real weights, and so many operations for each input element.
MAX_LIGHT_MODEL_BYTES = 1 << 18
# For an axis that must be a multiple of something, or that is already long.
LONG_SIZE_FACTORS = (4, 2)
# Sizes for an axis that must be divisible or has a minimum, as in an image pyramid and an audio model.
DIVISIBLE_SIZE = 48
MINIMUM_LENGTHS = (512, 16_000)
# The number of variables that are also varied one at a time.
MAX_SEPARATELY_VARIED = 6
# The range of the factor on each size in the samples that --samples adds.
RANDOM_SIZE_FACTORS = (0.25, 8.0)


@dataclass(frozen=True)
class Variation:
    """How one sample differs from the first."""

    # In order of preference, changes to the sizes. If the model rejects them all, the sizes stay unchanged.
    size_alternatives: Sequence[Sizes] = field(default_factory=tuple)
    padding: Padding = Padding.RIGHT
    distribution: Distribution = Distribution.NORMAL

    def generate_recipes(self, first: InputRecipe, variation_index: int) -> Iterator[InputRecipe]:
        first_flags = first.flags or 0
        for sizes in (*self.size_alternatives, {}):
            for flags in (first_flags ^ variation_index, first_flags):
                yield InputRecipe(first.assignment.replace_sizes(sizes), self.padding, self.distribution, flags)


def choose_max_long_size(model: onnx.ModelProto, size_bytes: int, *, is_small_model: bool) -> int:
    """The envelope repeats each run dozens of times, so one run must take well under a second."""
    if not is_small_model or size_bytes > MAX_LIGHT_MODEL_BYTES:
        return LONG_SIZES[2]
    # The cost of attention is quadratic in the length.
    has_attention = any(node.op_type == "Softmax" or "Attention" in node.op_type for node in model.graph.node)
    return LONG_SIZES[1] if has_attention else LONG_SIZES[0]


def generate_first_recipes(space: ShapeSpace) -> Iterator[InputRecipe]:
    """Yield the alternatives for the first sample, from distinct sizes to those that the most models accept."""
    for assignment in _generate_assignments(space):
        yield InputRecipe(assignment, flags=0)
        yield InputRecipe(assignment, flags=2**FLAG_BIT_COUNT - 1)
    # An input may index a table that the analysis did not find.
    for assignment in _generate_assignments(space):
        yield InputRecipe(assignment, Padding.NONE, Distribution.POSITIVE, flags=0)


def _generate_assignments(space: ShapeSpace) -> Iterator[SizeAssignment]:
    typical, all_constraints = space.get_typical_sizes(), list(space.generate_constraints())
    batch_of_one = dict.fromkeys(space.select_variables(BATCH), 1)
    named_constraints, axis_constraints, *other_constraints = all_constraints
    yield SizeAssignment(typical, named_constraints)
    yield SizeAssignment(typical, axis_constraints)
    # Fused attention operators take a cache together with several tokens only for a batch of 1.
    yield SizeAssignment(typical | batch_of_one, named_constraints)
    for constraints in other_constraints:
        yield SizeAssignment(typical, constraints)
    ones, sides = dict.fromkeys(typical, 1), space.select_variables(LENGTH, IMAGE_SIDE) or list(typical)
    size_changes = [
        batch_of_one,
        dict(zip(typical, reversed(typical.values()))),
        {name: DIVISIBLE_SIZE * (index + 1) for index, name in enumerate(sides)},
        *({**ones, name: length} for length in MINIMUM_LENGTHS for name in sides[:MAX_SEPARATELY_VARIED]),
        batch_of_one | dict.fromkeys(space.select_variables(CACHE), 0),
        batch_of_one | dict.fromkeys(sides, MINIMUM_LENGTHS[0]),
        ones,
    ]
    for constraints in all_constraints:
        for sizes in size_changes:
            yield SizeAssignment(typical | sizes, constraints)


def list_variations(
    space: ShapeSpace, first: SizeAssignment, max_long_size: int, *, is_small_model: bool
) -> list[Variation]:
    """A small model is cheap to run, so it gets more. Long sizes come last, because their failures reduce slowly."""

    def select_free(*roles: DimensionRole) -> list[str]:
        return [name for name in space.select_variables(*roles) if name not in first.constraints]

    def list_long_sizes(names: Sequence[str]) -> list[Sizes]:
        return _list_long_sizes(space, first, names, [size for size in LONG_SIZES if size <= max_long_size])

    variables, batches, caches = select_free(*DimensionRole), select_free(BATCH), select_free(CACHE)
    lengths, others = select_free(LENGTH), select_free(LENGTH, CACHE, IMAGE_SIDE)
    separate = variables[:MAX_SEPARATELY_VARIED]
    short_sizes = dict(zip([*lengths, *caches, *batches], itertools.count(2)))
    distributions = list(Distribution) if is_small_model else [Distribution.POSITIVE]
    variations = [
        Variation([dict.fromkeys(batches, 1)], Padding.NONE),
        Variation([short_sizes], Padding.LEFT),
        Variation([dict.fromkeys(variables, 1), dict.fromkeys([*batches, *lengths], 1)], Padding.NONE),
        Variation([dict.fromkeys(caches, 0)]),
        *(Variation([{name: 1}], Padding.RIGHT if name in caches else Padding.NONE) for name in separate),
        *(Variation(distribution=distribution) for distribution in distributions),
        # These differ from the first sample only in their flags.
        *(Variation() for _ in range(2**FLAG_BIT_COUNT)),
    ]
    # Comparing long outputs is most of the time that a large model takes.
    small_batch = {} if is_small_model else dict.fromkeys(batches, 1)
    variations.append(
        Variation([{**small_batch, **sizes} for sizes in list_long_sizes(others or batches)], Padding.LEFT)
    )
    if is_small_model and len(variables) > 1:
        variations += [Variation(list_long_sizes([name])) for name in separate]
    return variations


def _list_long_sizes(
    space: ShapeSpace, first: SizeAssignment, names: Sequence[str], long_sizes: Sequence[int]
) -> list[Sizes]:
    alternatives: list[Sizes] = [
        {name: size + 2 * index for index, name in enumerate(names)}
        for size in long_sizes
        if all(size > first.sizes[name] for name in names)
    ]
    alternatives += [{name: first.sizes[name] * factor for name in names} for factor in LONG_SIZE_FACTORS]
    # The user's upper bound is tested whatever its size.
    maximums = {name: space.size_ranges[name][1] for name in names if name in space.size_ranges}
    return [*({**sizes, **maximums} for sizes in alternatives), *alternatives]


def generate_random_variations(
    space: ShapeSpace, first: SizeAssignment, rng: np.random.Generator
) -> Iterator[Variation]:
    """Yield variations without end."""
    paddings, distributions = list(Padding), list(Distribution)
    while True:
        sizes = {}
        for name, size in first.sizes.items():
            minimum, maximum = space.size_ranges.get(name) or [max(size * factor, 1) for factor in RANDOM_SIZE_FACTORS]
            sizes[name] = int(rng.integers(int(minimum), int(maximum), endpoint=True))
        yield Variation([sizes], paddings[rng.integers(len(paddings))], distributions[rng.integers(len(distributions))])
