import pytest

from fusefuzz.strategies.mutations import quantization

QDQ = """(float[3,4] x) => (float[3,4] y) <float scale = {2}, uint8 zero = {7}> {
    quantized = QuantizeLinear(x, scale, zero)
    y = DequantizeLinear(quantized, scale, zero)
}"""


def get_parameters(program):
    """Return the scale and the zero point, or None, after asserting that both nodes have the same."""
    quantize, dequantize = program.nodes
    assert quantize.inputs[1:] == dequantize.inputs[1:]
    return program.weights[quantize.inputs[1]], program.weights.get(quantize.get_input(2))


@pytest.mark.parametrize(
    ("mutation", "expected"),
    [(quantization.change_scale, [-2, 0.74, 4, 60]), (quantization.shrink_scale, [2e-9, 2e-3])],
)
def test_scale_is_multiplied(mutate, parse, mutation, expected):
    scales = {get_parameters(program)[0].item() for program in mutate(mutation, parse(QDQ))}
    assert sorted(scales) == pytest.approx(expected)


def test_change_zero_point(mutate, parse):
    zero_points = [get_parameters(program)[1] for program in mutate(quantization.change_zero_point, parse(QDQ))]
    assert {None if array is None else array.item() for array in zero_points} == {None, 0, 3, 255}


def test_quantize_per_axis(mutate, parse):
    forms = set()
    for program in mutate(quantization.quantize_per_axis, parse(QDQ, opset=21), 100):
        scale, zero_point = get_parameters(program)
        assert scale.shape == zero_point.shape
        attributes = program.nodes[0].attrs
        forms.add((attributes["axis"] % 2, attributes.get("block_size"), scale.shape))
    assert forms >= {(0, None, (3,)), (1, None, (4,)), (0, 2, (2, 4)), (1, 2, (3, 2)), (1, 16, (3, 1))}


def test_change_quantized_dtype(mutate, parse):
    programs = mutate(quantization.change_quantized_dtype, parse(QDQ, opset=21), 100)
    zero_points = {array.dtype.name: float(array) for _, array in map(get_parameters, programs)}
    assert zero_points == {
        "int8": 7,
        "uint16": 7,
        "int16": 7,
        "int4": 7,
        "uint4": 7,
        "float8_e4m3fn": 0,
        "float8_e5m2": 0,
        "float8_e4m3fnuz": 0,
        "float8_e5m2fnuz": 0,
    }


def test_quantized_dtype_of_a_newer_opset_raises_the_opset(mutate, parse):
    programs = mutate(quantization.change_quantized_dtype, parse(QDQ), max_opset=25)
    opsets = {get_parameters(program)[1].dtype.name: program.opset for program in programs}
    assert opsets.items() >= {"int8": 17, "int4": 21, "int2": 25, "uint2": 25}.items()


def test_vendor_quantizers_keep_the_values(mutate, parse, compute_outputs):
    expected = compute_outputs(parse(QDQ))
    programs = mutate(quantization.use_vendor_quantizers, parse(QDQ), 20)
    assert {program.opset for program in programs} > {17}
    for program in programs:
        assert "com.microsoft" in {node.domain for node in program.nodes}
        assert compute_outputs(program) == expected


def test_convert_scales_to_float16_converts_downstream_operands(mutate, parse):
    graph = """(uint8[2] x) => (float[2] y) <float scale = {2}, float bias = {1}> {
        t = DequantizeLinear(x, scale)
        y = Add(t, bias)
    }"""
    (program,) = mutate(quantization.convert_scales_to_float16, parse(graph, opset=19), 1)
    assert [array.dtype.name for array in program.weights.values()] == ["float16", "float16"]


def test_insert_qdq_pairs(mutate, parse):
    programs = mutate(quantization.insert_qdq_pairs, parse("(float[2] x) => (float[2] y) { y = Relu(x) }"))
    pair = ("QuantizeLinear", "DequantizeLinear")
    assert {tuple(node.op for node in program.nodes) for program in programs} == {
        ("Relu", *pair),
        (*pair, "Relu", *pair),
    }
