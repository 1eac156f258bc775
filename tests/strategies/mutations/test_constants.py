import numpy as np
import pytest
from support import run_unfused

from fusefuzz.programs.build import compile_program
from fusefuzz.strategies.mutations import constants

SCALE = "(float[2] x) => (float[2] y) <float w = {4}> { y = Mul(x, w) }"
PAD = "(float[2,2] x) => (float[3,4] y) <int64[4] pads = {1,2,0,0}> { y = Pad(x, pads) }"


def get_second_operand(program):
    return program.get_inputs_and_weights()[program.nodes[-1].inputs[1]]


def test_set_special_values_saturates_to_the_dtype(mutate, parse):
    programs = mutate(constants.set_special_values, parse("(int8[2] x) => (int8[2] y) { y = Neg(x) }"), 100)
    assert {tuple(program.inputs["x"]) for program in programs} >= {(-1, -2), (0, 0), (1, 1), (30, 60), (127, 127)}


def test_change_scalar(mutate, parse):
    programs = mutate(constants.change_scalar, parse(SCALE))
    assert {get_second_operand(program).item() for program in programs} == {6, 5, 8, -4, 0, 1, 2}


def test_perturb_scalar(mutate, parse):
    values = {get_second_operand(program).item() for program in mutate(constants.perturb_scalar, parse(SCALE))}
    assert sorted(values) == pytest.approx([4, 4.002, 4.04])


def test_change_index(mutate, parse):
    graph = "(float[9] x) => (float y) <int64 index = {5}> { y = Gather(x, index) }"
    programs = mutate(constants.change_index, parse(graph))
    assert {get_second_operand(program).item() for program in programs} == {0, -1, 1, 6, 4, -5}


def test_override_index_keeps_the_declared_shapes(mutate, parse):
    for program in mutate(constants.override_index, parse(PAD), 10):
        assert program.weights["pads"].tolist() == [1, 2, 0, 0] != program.inputs["pads"].tolist()
        assert run_unfused(compile_program(program)).outputs["0"].shape == (3, 4)


def test_convert_constant_to_input_keeps_the_operand_value(mutate, parse, describe):
    programs = mutate(constants.convert_constant_to_input, parse(SCALE))
    assert {(describe(each), each.inputs["w"].item()) for each in programs} == {
        ("Mul(x, w)", 4),
        ("Mul(x, Neg(w))", -4),
    }
    assert not any(program.weights for program in programs)


def test_override_constant(mutate, parse):
    graph = "(float[2] x) => (float[2] y) <float[2] w = {4, 0}> { y = Mul(x, w) }"
    (program,) = mutate(constants.override_constant, parse(graph), 1)
    assert (program.weights["w"].tolist(), program.inputs["w"].tolist()) == ([4, 0], [6, 1])


def test_convert_to_constant_nodes(mutate, parse, describe):
    programs = mutate(constants.convert_to_constant_nodes, parse(SCALE))
    assert set(map(describe, programs)) == {"Mul(x, Constant())"}
    attributes = {(key, float(value)) for program in programs for key, value in program.nodes[0].attrs.items()}
    assert attributes == {("value", 4), ("value_float", 4)}


def test_use_typed_storage(mutate, parse):
    source = parse(SCALE)
    source.uses_raw_data = True
    (program,) = mutate(constants.use_typed_storage, source, 1)
    np.testing.assert_array_equal(compile_program(program).model.graph.initializer[0].float_data, [4])


def test_insert_node_after_constant(describe_mutations):
    expected = {"Mul(x, Identity(w))", "Mul(x, Cast(w))", "Mul(x, Reshape(w, constant))"}
    assert describe_mutations(constants.insert_node_after_constant, SCALE) == expected


def test_share_weight(describe_mutations):
    expected = {"Mul(x, w); Add(w, input)", "Mul(x, w); Mul(input, w)", "Mul(x, w); w"}
    assert describe_mutations(constants.share_weight, SCALE) == expected
