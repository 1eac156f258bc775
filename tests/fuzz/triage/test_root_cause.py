"""Different triggers of one bug end in one finding."""

import numpy as np
import pytest
from support import compile_graph, create_evaluator

from fusefuzz.oracle.properties.registry import get_reproducing_properties
from fusefuzz.oracle.verdict import Failed
from fusefuzz.triage.diagnostics import Diagnostics
from fusefuzz.triage.finding_factory import create_finding
from fusefuzz.triage.pipeline import TriageOptions, triage_failure

pytestmark = pytest.mark.slow

INPUT_VALUES = np.arange(8).reshape(2, 4) ** 2
QUANTIZATION = "float s = {0.5}, int8 z = {1}"
SLICE_BOUNDS = "int64[1] start = {0}, int64[1] end = {9223372036854775807}, int64[1] step = {2}"
CUBIC_LAYER_NORM = """(float[2,4] x) => (float[2,4] y) <float three = {3}, float e = {1}, float[4] w = {1,2,3,4}>
    { m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) p = Pow(d, three) v = ReduceMean<axes=[-1]>(p) a = Add(v, e)
      r = Sqrt(a) n = Div(d, r) t = Mul(n, w) y = Add(t, w) }"""
RESIZE = """<int64[2] to = {3,8}>
    { t = Resize<axes=[-2,-1], keep_aspect_ratio_policy="not_larger">(x, "", "", to)"""
STEPPED_SLICE = 't = Slice(n, start, end, "", step) y = Neg(t)'
NEGATIVE_SCALE = "<float s = {-0.5}, int8 z = {1}> { t = DequantizeLinear(x, s, z)"
TRANSPOSE = "Transpose<perm=[0,2,1]>"
CLIP_TRANSPOSE = f'c = Clip(x, "", top) t = {TRANSPOSE}(c)'
TINY_WEIGHT_GEMM = """<float s = {{0.02}}, {0} z = {{{1}}}, float[2] b = {{-1.5,-1}},
    float[4,2] w = {{1e-10,2e-10,3e-10,4e-10,1e-10,2e-10,3e-10,4e-10}}>
    {{ t = DequantizeLinear(x, s, z) u = Gemm(t, w, b) y = QuantizeLinear(u, s, z) }}"""
MATMUL_BATCH_NORM = """<float[4,2] w = {1,2,3,4,5,6,7,8}, int64[2] to = {-1,2}, int64[2] same = {-1,2},
    float[2] b = {1,2}>
    { m = MatMul(x, w) r = Reshape(m, to) y = BatchNormalization(r, b, b, b, b)"""
FAST_GELU = """<float a = {0.7978846}, float b = {0.044715}, float one = {1}, float half = {0.5}>
    { s = Mul(x, a) c = Mul(x, b) q = Mul(x, c) n = Add(q, one) u = Mul(s, n) t = Tanh(u) p = Add(t, one)
      h = Mul(x, half) m = Mul(h, p)"""
QUANTIZED_WHERE = """(uint8[2,4] x) => (uint8[2,4] y) <float s = {0.1}, uint8 z = {0}, uint8[4] w = {2,3,4,5},
    bool[4] c = {1,0,1,0}, float[4] scales = {0.2,0.3,0.4,0.5}, uint8[4] zeros = {0,0,0,0}>
    { a = DequantizeLinear(x, s, z) b = DequantizeLinear(w, s, z) t = Where(c, a, b)"""
INT4_CONSTANTS = "<float s = {0.1}, int4 z = {0}, float low = {0}, float high = {6}> {"
CLIP_QUANTIZE = "n = Abs(x) t = Clip(n, low, high) q = QuantizeLinear(t, s, z)"
# By what differs between them: two (graph, opset) pairs that trigger the same bug of onnxruntime 1.32.0.
TRIGGER_PAIRS = {
    "duplicate of the removed node": [
        (f"(float[2,4] x) => (float[2,2] y, float[2,2] r) {MATMUL_BATCH_NORM} }}", 17),
        (f"""(float[2,4] x) => (float[2,2] y, float[2,2] duplicate)
            {MATMUL_BATCH_NORM} duplicate = Reshape(m, same) }}""", 17),
    ],
    "node that a Transpose moves through": [
        (f"""(float[1,2,4] x) => (float[1,2,4] y) <float top = {{9}}>
            {{ {CLIP_TRANSPOSE} h = Hardmax(t) y = {TRANSPOSE}(h) }}""", 11),
        (f"""(float[1,2,4] x) => (float[2,2,4] y) <float top = {{9}}, float[1,4,2] w = {{1,2,3,4,5,6,7,8}}>
            {{ {CLIP_TRANSPOSE} u = Concat<axis=0>(t, w) h = Hardmax(u) y = {TRANSPOSE}(h) }}""", 11),
    ],
    "quantized element type": [
        (f"({name}[2,4] x) => ({name}[2,2] y) {TINY_WEIGHT_GEMM.format(name, zero)}", 17)
        for name, zero in (("uint8", 128), ("int8", 0))
    ],
    "weight with one tiny element": [
        (f"(uint8[2,4] x) => (uint8[2,2] y) {TINY_WEIGHT_GEMM.format('uint8', 128)}", 17),
        ("""(uint8[2,4] x) => (uint8[8,1] y) <float s = {0.02}, uint8 z = {128}, float[1] b = {-1.5},
            float[1,1] w = {1e-11}, int64[2] column = {8,1}>
            { r = Reshape(x, column) t = DequantizeLinear(r, s, z) u = Gemm(t, w, b)
              y = QuantizeLinear(u, s, z) }""", 17),
    ],
    "second consumer inside or outside the pattern": [
        (f"(float[2,4] x) => (float[2,4] y, float[2,4] other) {FAST_GELU} y = Neg(m) other = Neg(h) }}", 17),
        (f"(float[2,4] x) => (float[2,4] y) {FAST_GELU} y = Add(m, h) }}", 17),
    ],
    "one pass under two names": [(CUBIC_LAYER_NORM, 17), (CUBIC_LAYER_NORM, 13)],
    "pass registered at two levels": [
        (f"""(int8[2,4] x) => (float[4,2] y) <{QUANTIZATION}, int64[2] shape = {{4,2}}>
            {{ t = DequantizeLinear(x, s, z) y = Reshape(t, shape) }}""", 21),
        (f"""(float[2,4] x) => (float[2,4] y) <{QUANTIZATION}>
            {{ t = QuantizeLinear<output_dtype=3>(x, s, z) y = DequantizeLinear(t, s, z) }}""", 21),
    ],
    "enabling pass": [
        (f"(float[2,4] x) => (float[1,4] y) <{SLICE_BOUNDS}> {{ n = Neg(x) {STEPPED_SLICE} }}", 17),
        (f"""(int8[2,4] x) => (float[1,4] y) <{QUANTIZATION}, {SLICE_BOUNDS}>
            {{ t = DequantizeLinear(x, s, z) y = Slice(t, start, end, "", step) }}""", 17),
    ],
    "correct pass that is also required": [
        (f"(float[2,4] x) => (float[1,4] y) <{SLICE_BOUNDS}> {{ n = Neg(x) {STEPPED_SLICE} }}", 17),
        (f"""(float[2,4] x) => (int64[1,4] y) <{SLICE_BOUNDS}, int64[1] k = {{1}}>
            {{ n = Abs(x) t = Slice(n, start, end, "", step) top, y = TopK<axis=0>(t, k) }}""", 17),
    ],
    "consumer with a second result": [
        (f"(float[2,4] x) => (float[1,4] y) <{SLICE_BOUNDS}> {{ n = Neg(x) {STEPPED_SLICE} }}", 17),
        (f"(float[2,4] x) => (float[1,2] y) <{SLICE_BOUNDS}> {{ unused, n = Split<axis=1>(x) {STEPPED_SLICE} }}", 17),
    ],
    "producer with a second result": [
        (f"(float[2,4] x) => (int64[2] y) {RESIZE} y = Shape(t) }}", 18),
        (f"(float[2,4] x) => (float[?,?] y) {RESIZE} s = Shape(t) y = ConstantOfShape(s) }}", 18),
    ],
    "wrong value used as a shape": [
        (f"{QUANTIZED_WHERE} y = QuantizeLinear(t, scales, zeros) }}", 17),
        (f"{QUANTIZED_WHERE} y = QuantizeLinear(t, b, zeros) }}", 17),
    ],
    "scale also used as data": [
        (f"{QUANTIZED_WHERE} y = QuantizeLinear(t, scales, zeros) }}", 17),
        (f"{QUANTIZED_WHERE} fed = ReduceMin<axes=[0], keepdims=0>(x) y = QuantizeLinear(t, scales, fed) }}", 17),
    ],
    "constant or computed invalid operand": [
        (f"(float[2,4] x) => (float[2,4] y) {INT4_CONSTANTS} {CLIP_QUANTIZE} y = Cast<to=1>(q) }}", 21),
        (f"""(float[2,4] x) => (float[2,4] y) {INT4_CONSTANTS} q, y = local.F(x, low, high, s, z) }}
            <domain: "local", opset_import: ["" : 21]> F (x, low, high, s, z) => (q, y)
            {{ {CLIP_QUANTIZE} y = Neg(x) }}""",
            '21, "local": 1'),
    ],
    "unused int4 result of a function": [
        (f"""(uint8[2,4] x) => (float[?,?,?] y) <float s = {{0.1}}, uint8 z = {{0}}, int64[3] to = {{{to}}},
            int64[1] start = {{0}}, int64[1] end = {{{rows}}}>
            {{ p = Slice(x, start, end) t = DequantizeLinear(p, s, z) r = Reshape(t, to)
              low = ReduceMin<keepdims=0>(x) c = Cast<to=9>(low) y = If(c) <
              then_branch = a () => (float[?,?,?] u) {{ u = Neg(r) }},
              else_branch = b () => (float[?,?,?] v) {{ v = Neg(r) }}> }}""", 17)
        for rows, to in ((2, "2,4,1"), (0, "0,3,1"))
    ],
    "empty dimension fixed by a Reshape": [
        (f"""(float16[2,4] x) => (uint8[2,4] y, float16[?,?] other) <float k = {{1.365}}, float16[4] w = {{1,2,3,4}},
            float16[4] v = {{5,6,7,8}}, float16[2,4] u = {{1,2,3,4,5,6,7,8}}> {{ other = {node} f = Cast<to=1>(x)
              m = Mul(f, k) narrow = Cast<to=16>(m) t = Cast<to=1>(narrow) y = Cast<to=2>(t) }}""", 17)
        for node in ("Neg(u)", "BatchNormalization(x, w, v, v, v)")
    ],
    "node required only for its weight": [
        (f"(int8[2,4] x) => (int64[1,4] y) {NEGATIVE_SCALE} y = ArgMax(t) }}", 17),
        (f"(int8[1,2,4] x) => (int64[1,2,1] y) {NEGATIVE_SCALE} y = ArgMax<axis=2>(t) }}", 17),
    ],
}  # fmt: skip


def triage_program(compiled, symptom=None):
    """Return the finding of `compiled`, or None if it does not fail."""
    evaluator = create_evaluator()
    verdict = evaluator.evaluate_program(compiled, get_reproducing_properties(symptom))
    if not isinstance(verdict, Failed):
        return None
    result = triage_failure(evaluator, compiled, verdict, TriageOptions(find_root_cause=True))
    return result and create_finding(evaluator.target, evaluator.runner.executor.target_info, result, Diagnostics())


@pytest.mark.parametrize("trigger_name", TRIGGER_PAIRS)
def test_programs_with_same_root_cause_get_same_id(trigger_name):
    first, second = (
        triage_program(compile_graph(graph, opset, x=INPUT_VALUES[None] if "[1,2,4] x" in graph else INPUT_VALUES))
        for graph, opset in TRIGGER_PAIRS[trigger_name]
    )
    assert first.shrunk
    assert first.id == second.id
