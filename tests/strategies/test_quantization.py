import pytest

from fusefuzz.strategies.quantization import draw_quantization


@pytest.mark.parametrize(
    ("dtype", "kind", "expected"),
    [("uint8", "midpoint", 128), ("int8", "midpoint", 0), ("int8", "minimum", -128), ("uint8", "offset", 101)],
)
def test_zero_point_kind_locates_the_zero_point(builder, dtype, kind, expected):
    zero_point = builder.program.weights[draw_quantization(builder, dtype, 0.5, kind).zero_point.name]
    assert (zero_point.dtype, zero_point) == (dtype, expected)


def test_fake_quantize_uses_the_same_parameters_in_both_nodes(builder):
    quantization = draw_quantization(builder)
    quantization.fake_quantize(builder.input([2]))
    parameters = [quantization.scale.name, quantization.zero_point.name]
    nodes = [(node.op, node.inputs[1:]) for node in builder.program.nodes]
    assert nodes == [("QuantizeLinear", parameters), ("DequantizeLinear", parameters)]
