"""Derives the choices of a new program from choice sequences of the corpus."""

import random
from collections.abc import Callable, Sequence

from .choice_protocol import VALUE_SEED_CHOICE_COUNT, ChoiceSequence
from .choices import REDRAWN, ReplayChoiceSource
from .generation import MUTATION_COUNTS

# The choices of each mutation. An empty segment becomes a random mutation.
Segments = list[Sequence[int]]
# Edits the segments of a parent in place, possibly with those of a donor.
SegmentEdit = Callable[[random.Random, Segments, ChoiceSequence], None]

MAX_MUTATION_COUNT = max(MUTATION_COUNTS)
# The probability that a choice of the pattern is drawn again is one of these. A pattern takes about twenty choices.
# Changing few keeps a narrow pass firing, and changing more leaves the forms that are known to be correct.
REDRAW_PROBABILITIES = (0.0, 0.0, 0.08, 0.08, 0.3)
# The opset is the first choice after the value seed. It selects the form of many operators, so it changes more often.
OPSET_REDRAW_PROBABILITY = 0.35
# The probability that the end of the pattern comes from another parent of the family.
PATTERN_SPLICE_PROBABILITY = 0.1


def append_mutation(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    segments.append(())


def append_two_mutations(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    segments.extend([(), ()])


def splice_mutations(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    """Insert the mutations of `donor`, which a pass has also survived, at any index."""
    index = rng.randint(0, len(segments))
    segments[index:index] = donor.mutations


def replace_mutation(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    delete_mutation(rng, segments, donor)
    segments.append(())


def redraw_mutation_arguments(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    """Apply one of the same mutations to another node, or with other values."""
    if segments:
        index = rng.randrange(len(segments))
        segments[index] = segments[index][:1]


def delete_mutation(rng: random.Random, segments: Segments, donor: ChoiceSequence) -> None:
    if segments:
        del segments[rng.randrange(len(segments))]


# Most rare bugs need three or more mutations, so most edits add one.
EDIT_WEIGHTS: dict[SegmentEdit, int] = {
    append_mutation: 8,
    append_two_mutations: 3,
    splice_mutations: 3,
    replace_mutation: 3,
    redraw_mutation_arguments: 2,
    delete_mutation: 1,
}


def mutate_choices(rng: random.Random, seed: int, parents: Sequence[ChoiceSequence]) -> ReplayChoiceSource:
    """Return the choices of a program like one of `parents`, which have one family. `seed` draws the new choices."""
    parent, donor = rng.choice(parents), rng.choice(parents)
    segments: Segments = list(parent.mutations)
    (edit,) = rng.choices(list(EDIT_WEIGHTS), list(EDIT_WEIGHTS.values()))
    edit(rng, segments, donor)
    while len(segments) > MAX_MUTATION_COUNT:
        delete_mutation(rng, segments, donor)
    count_segment = [MUTATION_COUNTS.index(len(segments))]
    return ReplayChoiceSource(seed, _mutate_pattern(rng, parent.pattern, donor.pattern), [count_segment, *segments])


def _mutate_pattern(rng: random.Random, pattern: bytes, donor_pattern: bytes) -> list[int]:
    if rng.random() < PATTERN_SPLICE_PROBABILITY:
        splice_index = rng.randint(0, len(pattern))
        pattern = pattern[:splice_index] + donor_pattern[splice_index:]
    redraw_probability = rng.choice(REDRAW_PROBABILITIES)
    probabilities = [1.0] * VALUE_SEED_CHOICE_COUNT + [OPSET_REDRAW_PROBABILITY if redraw_probability else 0.0]
    probabilities += [redraw_probability] * len(pattern)
    return [REDRAWN if rng.random() < probability else choice for choice, probability in zip(pattern, probabilities)]
