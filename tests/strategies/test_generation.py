import math

import pytest
from support import generate_programs

from fusefuzz import family
from fusefuzz.programs.errors import UNEXPECTED_EDIT_ERRORS, RejectionError
from fusefuzz.strategies.choices import RandomChoiceSource, ReplayChoiceSource
from fusefuzz.strategies.generation import COMPOSED_KEY, MUTATION_COUNTS, generate_program
from fusefuzz.strategies.registry import FAMILIES, MUTATIONS

MAX_OPSET = 28


def generate(family, seed, **options):
    return generate_program(RandomChoiceSource(seed), family, MAX_OPSET, **{"compose": False} | options)


def test_family_newer_than_the_target_is_rejected():
    with pytest.raises(RejectionError, match="unsupported"):
        generate_program(RandomChoiceSource(0), FAMILIES["containers"], max_opset=14)


def test_program_without_nodes_is_rejected():
    with pytest.raises(RejectionError, match="computes-nothing"):
        generate(family(name="empty")(lambda builder: builder.input([2])), seed=0, mutate=False)


def test_only_unmodified_programs_keep_their_expectations():
    @family(reference=True)
    def relu(builder):
        builder.expect("ReluFusion")
        return builder.Relu(builder.draw_pattern_input())

    programs = [generate(relu, seed, compose=True) for seed in range(60)]
    outcomes = {(bool(each.mutations), each.expected_passes, each.has_reference) for each in programs}
    assert outcomes == {(False, ("ReluFusion",), True), (True, (), False)}


@pytest.mark.parametrize(("name", "expected"), [("gelu", True), ("attention", False)])
def test_only_composable_families_are_composed(name, expected):
    programs = filter(None, generate_programs(name, 40, compose=True))
    assert any(COMPOSED_KEY in generated.mutations for generated in programs) == expected


def test_recorded_segments_repeat_the_applied_mutations():
    gelu = FAMILIES["gelu"]
    programs = [generate(gelu, seed) for seed in range(40)]
    assert sum(len(generated.mutations) > 1 for generated in programs) > 3
    for generated in programs:
        pattern, mutations = generated.choices
        choices = ReplayChoiceSource(0, pattern, [[MUTATION_COUNTS.index(len(mutations))], *mutations])
        assert generate_program(choices, gelu, MAX_OPSET, compose=False).mutations == generated.mutations


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_mutations_respect_the_tensor_size_limit(is_symbolic):
    @family()
    def outer_product(builder):
        x, y = builder.input([2, 2, 2, 1, 1, 1]), builder.input([2, 2, 2])
        builder.program.symbolic_dims = {y.name: ("a", "b", "c")} if is_symbolic else {}
        return x * y

    output_sizes = set()
    for seed in range(1500):
        inputs = list(generate(outer_product, seed).compiled.inputs.values())
        output_sizes.add(math.prod(array.size for array in inputs[:2]))
    assert 2**6 < max(output_sizes) < 17**6


@pytest.mark.slow
def test_every_mutation_is_applied_and_none_raises_an_unexpected_error():
    error_counts = UNEXPECTED_EDIT_ERRORS.copy()
    applied_keys = set()
    for number in range(1, 61):
        # Each family gets at least five programs, and more only while a mutation is missing.
        if number > 5 and applied_keys == {*MUTATIONS, COMPOSED_KEY}:
            break
        for index, name in enumerate(FAMILIES):
            try:
                # The later mutations run on programs that are not validated, and may be malformed.
                choices = ReplayChoiceSource(index * 1000 + number, [], [[MUTATION_COUNTS.index(4)]])
                applied_keys.update(generate_program(choices, FAMILIES[name], MAX_OPSET).mutations)
            except RejectionError:
                continue
    assert applied_keys == {*MUTATIONS, COMPOSED_KEY}
    assert not UNEXPECTED_EDIT_ERRORS - error_counts
