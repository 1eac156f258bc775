import numpy as np
import onnx
import pytest
from support import parse_program

from fusefuzz.programs.build import cast_non_native_io, compile_program, infer_types
from fusefuzz.programs.convert import from_model
from fusefuzz.programs.errors import RejectionError
from fusefuzz.programs.program import Node, Program, TensorType
from fusefuzz.programs.validity import RULES, ValidityReason

BFLOAT16_OUTPUT = "(float[2] x) => (bfloat16[2] y) { y = Cast<to=16>(x) }"
# The reasons that `compile_program` gives without a row in RULES.
INVALID_PROGRAMS = {
    "one-dimension-name-for-two-sizes": parse_program(
        "(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }", a=[1], b=[1, 2]
    ),
    "types-or-shapes-disagree": parse_program("(float a, int64 b) => (float y) { y = Add(a, b) }", a=1, b=1),
    "input-or-output-type-not-in-numpy": parse_program(BFLOAT16_OUTPUT, x=[1, 2]),
    "fails-the-onnx-checker": parse_program("(float x) => (float y) { y = Relu<alpha=1>(x) }", x=1),
    "number-in-a-string-tensor": Program([Node("Identity", ["w"], ["y"])], {"w": np.array(["a", 1.5], object)}, ["y"]),
}


def test_every_reason_has_a_rule_or_a_case():
    assert set(ValidityReason) == {rule.reason for rule in RULES} | INVALID_PROGRAMS.keys()


@pytest.mark.parametrize("expected_reason", INVALID_PROGRAMS)
def test_invalid_program_is_rejected(expected_reason):
    with pytest.raises(RejectionError) as raised:
        compile_program(INVALID_PROGRAMS[expected_reason])
    assert raised.value.reason == expected_reason


def test_non_strict_compilation_skips_filter():
    assert not compile_program(INVALID_PROGRAMS["fails-the-onnx-checker"], strict=False).is_validated


def test_rules_apply_inside_function():
    def create_caller(channel_count):
        input_type = f"float[1,{channel_count},1]"
        model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17, "local": 1]>
            g ({input_type} x, {input_type} w) => (float[1,1,1] y) {{ y = local.Layer(x, w) }}
            <domain: "local", opset_import: ["": 17]> Layer (a, b) => (c) {{ c = Conv(a, b) }}""")
        return from_model(model, dict.fromkeys("xw", np.ones((1, channel_count, 1), np.float32)))

    assert compile_program(create_caller(1)).is_validated
    with pytest.raises(RejectionError, match="kernel-is-empty"):
        compile_program(create_caller(0))


def test_non_native_output_is_cast_to_float32():
    program = parse_program(BFLOAT16_OUTPUT, x=[1, 2])
    cast_non_native_io(program)
    assert compile_program(program).types[program.outputs[0]] == (np.float32, (2,))


@pytest.mark.parametrize("has_value_info", [True, False])
def test_value_info_follows_program(has_value_info):
    program = parse_program("(float[2] x) => (float[2] y) { t = Neg(x) y = Abs(t) }", x=[1, 2])
    program.has_value_info = has_value_info
    compiled = compile_program(program)
    assert ("t" in [value_info.name for value_info in compiled.model.graph.value_info]) == has_value_info
    assert compiled.types["t"] == (np.float32, (2,))


def test_inference_continues_past_custom_operator_with_type_hint():
    nodes = [Node("Gelu", ["x"], ["t"], domain="com.microsoft"), Node("Neg", ["t"], ["y"])]
    program = Program(nodes, outputs=["y"], inputs={"x": np.ones(2, np.float32)})
    assert "y" not in infer_types(program)[1]
    program.type_hints["t"] = TensorType(np.dtype("float32"), (2,))
    assert infer_types(program)[1]["y"] == (np.float32, (2,))


@pytest.mark.parametrize(("shape", "expected"), [((5, 2), True), ((5, 3), False), ((5,), False)])
def test_matches_declared_shapes(shape, expected):
    compiled = compile_program(parse_program("(float[N,2] x) => (float[N,2] y) { y = Neg(x) }", x=[[1, 2]]))
    assert compiled.matches_declared_shapes({"0": np.zeros(shape)}) == expected
