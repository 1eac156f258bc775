import numpy as np
import pytest
from support import parse_program

from fusefuzz.programs import dtypes, edits
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.errors import NotApplicableError
from fusefuzz.programs.program import Program

RESHAPE = """(float[2,3] x) => (float[3,2] y) <int64[2] shape = {3, 2}, float[2] w = {1, 2}>
    { t = Reshape(x, shape) y = Add(t, w) }"""


@pytest.mark.parametrize(
    ("value", "expected_dtype"), [(1.5, np.float32), ([1, 2], np.int64), ([], np.int64), (np.ones(1), np.float64)]
)
def test_add_constant_chooses_dtype(value, expected_dtype):
    program = Program()
    assert program.weights[edits.add_constant(program, value)].dtype == expected_dtype


@pytest.mark.parametrize(("shape", "expected_dims"), [((4, 5), {"x": ("N", 5)}), ((4,), {})])
def test_set_tensor_value_updates_symbolic_dims(shape, expected_dims):
    program = parse_program("(float[N,2] x) => (float[N,2] y) { y = Neg(x) }", x=[[1, 2]])
    edits.set_tensor_value(program, "x", np.zeros(shape, np.float32))
    assert program.symbolic_dims == expected_dims


def test_set_tensor_value_keeps_default_of_overridden_initializer():
    program = parse_program("(float[2] x) => (float[2] y) <float[2] x = {1, 2}> { y = Neg(x) }", x=[5, 6])
    edits.set_tensor_value(program, "x", np.zeros(3, np.int8))
    np.testing.assert_array_equal(program.weights["x"], np.int8([1, 2, 1]), strict=True)
    assert program.inputs["x"].tolist() == [0, 0, 0]


def test_set_tensor_value_changes_constant_node():
    program = parse_program("() => (float y) { y = Constant<value_float=1.0>() }")
    edits.set_tensor_value(program, "y", np.float32(7))
    assert program.nodes[0].attrs == {"value": 7}


@pytest.mark.parametrize(
    ("dtype", "expected"), [(np.int8, [1, -2, 0, 127]), (np.uint8, [1, 2, 0, 255]), (np.int64, [1, -2, 0, 2**62])]
)
def test_conversion_to_integer_rounds_away_from_zero_and_saturates(dtype, expected):
    program = Program(weights={"w": np.float32([0.1, -1.5, np.nan, 1e30])})
    edits.convert_dtype(program, dtypes.FLOAT32, np.dtype(dtype))
    np.testing.assert_array_equal(program.weights["w"], np.array(expected, dtype), strict=True)


def test_convert_dtype_changes_attributes_but_not_excluded_names():
    graph = """(int64[2] x) => (float[2] y) <float ratio = {0.5}>
        { t = Cast<to=1>(x) c = Constant<value=float {1}>() s = Add(t, c) y = Dropout(s, ratio) }"""
    program = parse_program(graph, x=[1, 2])
    edits.convert_dtype(program, dtypes.FLOAT32, dtypes.FLOAT64, edits.get_fixed_type_operands(program))
    types = compile_program(program).types
    assert [types[name].dtype.name for name in ("x", "y", "ratio")] == ["int64", "float64", "float32"]


def test_conversion_of_text_to_numbers_is_not_applicable():
    with pytest.raises(NotApplicableError):
        edits.convert_dtype(Program(weights={"w": np.array(["a"], object)}), dtypes.STRING, dtypes.FLOAT32)


@pytest.mark.parametrize(("size", "expected_weight"), [(1, [1]), (5, [1, 2, 1, 2, 1])])
def test_resize_dimension_keeps_program_valid(size, expected_weight):
    program = parse_program(RESHAPE, x=np.ones((2, 3)))
    edits.resize_dimension(program, old=2, new=size)
    assert compile_program(program).types["y"].shape == (3, size)
    assert program.weights["w"].tolist() == expected_weight


def test_resize_of_empty_dimension_gives_nonzero_scale_and_zero_zero_point():
    graph = "(int32[0] x, float[0] scale, int32[0] zero) => (float[0] y) { y = DequantizeLinear(x, scale, zero) }"
    program = parse_program(graph, x=[], scale=[], zero=[])
    edits.resize_dimension(program, old=0, new=2)
    assert [value.tolist() for value in program.inputs.values()] == [[1, 2], [1, 2], [0, 0]]


def test_shape_operands_are_not_data_tensors():
    program = parse_program(RESHAPE, x=np.ones((2, 3)))
    assert edits.get_shape_operands(program) == {"shape": "Reshape"}
    assert edits.get_data_tensors(program).keys() == {"x", "w"}
