import pytest


@pytest.mark.parametrize("edges", ["DynamicQuantizeLinear>MatMulInteger", "DynamicQuantizeLinear>MatMulIntegerToFloat"])
def test_dynamic_quantization_is_fused(edges, find_program):
    assert find_program("dynamic-quantization", edges, created="DynamicQuantizeMatMul")
