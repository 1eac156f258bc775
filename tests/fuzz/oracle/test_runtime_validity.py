"""A program that is invalid or undefined for its actual values is rejected, and a similar valid one is not."""

import numpy as np
import onnx
import pytest
from support import compile_graph, create_evaluator, evaluate_program, get_label, parse_program
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator, rewrite_to

from fusefuzz.oracle.runtime_validity import validate_at_runtime
from fusefuzz.oracle.value_ranges import ValueRanges
from fusefuzz.programs.convert import from_model
from fusefuzz.programs.errors import RejectionError

BRANCH = "a () => (uint8[2] u) { u = Cast<to=2>(x) }"
NESTED_CASTS = {
    "branch": f"(float[2] x, bool c) => (uint8[2] y) {{ y = If(c) <then_branch={BRANCH}, else_branch={BRANCH}> }}",
    "loop": """(float[2] x, bool c) => (uint8[1,2] y) <int64 n = {1}> { y = Loop(n, c)
        <body=b (int64 i, bool d) => (bool e, uint8[2] u) { e = Identity(d) u = Cast<to=2>(x) }> }""",
}


def measure_ranges(graph, **inputs):
    return ValueRanges(create_evaluator().runner, compile_graph(graph, **inputs))


def evaluate_with_wrong_relu(graph, strict=False, **inputs):
    evaluator = create_stub_evaluator(apply_passes(faulty=wrong_value), strict=strict)
    return get_label(evaluator.evaluate_program(compile_graph(graph, **inputs)))


def evaluate_on_onnxruntime(graph, **inputs):
    return get_label(evaluate_program(parse_program(graph, **inputs)))


@pytest.mark.parametrize("graph", NESTED_CASTS.values(), ids=NESTED_CASTS)
@pytest.mark.parametrize(("value", "expected"), [(1000, "cast-out-of-range"), (100, "wrong-value")])
def test_undefined_behavior_in_subgraph(graph, value, expected):
    run_fused = rewrite_to(graph.replace("u = Cast<to=2>(x)", "z = Sub(x, x) u = Cast<to=2>(z)"))
    verdict = create_stub_evaluator(run_fused).evaluate_program(compile_graph(graph, x=[value, 0], c=True))
    assert get_label(verdict) == expected


@pytest.mark.parametrize(("column_count", "expected"), [(2, "wrong-value"), (3, "types-or-shapes-disagree")])
def test_runtime_shapes_are_validated(column_count, expected):
    graph = f"""(float[1,2] x, int64[1] end, float[1,{column_count}] z) => (float[?,?] y) <int64[1] start = {{0}}>
        {{ t = Slice(x, start, end) u = Concat<axis=0>(t, z) y = Relu(u) }}"""
    assert evaluate_with_wrong_relu(graph, x=[[1, 2]], end=[0], z=[[-1] * column_count]) == expected


@pytest.mark.parametrize(("operand", "axis", "expected"), [("u", 0, "wrong-value"), ("x", 2, "axis-out-of-range")])
def test_computed_axis_is_validated(operand, axis, expected):
    graph = f"""(float x) => (float[?] y) <int32[1] axis = {{{axis}}}, int64[1] first = {{0}}>
        {{ axes = Cast<to=7>(axis) u = Unsqueeze(x, first) t = ReduceSum({operand}, axes)
           v = Add(t, u) y = Relu(v) }}"""
    assert evaluate_with_wrong_relu(graph, x=-1) == expected


@pytest.mark.parametrize(("value", "expected"), [(0, "wrong-value"), (3, "zero-point-must-be-zero")])
def test_computed_int32_zero_point_is_validated(value, expected):
    graph = f"""(int32[2] x) => (float[2] y) <float s = {{0.5}}, int32 k = {{{value}}}>
        {{ z = Add(k, k)  d = DequantizeLinear(x, s, z)  y = Relu(d) }}"""
    assert evaluate_with_wrong_relu(graph, x=[-4, 9]) == expected


@pytest.mark.parametrize(("scale", "expected"), [(1.11, "wrong-value"), (0.11, "scale-zero-or-not-finite")])
def test_tolerated_difference_is_validated_before_strict_reports_it(scale, expected):
    graph = f"""(float[2] x) => (float[2] y, uint8[2] q) <float s = {{{scale}}}>
        {{ y = Relu(x) whole = Cast<to=6>(s) scale = Cast<to=1>(whole) q = QuantizeLinear(x, scale) }}"""
    assert evaluate_with_wrong_relu(graph, strict=True, x=[-0.0, 1]) == expected


@pytest.mark.parametrize(("shape", "expected"), [([2], "operand-of-wrong-rank"), ([1, 2], "equivalent")])
def test_gemm_operand_of_unknown_rank_is_validated(shape, expected):
    graph = """(float[2] x, int64[rank] shape) => (float[?,?] y) <float[2,2] w = {1,2,3,4}> {
        t = Reshape(x, shape)  p = Gemm(t, w)  y = Transpose<perm=[1,0]>(p) }"""
    assert evaluate_on_onnxruntime(graph, x=[2.5, 3], shape=shape) == expected


@pytest.mark.parametrize(("end", "expected"), [(2, "equivalent"), (0, "types-or-shapes-disagree")])
def test_concat_with_uninitialized_result_is_rejected_although_sides_agree(end, expected):
    graph = """(float[2,2] x, int64[1] end) => (int64[2] y) <int64[1] start = {0}, int64[1] axis = {1}>
        { part = Slice(x, start, end, axis) t = Concat<axis=0>(x, part) y = Shape(t) }"""
    assert evaluate_on_onnxruntime(graph, x=np.ones((2, 2)), end=[end]) == expected


@pytest.mark.parametrize(("end", "expected"), [(2, "equivalent"), (0, "unsupported")])
def test_empty_integer_matmul_is_rejected_although_sides_agree(end, expected):
    graph = """(uint8[2,2] x, int64[1] end) => (int64[2] y) <int64[1] start = {0}, int64[1] axis = {1}>
        { a = Slice(x, start, end, axis) b = Transpose(a) t = MatMulInteger(a, b) y = Shape(t) }"""
    assert evaluate_on_onnxruntime(graph, x=np.ones((2, 2)), end=[end]) == expected


def test_concat_whose_operands_agree_only_by_inference_is_rejected():
    graph = """(float[2,2] x, float[2,0] empty) => (float y) <int64[1] zero = {0}, int64[1] one = {1},
        int64[1] end = {9223372036854775807}, int64[1] step = {-1}>
        { part = Slice(x, one, end, one, step) t = Concat<axis=0>(part, empty) row = Slice(t, zero, one)
          y = ReduceSum<keepdims=0>(row) }"""
    assert evaluate_on_onnxruntime(graph, x=np.ones((2, 2)), empty=np.ones((2, 0))) == "types-or-shapes-disagree"


def test_run_error_during_validation_means_nondeterminism():
    graph = "(float[4] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }"
    validate_at_runtime(measure_ranges(graph, x=range(4), shape=[2, 2]))
    with pytest.raises(RejectionError, match="unfused-disagrees-with-itself"):
        validate_at_runtime(measure_ranges(graph, x=range(4), shape=[2, 3]))


def test_function_body_is_validated():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17, "local": 1]>
        g (float[2,2] x) => (float[?,?] y) <int64[2] k = {1, 0}, int64[2] ends = {2, 0}, int64[2] axes = {0, 1}>
            { starts = Identity(k) y = local.Join(x, starts, ends, axes) }
        <domain: "local", opset_import: ["": 17]>
        Join (a, b, c, d) => (e) { empty = Slice(a, b, c, d) e = Concat<axis=1>(a, empty) }""")
    verdict = evaluate_program(from_model(model, {"x": np.eye(2, dtype=np.float32)}))
    assert get_label(verdict) == "types-or-shapes-disagree"


def test_shape_declared_from_overridden_default_is_rejected():
    graph = """(float[2,2] x, int64[1] end) => (int64[2] y) <int64[1] start = {1}, int64[1] end = {100}>
        { t = Slice(x, start, end) y = Shape(t) }"""
    program = parse_program(graph, x=np.eye(2), end=[-1])
    program.has_value_info = True
    assert get_label(evaluate_program(program)) == "declared-shape-is-untrue"


def test_subgraph_shapes_from_outer_constants_are_validated():
    graph = """(float[1,1,1,1] x) => (float[?,?,?,?,?] y)
        <int64[8] pads = {0,0,0,0,0,0,1,0}, int64 count = {2}, bool c = {1}>
        { y = Loop(count, c) <body = b (int64 i, bool d) => (bool d, u) {
            t = Pad(x, pads) u = AveragePool<kernel_shape=[3,1], strides=[3,3]>(t) }> }"""
    assert evaluate_on_onnxruntime(graph, x=[[[[1]]]]) == "kernel-larger-than-padded-input"
