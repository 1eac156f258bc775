import numpy as np

from fusefuzz.strategies.mutations import broadcasts

BIAS = "(float[2,3] x) => (float[2,3] y) <float[3] w = {1,2,3}> { y = Add(x, w) }"


def get_operand_shapes(program):
    arrays = program.get_inputs_and_weights()
    return tuple(arrays[name].shape for name in program.nodes[-1].inputs)


def test_resize_array_keeps_the_first_element_and_usually_changes_the_others(builder):
    arrays = [broadcasts.resize_array(builder, np.zeros((), np.float32), [3]) for _ in range(20)]
    assert {tuple(array) for array in arrays} == {(0, 0, 0), (0, 1, 1)}


def test_increase_operand_rank(mutate, parse):
    shapes = set(map(get_operand_shapes, mutate(broadcasts.increase_operand_rank, parse(BIAS))))
    assert shapes == {((2, 3), (1, 3)), ((2, 3), (1, 1, 3)), ((1, 2, 3), (3,))}


def test_convert_inputs_to_scalars(mutate, parse):
    shapes = set(map(get_operand_shapes, mutate(broadcasts.convert_inputs_to_scalars, parse(BIAS))))
    assert shapes == {((), ()), ((), (1,))}


def test_change_broadcast_shape(mutate, parse):
    shapes = set(map(get_operand_shapes, mutate(broadcasts.change_broadcast_shape, parse(BIAS))))
    assert {operand for data, operand in shapes if data == (2, 3)} == {(), (1,), (2, 1), (2, 3)}


def test_make_operand_larger_than_data(mutate, parse):
    shapes = set(map(get_operand_shapes, mutate(broadcasts.make_operand_larger_than_data, parse(BIAS))))
    assert shapes == {((2, 3), (2, 1, 3)), ((1, 3), (2, 3)), ((2, 1), (3,)), ((2, 2, 3), (3,))}


def test_collapse_dimension(mutate, parse):
    shapes = set(map(get_operand_shapes, mutate(broadcasts.collapse_dimension, parse(BIAS))))
    assert shapes == {((1, 3), (3,)), ((2, 1), (3,)), ((2, 3), (1,))}


def test_broadcast_symbolic_dimension(mutate, parse):
    graph = "(float[3] a, float[3] b) => (float[3] y) { y = Add(a, b) }"
    programs = mutate(broadcasts.broadcast_symbolic_dimension, parse(graph))
    assert set(map(get_operand_shapes, programs)) == {((1,), (3,)), ((3,), (1,))}
    declared = {tuple(program.symbolic_dims[name] for name in program.nodes[0].inputs) for program in programs}
    assert declared == {(("n1",), ("n3",)), (("n3",), ("n1",)), ((None,), (None,))}
