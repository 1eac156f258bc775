import numpy as np
import pytest

from fusefuzz.programs import dtypes
from fusefuzz.programs.errors import NotApplicableError, RejectionError
from fusefuzz.programs.program import Node, Program


@pytest.mark.parametrize(("low", "high"), [(3, 3), (-2, 2), (0, 299)])
def test_integer_covers_its_inclusive_range(builder, low, high):
    assert {builder.integer(low, high) for _ in range(5000)} == set(range(low, high + 1))


def test_pick_without_options_rejects_the_program(builder):
    with pytest.raises(RejectionError, match="nothing-to-choose-from"):
        builder.pick([])


def test_usually_returns_the_first_argument_three_times_in_four(builder):
    draws = [builder.usually("a", "b", "c") for _ in range(2000)]
    assert set(draws) == {"a", "b", "c"}
    assert draws.count("a") == pytest.approx(1500, abs=80)


@pytest.mark.parametrize(("opset", "expected"), [(10, {0, 1}), (11, {-2, -1, 0, 1})])
def test_axis_is_negative_only_from_opset_11(create_builder, opset, expected):
    builder = create_builder(opset=opset)
    assert {builder.axis(2) for _ in range(100)} == expected


def test_uniform_size_overrides_drawn_sizes(builder):
    builder.uniform_size = 7
    assert builder.sizes(3) == [7, 7, 7]


@pytest.mark.parametrize(
    ("value", "expected"), [(1.5, "float16"), (2, "int64"), ([], "int64"), (True, "bool"), (np.zeros(1), "float64")]
)
def test_constant_infers_its_dtype(builder, value, expected):
    builder.float_dtype = dtypes.FLOAT16
    assert builder.constant(value).dtype == expected


def test_reflected_operator_keeps_the_operand_order(builder):
    x = builder.input([2])
    y = np.ones(2, np.float32) - x
    (node,) = builder.program.nodes
    assert (node.op, node.inputs[1], node.outputs) == ("Sub", x.name, [y.name])


@pytest.mark.parametrize(("opset", "input_count", "attributes"), [(11, 1, {"axes": [0]}), (13, 2, {})])
def test_attribute_becomes_an_input_where_the_opset_requires(create_builder, opset, input_count, attributes):
    builder = create_builder(opset=opset)
    assert builder.Unsqueeze(builder.input([3]), axes=[0]).shape == (1, 3)
    (node,) = builder.program.nodes
    assert (len(node.inputs), node.attrs) == (input_count, attributes)


def test_none_omits_operands_and_attributes(builder):
    builder.Clip(builder.input([2]), None, 1.0)
    builder.Softmax(builder.input([2]), None, axis=None)
    clip, softmax = builder.program.nodes
    assert [bool(name) for name in clip.inputs] == [True, False, True]
    assert (len(softmax.inputs), softmax.attrs) == (1, {})


def test_symbolic_shape_rejects_the_program(builder):
    x = builder.input([2])
    builder.program.symbolic_dims[x.name] = ("N",)
    with pytest.raises(RejectionError, match="shape-not-known"):
        builder.Relu(x).shape  # noqa: B018


@pytest.mark.parametrize(
    ("shape", "within", "message"), [([2, -1], None, "negative dimension"), ([2], (0, -2), "empty range")]
)
def test_draw_values_checks_its_arguments(builder, shape, within, message):
    with pytest.raises(NotApplicableError, match=message):
        builder.draw_values(shape, int, within)


def test_pattern_input_is_the_previous_output_only_if_its_rank_matches(builder):
    previous_output = builder.input([2, 3])
    builder.previous_output = previous_output
    assert builder.draw_pattern_input(2) is previous_output
    builder.previous_output = previous_output
    assert builder.draw_pattern_input(4).rank == 4


def test_subgraph_copies_an_outer_tensor_that_it_returns(builder):
    x = builder.input([2])
    subgraph = builder.build_subgraph(lambda: [x])
    (node,) = subgraph.nodes
    assert (node.op, node.inputs, node.outputs) == ("Identity", [x.name], subgraph.outputs)
    assert not builder.program.nodes


def test_generated_names_avoid_those_of_an_adopted_program(builder):
    builder.adopt_program(Program([Node("Constant", [], ["t0_00"])]))
    assert builder.generate_name("t") == "t1_00"


def test_vary_returns_the_first_argument_nine_times_in_ten(builder):
    draws = [builder.vary("a", "b", "c") for _ in range(2000)]
    assert set(draws) == {"a", "b", "c"}
    assert draws.count("a") == pytest.approx(1800, abs=60)


def test_omit_outputs_keeps_the_indices_of_later_outputs(builder):
    y, mean, inverse_deviation = builder.ops("LayerNormalization", 3, builder.input([2, 3]), builder.weight([3]))
    builder.omit_outputs(mean)
    assert builder.program.nodes[-1].outputs == [y.name, "", inverse_deviation.name]
