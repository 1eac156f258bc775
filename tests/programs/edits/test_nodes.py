import numpy as np
import onnx
from support import parse_program

from fusefuzz.programs import dtypes, edits
from fusefuzz.programs.build import compile_program, infer_types
from fusefuzz.programs.convert import from_model


def test_change_operator_converts_axes_between_input_and_attribute():
    graph = "(float[2] x) => (float y) <int64[1] axes = {0}> { y = ReduceSum<keepdims=0>(x, axes) }"
    program = parse_program(graph, x=[1, 2])
    (node,) = program.nodes
    edits.change_operator(program, node, "ReduceMax")
    assert (node.inputs, node.attrs) == (["x"], {"keepdims": 0, "axes": [0]})
    edits.change_operator(program, node, "ReduceSum")
    assert (program.weights[node.inputs[1]].tolist(), node.attrs) == ([0], {"keepdims": 0})


def test_change_operator_removes_unknown_attributes():
    program = parse_program("(float x) => (float y) { y = HardSigmoid<alpha=0.5, beta=0.25>(x) }", x=1)
    edits.change_operator(program, program.nodes[0], "Elu")
    assert program.nodes[0].attrs == {"alpha": 0.5}


def test_convert_opset_round_trip():
    graph = "(float[2] x) => (float[1,1] y) { t = Unsqueeze<axes=[0]>(x) y, z = Split<axis=1>(t) }"
    program = parse_program(graph, 11, x=[1, 2])
    original_text = repr(program)
    edits.convert_opset(program, 18)
    assert [node.attrs for node in program.nodes] == [{}, {"axis": 1, "num_outputs": 2}]
    assert compile_program(program).types["y"].shape == (1, 1)
    edits.convert_opset(program, 11)
    assert repr(program) == original_text


def test_bind_first_iteration():
    body = "b (int64 i, bool c, float s) => (c, t) { t = Neg(s) }"
    program = parse_program(f'(float x, int64 n) => (float y) {{ y = Loop(n, "", x) <body = {body}> }}', x=7, n=3)
    bindings = edits.bind_first_iteration(program, program.nodes[0], program.nodes[0].attrs["body"])
    values = program.get_inputs_and_weights()
    assert {parameter: values[name] for parameter, name in bindings.items()} == {"i": 0, "c": True, "s": 7}


def test_inline_functions_returns_copy_with_same_weights():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17, "local": 1]>
        g (float x) => (float y) <float w = {2}> { y = local.Layer(x, w) }
        <domain: "local", opset_import: ["": 17]> Layer (a, b) => (c) { t = Mul(a, b) c = Relu(t) }""")
    program = from_model(model, {"x": np.float32(1)})
    inlined = edits.inline_functions(program)
    assert ([node.op for node in inlined.nodes], inlined.functions) == (["Mul", "Relu"], ())
    assert inlined.weights["w"] is program.weights["w"]
    assert [node.op for node in program.nodes] == ["Layer"]


def test_insert_io_casts_keeps_inner_type():
    program = parse_program("(bfloat16[2] x) => (bfloat16[2] y) { y = Identity(x) }", x=[1, 2])
    edits.insert_io_casts(program, infer_types(program)[1])
    types = compile_program(program).types
    assert [types[name].dtype for name in ("x", "y", program.outputs[0])] == [
        dtypes.FLOAT32,
        dtypes.BFLOAT16,
        dtypes.FLOAT32,
    ]
