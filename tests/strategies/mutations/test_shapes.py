import pytest

from fusefuzz.programs.build import compile_program
from fusefuzz.strategies.mutations import shapes

CHAIN = "(float[2,3] x) => (float[2,3] y) { t = Relu(x) y = Neg(t) }"


@pytest.mark.parametrize(
    ("mutation", "expected"),
    [
        (shapes.make_dimension_empty, {(0, 3), (2, 0)}),
        (shapes.change_dimension_size, {(1, 3), (3, 3), (17, 3), (2, 1), (2, 2), (2, 17)}),
        (shapes.change_input_rank, {(2, 2, 3), (3,), ()}),
    ],
    ids=lambda value: getattr(value, "key", ""),
)
def test_mutation_changes_the_input_shape(mutate, parse, mutation, expected):
    assert {program.inputs["x"].shape for program in mutate(mutation, parse(CHAIN))} == expected


def test_make_dimensions_symbolic(mutate, parse):
    declared = {program.symbolic_dims["x"] for program in mutate(shapes.make_dimensions_symbolic, parse(CHAIN))}
    assert declared == {("n2", 3), (2, "n3"), ("n2", "n3"), (None, None)}


def test_hide_input_rank(mutate, parse, describe):
    (program,) = mutate(shapes.hide_input_rank, parse(CHAIN), 1)
    assert describe(program) == "Neg(Relu(Reshape(x, input)))"
    assert compile_program(program).types["t"].dims is None


def test_toggle_value_info(mutate, parse):
    source = parse(CHAIN)
    source.has_value_info = True
    (program,) = mutate(shapes.toggle_value_info, source, 1)
    assert compile_program(source).model.graph.value_info
    assert not compile_program(program).model.graph.value_info


def test_large_dimension_stays_within_its_limit(mutate, parse):
    vector = parse("(float[2,3] x) => (float[2,3] y) { y = Relu(x) }")
    square = parse("(float[2,2] x) => (float[2,2] y) { y = Relu(x) }")
    vector_sizes = {max(program.inputs["x"].shape) for program in mutate(shapes.make_dimension_large, vector, 30)}
    square_sizes = {max(program.inputs["x"].shape) for program in mutate(shapes.make_dimension_large, square, 30)}
    assert vector_sizes == set(shapes.LARGE_SIZES)
    assert square_sizes == {40, 300}
