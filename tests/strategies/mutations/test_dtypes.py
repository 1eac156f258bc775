from fusefuzz.strategies.mutations import dtypes

SCALE = "(float[2] x) => (float[2] y) <float w = {4}> { y = Mul(x, w) }"


def get_dtype_names(program):
    return tuple(sorted({array.dtype.name for array in program.get_inputs_and_weights().values()}))


def test_change_float_dtype(mutate, parse):
    assert set(map(get_dtype_names, mutate(dtypes.change_float_dtype, parse(SCALE)))) == {("float16",), ("float64",)}


def test_change_float_dtype_avoids_missing_kernels(mutate, parse):
    programs = mutate(dtypes.change_float_dtype, parse("(float[2] x) => (float[2] y) { y = Elu(x) }"))
    assert set(map(get_dtype_names, programs)) == {("float16",)}


def test_perturb_float64_scalar_is_invisible_in_float32(mutate, parse):
    (program,) = mutate(dtypes.perturb_float64_scalar, parse(SCALE), 1)
    assert get_dtype_names(program) == ("float64",)
    assert program.weights["w"] != 4
    assert program.weights["w"].astype("float32") == 4


def test_convert_to_integers(mutate, parse):
    programs = mutate(dtypes.convert_to_integers, parse(SCALE), 100)
    assert set(map(get_dtype_names, programs)) == {(name,) for name in dtypes.INTEGER_DTYPES}
    assert any(program.inputs["x"].max() > 2**32 for program in programs)


def test_convert_to_strings_or_booleans(mutate, parse, describe):
    graph = "(float[2,3] x) => (float[3,2] y) { t = Transpose(x) y = Neg(t) }"
    programs = mutate(dtypes.convert_to_strings_or_booleans, parse(graph))
    assert set(map(get_dtype_names, programs)) == {("bool",), ("object",)}
    assert set(map(describe, programs)) == {"Identity(Transpose(x))"}


def test_convert_indices_to_int32_saturates(mutate, parse):
    graph = """(float[4] x) => (float[3] y) <int64[1] start = {1}, int64[1] end = {9223372036854775807}> {
        y = Slice(x, start, end)
    }"""
    (program,) = mutate(dtypes.convert_indices_to_int32, parse(graph), 1)
    assert get_dtype_names(program) == ("float32", "int32")
    assert program.weights["end"].tolist() == [2**31 - 1]


def test_insert_casts(mutate, parse, describe):
    programs = mutate(dtypes.insert_casts, parse("(float[2] x) => (float[2] y) { t = Relu(x) y = Neg(t) }"))
    assert set(map(describe, programs)) == {"Neg(Relu(Cast(x)))", "Neg(Cast(Cast(Relu(x))))"}
    assert {program.inputs["x"].dtype.name for program in programs} == {"float32", "float16", "float64", "int32"}
