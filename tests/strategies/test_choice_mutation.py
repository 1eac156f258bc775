import random

import pytest

from fusefuzz.strategies import choice_mutation
from fusefuzz.strategies.choice_mutation import MAX_MUTATION_COUNT, mutate_choices
from fusefuzz.strategies.choice_protocol import VALUE_SEED_CHOICE_COUNT, ChoiceSequence
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.registry import FAMILIES


def generate(choices):
    return generate_program(choices, FAMILIES["gelu"], 28, compose=False)


def derive_program(parent, seed):
    return generate(mutate_choices(random.Random(seed), seed, [parent.choices]))


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (choice_mutation.append_mutation, [[b"ab", ()]]),
        (choice_mutation.append_two_mutations, [[b"ab", (), ()]]),
        (choice_mutation.splice_mutations, [[b"ab", b"cd"], [b"cd", b"ab"]]),
        (choice_mutation.replace_mutation, [[()]]),
        (choice_mutation.redraw_mutation_arguments, [[b"a"]]),
        (choice_mutation.delete_mutation, [[]]),
    ],
)
def test_segment_edit(edit, expected):
    segments = [b"ab"]
    edit(random.Random(0), segments, ChoiceSequence(b"", (b"cd",)))
    assert segments in expected


def test_child_copies_most_pattern_choices_but_not_the_value_seed():
    choices = mutate_choices(random.Random(0), 1, [ChoiceSequence(bytes(200))])
    indices = [choices.draw_index(256) for _ in range(200)]
    assert all(indices[:VALUE_SEED_CHOICE_COUNT]) and 120 < indices.count(0) < 195


def test_many_children_keep_the_mutations_of_their_parent_and_add_more():
    parents = [generated for seed in range(100) if (generated := generate(RandomChoiceSource(seed))).mutations]
    pairs = [(parent.mutations, derive_program(parent, seed).mutations) for seed, parent in enumerate(parents)]
    extended_count = sum(len(child) > len(parent) and child[: len(parent)] == parent for parent, child in pairs)
    assert extended_count > 0.4 * len(pairs) > 15


def test_generations_accumulate_mutations_up_to_the_limit():
    generated, mutation_counts = generate(RandomChoiceSource(0)), []
    for seed in range(60):
        generated = derive_program(generated, seed)
        mutation_counts.append(len(generated.mutations))
    assert max(mutation_counts) == MAX_MUTATION_COUNT
