import numpy as np
import pytest
from onnx import TensorProto, helper
from support import generate_programs, parse_model, parse_program

from fusefuzz.programs.convert import from_model, get_declared_type, to_model

ADD_WEIGHT = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"


@pytest.mark.parametrize("family_name", ["branches", "loop", "label-encoders", "blocked-weights"])
def test_round_trip_preserves_program(family_name):
    compiled_programs = [generated.compiled for generated in generate_programs(family_name, 30) if generated]
    assert compiled_programs
    for compiled in compiled_programs:
        assert repr(from_model(compiled.model, compiled.inputs)) == repr(compiled.program)


@pytest.mark.parametrize("dims", [None, (), (0, 3, "N", None)])
def test_declared_type_distinguishes_kinds_of_dimension(dims):
    assert get_declared_type(helper.make_tensor_value_info("x", TensorProto.INT8, dims)) == (np.int8, dims)


def test_sequence_has_no_declared_type():
    assert get_declared_type(helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [2])) is None


@pytest.mark.parametrize("uses_raw_data", [True, False])
def test_weight_storage_follows_program(uses_raw_data):
    program = parse_program(ADD_WEIGHT, x=[0, 0])
    program.uses_raw_data = uses_raw_data
    model = to_model(program)
    assert model.graph.initializer[0].HasField("raw_data") == uses_raw_data
    assert from_model(model, program.inputs).uses_raw_data == uses_raw_data


@pytest.mark.parametrize(("ir_version", "expected_inputs"), [(3, ["x"]), (4, ["x", "w"])])
def test_initializer_is_overridable_from_ir_version_4(ir_version, expected_inputs):
    model = parse_model(ADD_WEIGHT)
    model.ir_version = ir_version
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [2]))
    assert list(from_model(model, {"x": np.zeros(2, np.float32)}).inputs) == expected_inputs


def test_repeated_node_name_is_written_once():
    program = parse_program("(float[2] x) => (float[2] y) { [first] t = Neg(x) y = Abs(t) }", x=[1, 2])
    program.nodes[1].name = program.nodes[0].name
    assert [node.name for node in to_model(program).graph.node] == ["first", ""]
