import pytest


def has_weight_dtype(dtype_name):
    return lambda program: any(weight.dtype.name == dtype_name for weight in program.weights.values())


@pytest.mark.parametrize("dtype_name", ["int2", "uint2", "int4", "uint4", "int8", "uint8"])
def test_weight_is_repacked(dtype_name, find_program):
    assert find_program("low-bit-matmul", "MatMul", created="MatMulNBits", condition=has_weight_dtype(dtype_name))


@pytest.mark.parametrize("dtype_name", ["int2", "uint4", "int16"])
@pytest.mark.parametrize("name", ["qdq-operands", "qdq-low-bit"])
def test_family_draws_dtype(name, dtype_name, find_program):
    assert find_program(name, "QuantizeLinear", condition=has_weight_dtype(dtype_name))


def test_vendor_quantizer_has_an_axis_before_opset_13(find_program):
    def has_per_axis_vendor_quantizer(program):
        return program.opset < 13 and any(node.domain and "axis" in node.attrs for node in program.nodes)

    assert find_program("qdq-operands", created="QLinearConv", condition=has_per_axis_vendor_quantizer)


def test_long_sum_exceeds_int32(generate_simplest_program):
    program = generate_simplest_program("qdq-long-sum").program
    (x,) = program.inputs.values()
    weight = max(program.weights.values(), key=lambda array: array.size)
    assert (x.astype(int) @ weight.astype(int)).item() > 2**31
