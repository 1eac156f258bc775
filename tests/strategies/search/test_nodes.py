import numpy as np
from support import parse_program

from fusefuzz.strategies.builder import Builder
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.search.nodes import is_valid_program, repair_program


def repair_graph(graph, weight_shape, input_shape):
    program, builder = parse_program(graph, x=np.ones(input_shape)), Builder(RandomChoiceSource(0), 17)
    program.weights["w"] = np.ones(weight_shape, np.float32)
    assert not is_valid_program(program)
    builder.adopt_program(program)
    repair_program(builder)
    assert is_valid_program(builder.program)
    return builder.program


def test_repair_redraws_only_operand_that_does_not_fit():
    program = repair_graph("(float[2,3] x) => (float[2,3] y) { t = Neg(x) y = Add(t, w) }", [7], [2, 3])
    assert ([node.op for node in program.nodes], program.inputs["x"].shape) == (["Neg", "Add"], (2, 3))


def test_repair_adapts_convolution_to_its_weight():
    graph = "(float[1,4,5] x) => (float[1,2,5] y) { y = Conv <group = 2, strides = [1]> (x, w) }"
    program = repair_graph(graph, [2, 1, 3, 3], [1, 4, 5])
    assert (program.weights["w"].shape, program.inputs["x"].shape) == ((2, 1, 3, 3), (1, 2, 5, 3))
