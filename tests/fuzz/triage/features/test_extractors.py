"""For each feature key, a program that has the feature and the effect of the feature's edit."""

import numpy as np
import onnx
import pytest
from support import parse_program

from fusefuzz.programs import edits
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.convert import from_model
from fusefuzz.programs.errors import NotApplicableError
from fusefuzz.triage.features import (
    FeatureKey,
    Specificity,
    extract_features,
    extract_parameter_features,
    get_feature_identities,
)

# The inputs and weights that a test program can use. Unused ones are removed.
INPUTS = {
    "x": np.float32([[1, 2], [3, 4]]),
    "other": np.float32([[5, 6], [7, 8]]),
    "scalar_input": np.float32(3),
    "vector_input": np.float32([1, 2]),
    "batch": np.ones((2, 2, 2), np.float32),
    "empty": np.ones((0, 2), np.float32),
    "half": np.float16([[1, 2]]),
    "mask": np.array([0, 1]),
    "long": np.ones(100, np.float32),
    "flags": np.array([[True]]),
    "words": np.array([["b", "a"]], object),
    **{name: np.array([[1, 2]], name) for name in ("uint8", "int8", "int16", "int64")},
}
WEIGHTS = {
    "zero": np.float32(0),
    "two": np.float32(2),
    "three": np.float32(3),
    "minus_two": np.float32(-2),
    "tiny": np.float32(1e-5),
    "huge": np.float32(1e5),
    "single": np.float32([2]),
    "vector": np.float32([2, 3]),
    "row": np.float32([[2, 3]]),
    "column": np.float32([[2], [3]]),
    "matrix": np.float32([[1, 2], [3, 4]]),
    "cube": np.ones((1, 2, 2), np.float32),
    "yes": np.array(True),
    "one": np.array(1),
    "last": np.array([-1]),
    "int32_index": np.int32([0]),
    "int32_bias": np.int32([1, 1]),
    "uint8_matrix": np.uint8([[1, 2], [3, 4]]),
    "pads": np.array([0, -1, 0, 2]),
    "axis_pads": np.array([1, 2]),
}


def create_program(body, outputs="y", opset=17, defaults=(), **fields):
    """Return a program with the nodes in `body`. Each input in `defaults` gets an initializer."""
    program = parse_program(f"() => ({outputs}) {{ {body} }}", opset)
    program.inputs = {name: np.asarray(value) for name, value in INPUTS.items()}
    program.weights = {name: np.asarray(value) for name, value in WEIGHTS.items()}
    program.weights |= {name: INPUTS[name] * 2 for name in defaults}
    vars(program).update({"has_value_info": True} | fields)
    edits.remove_dead_code(program)
    return program


def create_named_node():
    program = create_program("y = Relu(x)")
    program.nodes[0].name = "activation"
    return program


def create_function_call():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17, "local": 1]>
        g (float[2,2] x) => (y) { y = local.Layer(x) }
        <domain: "local", opset_import: ["": 17]> Layer (a) => (b) { b = Relu(a) }""")
    return from_model(model, {"x": INPUTS["x"]})


def find_feature(program, key):
    # Like a user's model, the program is not filtered. `apply_edit` checks that the edited program is valid.
    compiled = compile_program(program, strict=False)
    return next(feature for feature in extract_features(compiled) if feature.key is key)


def apply_edit(program, feature):
    result = program.copy()
    feature.normalizing_edit(result)
    edits.remove_dead_code(result)
    return compile_program(result)


BRANCHES = "y = If(yes) <then_branch = a () => (t) { t = Relu(x) }, else_branch = b () => (e) { e = Neg(x) }>"
REPEATED_OUTPUT = """y, z = If(yes) <then_branch = a () => (t, t) { t = Relu(x) },
    else_branch = b () => (e, f) { e = Neg(x) f = Abs(x) }>"""
QUANTIZED_GEMM = """a = DequantizeLinear(uint8, two) b = DequantizeLinear(uint8_matrix, minus_two)
    c = DequantizeLinear(int32_bias, three) y = Gemm(a, b, c)"""
# By key name: a program, and a part of its repr after the edit (None if the repr does not show the effect).
CASES = {
    "INSIDE_FUNCTION": (create_function_call(), "y = Relu(x)"),
    "INSIDE_SUBGRAPH": (create_program(BRANCHES), "t = Relu(x)\noutput t"),
    "NODE_NAMES": (create_named_node(), None),
    "SHADOWED_NAME": (create_program(f"{BRANCHES} t = Abs(x)", "y, t"), "v0 = Relu(x)"),
    "REUSED_LOCAL_NAME": (create_program(BRANCHES.replace("(e) { e", "(t) { t")), "v0 = Neg(x)"),
    "REPEATED_SUBGRAPH_OUTPUT": (create_program(REPEATED_OUTPUT, "y, z"), "v0 = Identity(t)"),
    "NO_VALUE_INFO": (create_program("y = Relu(x)", has_value_info=False), None),
    "NO_RAW_DATA": (create_program("y = Add(x, two)", uses_raw_data=False), None),
    "OLD_OPSET": (create_program("y = Relu(x)", opset=13), "opset 17"),
    "NEW_OPSET": (create_program("y = Relu(x)", opset=21), "opset 17"),
    "FALLBACK_OPSET": (create_program("y = Relu(x)", opset=21), "opset 18"),
    "QUANTIZED_TYPE": (create_program("y = DequantizeLinear(int8, two)"), "uint8[1,2] {1, 2}"),
    "OTHER_QUANTIZED_TYPE": (create_program("y = DequantizeLinear(int8, two)"), "uint8[1,2] {129, 130}"),
    "DATA_TYPE": (create_program("y = Neg(half)"), "float32[1,2]"),
    "INT32_INDICES": (create_program("y = Gather(x, int32_index)"), "int64[1] {0}"),
    "NO_INPUT": (create_program("y = Relu(matrix)"), "input matrix"),
    "INPUT_HAS_DEFAULT": (create_program("y = Relu(x)", defaults=["x"]), "input x"),
    "OVERRIDDEN_INITIALIZER": (create_program("y = Relu(x)", defaults=["x"]), "weight x: float32[2,2] {1.0,"),
    "EXTRA_DATA_INPUT": (create_program("y = Add(x, other)"), "weight other"),
    "NON_CONSTANT_OPERAND": (create_program("y = Clip(x, scalar_input)"), "weight scalar_input"),
    "CONSTANT_NODE": (create_program("c = Constant<value_float=5.0>() y = Add(x, c)"), "weight c: float32[] {5.0}"),
    "INTERMEDIATE_IS_OUTPUT": (create_program("t = Neg(x) y = Relu(t)", "t, y"), "output y"),
    "INPUT_OR_WEIGHT_IS_OUTPUT": (create_program("y = Add(x, two)", "two, y"), "output y"),
    "SECOND_CONSUMER": (create_program("t = Neg(x) z = Abs(t) y = Relu(t)", "z, y"), "output y"),
    "SHARED_WEIGHT": (create_program("t = Add(x, two) y = Mul(t, two)"), "y = Mul(t, c0)"),
    "OPTIONAL_OUTPUT": (create_program("y, mask = Dropout(x)", "y, mask"), "y = Dropout(x)\noutput y"),
    "OPTION_SET": (create_program("y = Clip(x, two)"), "y = Clip(x)"),
    "OPTION_NAME": (create_program('y = Pad<mode="edge">(x, pads)'), "y = Pad(x, pads)"),
    "OPTION_VALUE": (create_program("t = Elu<alpha=2.0>(x) y = Elu<alpha=2.0>(t)"), "t = Elu(x)\ny = Elu(t)"),
    "REDUNDANT_OPTION": (create_program("y = Conv<kernel_shape=[2]>(batch, cube)"), "y = Conv(batch, cube)"),
    "TRAILING_EMPTY_INPUT": (create_program('y = Clip(x, two, "")'), "y = Clip(x, two)"),
    "NEGATIVE_AXIS": (create_program("y = Unsqueeze(x, last)"), "int64[1] {2}"),
    "EXPLICIT_AXIS": (create_program("y = Softmax<axis=0>(x)"), "{1.0, 3.0, 2.0, 4.0}\ny = Softmax(x)"),
    "TRANSPOSED_WEIGHT": (create_program("y = Gemm<transB=1>(x, matrix)"), "{1.0, 3.0, 2.0, 4.0}\ny = Gemm(x, matrix)"),
    "REDUCTION_NOT_ON_LAST_AXIS": (create_program("y = ReduceMax(x)"), "axes=[1]"),
    "NON_NEGATIVE_LAST_AXIS": (create_program("y = ReduceMax<axes=[1]>(x)"), "axes=[-1]"),
    "NEGATIVE_INDEX": (create_program("y = Gather(x, last)"), "int64[1] {0}"),
    "OMITTED_PERMUTATION": (create_program("y = Transpose(batch)"), "perm=[2, 1, 0]"),
    "IDENTITY_PERMUTATION": (create_program("y = Transpose<perm=[0,1,2]>(batch)"), "perm=[0, 2, 1]"),
    "RESHAPE_PLACEHOLDER": (create_program("y = Reshape(x, last)"), "int64[1] {4}"),
    "NEGATIVE_PAD": (create_program("y = Pad(x, pads)"), "{0, 1, 0, 2}"),
    "MISMATCHED_BIAS_SCALE": (create_program(QUANTIZED_GEMM), "three: float32[] {-4.0}"),
    "PER_AXIS_SCALES": (create_program("y = QuantizeLinear<axis=0>(x, vector)"), "{2.0}\ny = QuantizeLinear(x, c0)"),
    "AXIS_WITH_SCALAR_SCALE": (create_program("y = QuantizeLinear<axis=0>(x, two)"), "QuantizeLinear(x, two)"),
    "NEGATIVE_SCALE": (create_program("y = QuantizeLinear(x, minus_two)"), "{2.0}"),
    "TINY_SCALE": (create_program("y = QuantizeLinear(x, tiny)"), "{0.01}"),
    "OMITTED_ZERO_POINT": (create_program("y = QuantizeLinear(x, two)"), "c0: uint8[] {0}"),
    "DYNAMIC_DIMENSION": (create_program("y = Relu(x)", symbolic_dims={"x": ("N", 2)}), "x: float32[2,2]"),
    "DYNAMIC_DIMENSION_OF_ONE": (create_program("y = Neg(int8)", symbolic_dims={"int8": ("N", 2)}), "{1, 2, 1, 2}"),
    "EMPTY_DIMENSION": (create_program("y = Relu(empty)"), "float32[2,2]"),
    "LOW_RANK_OPERAND": (create_program("y = MatMul(x, vector)"), "vector: float32[2,2] {2.0, 2.0, 3.0, 2.5}"),
    "HIGH_RANK_OPERAND": (create_program("y = Relu(batch)"), "float32[2,2]"),
    "OPERAND_EXPANDS_RESULT": (create_program("y = Add(x, cube)"), "cube: float32[2,2]"),
    "OPERAND_ENLARGES_AXIS": (create_program("t = Neg(row) y = Add(t, matrix)"), "matrix: float32[1,2]"),
    "LEADING_UNIT_DIMENSIONS": (create_program("y = Add(x, row)"), "row: float32[2]"),
    "MULTI_AXIS_OPERAND": (create_program("y = Add(x, matrix)"), "matrix: float32[2]"),
    "TRAILING_UNIT_DIMENSIONS": (create_program("y = Add(x, column)"), "column: float32[1]"),
    "SINGLE_ELEMENT_VECTOR": (create_program("y = Add(x, single)"), "single: float32[]"),
    "NON_SCALAR_EXPONENT": (create_program("y = Pow(x, vector)"), "vector: float32[]"),
    "NON_SCALAR_OPERAND": (create_program("y = Add(x, vector)"), "vector: float32[]"),
    "EXTREME_VALUES": (create_program("y = Add(x, huge)"), "huge: float32[] {0."),
    "EXPONENT_IS_NOT_TWO": (create_program("y = Pow(x, three)"), "three: float32[] {2.0}"),
    "CONSTANT_FIRST_OPERAND": (create_program("y = Add(two, x)"), "Add(x, two)"),
    "SWAPPED_OPERANDS": (create_program("t = Relu(x) y = Sub(t, x)"), "Sub(x, t)"),
    "UNRELATED_OPERAND": (create_program("t = Sigmoid(x) y = Mul(other, t)"), "Mul(x, t)"),
}


# By key name: a program, the text of its feature, and a part of its repr after the edit.
PARAMETER_CASES = {
    "ASSUMED_CONSTANT": (create_program("y = Pow(x, three)"), "the constant of Pow is 3.0, not 2", "{2.0}"),
    "ZERO_CONSTANT": (create_program("y = Mul(x, zero)"), "the constant of Mul is 0", "{1.37}"),
    "VALUE_NAME": (create_program("y = Add(x, two)"), "a value is named 'two'", "Add(x, v0)"),
    "OPTION_VALUE": (create_program("y = Concat<axis=0>(x, x)"), "Concat.axis=0", "axis=1"),
    "MASK_HAS_ZEROS": (create_program("y = Neg(mask)"), "a mask has zeros", "{1, 1}"),
    "UNIT_DIMENSION": (create_program("y = Neg(int8)"), "dimension 0 of an input has size 1", "int8[2,2]"),
    "LARGE_DIMENSION": (create_program("y = Neg(long)"), "a dimension has size 100", "float32[4]"),
}


def test_every_key_has_a_case():
    # COMPUTED_SIDE_INPUT runs the program, and has its own test.
    assert set(FeatureKey.__members__) == {*CASES, *PARAMETER_CASES, "COMPUTED_SIDE_INPUT"}


@pytest.mark.parametrize("key_name", PARAMETER_CASES)
def test_edit_changes_parameter(key_name):
    program, expected_text, expected_repr = PARAMETER_CASES[key_name]
    features = extract_parameter_features(compile_program(program))
    feature = next(feature for feature in features if feature.key is FeatureKey[key_name])
    assert feature.text == expected_text
    assert expected_repr in repr(apply_edit(program, feature).program)


@pytest.mark.parametrize(
    ("body", "expected_text", "expected_repr"),
    [
        ("y = Identity(words)", "the type is string", "float32[1,2] {1.0, 0.0}"),
        ("y = Neg(int64)", "the type is int64", "float32[1,2]"),
        ("y = Identity(flags)", "the type is bool", "float32[1,1]"),
    ],
)
def test_data_type_is_named_and_becomes_float32(body, expected_text, expected_repr):
    feature = find_feature(create_program(body), FeatureKey.DATA_TYPE)
    assert feature.text == expected_text
    assert expected_repr in repr(apply_edit(create_program(body), feature).program)


@pytest.mark.parametrize("key_name", CASES)
def test_edit_removes_feature(key_name):
    program, expected_text = CASES[key_name]
    key = FeatureKey[key_name]
    edited = apply_edit(program, find_feature(program, key))
    assert key not in {feature.key for feature in extract_features(edited)}
    if expected_text:
        assert expected_text in repr(edited.program)


def test_simple_program_has_no_features():
    assert list(extract_features(compile_program(create_program("t = Mul(x, two) y = Relu(t)")))) == []


def test_computed_side_input_becomes_constant():
    program = create_program("t = Relu(two) y = Clip(x, t)")
    features = extract_features(compile_program(program), lambda names: {"t": np.asarray(WEIGHTS["two"])})
    feature = next(feature for feature in features if feature.key is FeatureKey.COMPUTED_SIDE_INPUT)
    assert feature.text == "Relu computes a side input of Clip"
    assert "{2.0}\ny = Clip(x, c0)" in repr(apply_edit(program, feature).program)


def test_feature_identities_omit_empty_text_and_numbers():
    compiled = compile_program(create_program("y = Neg(half)", opset=21))
    assert get_feature_identities(compiled) == {"the type is float16", "opset ? (newer than 17)"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Clip(x, two)", ("Clip.min is set", Specificity.LOW)),
        ("y = ReduceMax<keepdims=0, axes=[1]>(x)", ("Reduce.keepdims=0", Specificity.MEDIUM)),
        ("y = Elu<alpha=0.1>(x)", ("Elu.alpha=0.1", Specificity.MEDIUM)),
    ],
)
def test_option_text_and_specificity(body, expected):
    (feature,) = (feature for feature in extract_features(compile_program(create_program(body))) if feature.text)
    assert (feature.text, feature.specificity) == expected


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ('y = Pad(x, axis_pads, "", last)', "{0, 1, 0, 2}\ny = Pad(x, c0)"),
        ('y = Resize<axes=[1]>(x, "", single)', '{1.0, 2.0}\ny = Resize(x, "", c0)'),
        ("y = QuantizeLinear<axis=0, block_size=2>(x, row)", "{2.0, 2.0}\ny = QuantizeLinear(x, c0, axis=0)"),
    ],
)
def test_removing_option_converts_operands(body, expected_text):
    program = create_program(body, opset=21)
    assert expected_text in repr(apply_edit(program, find_feature(program, FeatureKey.OPTION_VALUE)).program)


def test_loop_is_replaced_with_first_iteration():
    body = "b (int64 i, bool c, float[2,2] s) => (d, u, t) { d = Not(c) u = Abs(s) t = Neg(s) }"
    program = create_program(f"state, y = Loop(one, yes, x) <body = {body}>", "float[2,2] state")
    edited = apply_edit(program, find_feature(program, FeatureKey.INSIDE_SUBGRAPH))
    assert repr(edited.program).endswith("u = Abs(x)\nt = Neg(x)\noutput u, t")


@pytest.mark.parametrize(
    ("key", "program"),
    [
        (FeatureKey.TRANSPOSED_WEIGHT, create_program("t = Relu(matrix) y = Gemm<transB=1>(x, t)")),
        (FeatureKey.DATA_TYPE, create_program('y = Constant<value = string {"a"}>()')),
        (
            FeatureKey.OPTION_VALUE,
            create_program('y = Pad(x, axis_pads, "", last)', opset=18, symbolic_dims={"x": ("N", 2)}),
        ),
    ],
)
def test_inapplicable_edit_raises(key, program):
    with pytest.raises(NotApplicableError):
        apply_edit(program, find_feature(program, key))
