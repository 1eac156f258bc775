"""One valid and one invalid program for each validity rule."""

import numpy as np
import pytest
from support import parse_program, run_unfused

from fusefuzz.programs.build import compile_program, infer_types
from fusefuzz.programs.errors import RejectionError
from fusefuzz.programs.program import Node, Program
from fusefuzz.programs.validity import RULES, find_violated_rule, validate_program


def create_program(op, *operands, opset=17, output_count=1, domain="", **attrs):
    """Return a program of one node.

    A tuple operand is the shape of a float32 input, a list is an int64 weight, an array or a NumPy scalar is a weight,
    and None is an omitted input.
    """
    program = Program(opset=opset, outputs=[f"y{index}" for index in range(output_count)])
    input_names = []
    for index, operand in enumerate(operands):
        input_names.append("" if operand is None else f"x{index}")
        if isinstance(operand, tuple):
            program.inputs[input_names[-1]] = np.ones(operand, np.float32)
        elif operand is not None:
            program.weights[input_names[-1]] = np.asarray(operand)
    program.nodes.append(Node(op, input_names, program.outputs[:], attrs, domain))
    return program


def create_conv(x=(1, 2, 5, 5), weight=(2, 2, 3, 3), bias=(2,), **attrs):
    return create_program("Conv", x, weight, bias, **attrs)


def create_pool(size=4, kernel_size=2, **attrs):
    return create_program("MaxPool", (1, 1, size), kernel_shape=[kernel_size], **attrs)


def create_loop(trip_count=1, condition="Identity(c)", state_type="float[2]", has_body=True):
    body = f"body (int64 i, bool c, {state_type} s) => (d, t, u) {{ d = {condition} t = Neg(s) u = Abs(s) }}"
    program = parse_program(
        f"""(float[2] x) => (float[?] y, float[?,?] z) <int64 n = {{{trip_count or 0}}}, bool go = {{1}}>
        {{ y, z = Loop(n, go, x) <body = {body}> }}""",
        x=[1, 2],
    )
    if trip_count is None:
        program.nodes[0].inputs[0] = ""
    if not has_body:
        program.nodes[0].attrs.clear()
    return program


def create_repeating_if(used_output):
    branches = "then_branch = t () => (p, p) { p = Neg(x) }, else_branch = e () => (q, r) { q = Abs(x) r = Relu(x) }"
    graph = f"(float[2] x, bool c) => (float[2] y) {{ first, second = If(c) <{branches}> y = Neg({used_output}) }}"
    return parse_program(graph, x=[1, 2], c=True)


def create_scatter_elements(indices, **attrs):
    return create_program("ScatterElements", (3, 2), indices, np.shape(indices), **attrs)


def create_quantized_matmul(output_scale):
    matrix, scale, zero_point = np.ones((2, 2), np.uint8), np.float32(1), np.uint8(0)
    return create_program("QLinearMatMul", *(matrix, scale, zero_point) * 2, np.float32(output_scale), zero_point)


def create_batch_normalization(mean_shape):
    return create_program("BatchNormalization", (1, 2, 3), (2,), (2,), mean_shape, (2,))


def create_dequantizer(scale, zero_point, dtype=np.uint8, **attrs):
    data = np.ones((2, 3), dtype)
    return create_program("DequantizeLinear", data, np.float32(scale), np.asarray(zero_point, dtype), **attrs)


def create_integer_matmul(inner_size):
    return create_program("MatMulInteger", np.ones((2, inner_size), np.uint8), np.ones((inner_size, 3), np.uint8))


def create_resize(x=(2, 2), scales=(1, 2), **attrs):
    return create_program("Resize", x, None, np.float32(scales), **attrs)


def create_scatter(indices=([0], [1]), updates=(2, 4), **attrs):
    return create_program("ScatterND", (3, 4), list(indices), updates, **attrs)


def create_label_encoder(keys):
    return create_program("LabelEncoder", [1], domain="ai.onnx.ml", keys_int64s=keys, values_int64s=[5, 6])


# By the name of the rule's predicate: the reason, a valid program and a similar invalid one.
CASES = {
    "_has_unknown_enumeration_value": (
        "mode-not-in-this-opset", create_scatter(reduction="max", opset=18), create_scatter(reduction="max", opset=17),
    ),
    "_has_wrong_weight_rank": ("kernel-rank-differs-from-input", create_conv(), create_conv(weight=(2, 2, 3))),
    "_has_wrong_channel_count": (
        "channels-do-not-match-groups", create_conv(weight=(2, 1, 3, 3), group=2), create_conv(group=2),
    ),
    "_has_empty_weight": ("kernel-is-empty", create_conv(weight=(2, 2, 1, 3)), create_conv(weight=(2, 2, 0, 3))),
    "_has_wrong_bias_shape": (
        "bias-does-not-match-channels", create_conv(weight=(3, 2, 3, 3), bias=(3,)), create_conv(bias=(3,)),
    ),
    "_has_wrong_kernel_shape": (
        "kernel-shape-differs-from-weight", create_conv(kernel_shape=[3, 3]), create_conv(kernel_shape=[3, 2]),
    ),
    "_has_pads_and_auto_pad": (
        "pads-together-with-auto-pad",
        create_pool(pads=[0, 0], auto_pad="NOTSET"),
        create_pool(pads=[0, 0], auto_pad="VALID"),
    ),
    "_has_wrong_window_rank": ("window-rank-differs-from-input", create_conv(strides=[1, 1]), create_conv(strides=[1])),
    "_has_non_positive_window": ("window-not-positive", create_pool(pads=[0, 0]), create_pool(pads=[0, -1])),
    "_has_oversized_output_padding": (
        "output-padding-too-large",
        create_program("ConvTranspose", (1, 1, 3), (1, 1, 2), output_padding=[1], strides=[2]),
        create_program("ConvTranspose", (1, 1, 3), (1, 1, 2), output_padding=[1]),
    ),
    "_has_oversized_kernel": (
        "kernel-larger-than-padded-input",
        create_conv(dilations=[3, 1], pads=[1, 0, 1, 0]),
        create_conv(dilations=[3, 1], pads=[1, 0, 0, 0]),
    ),
    "_pools_only_padding": ("window-wholly-in-padding", create_pool(pads=[1, 0]), create_pool(pads=[2, 0])),
    "_has_ceil_mode_window_in_padding": (
        "window-wholly-in-padding",
        create_pool(strides=[2], pads=[0, 1], ceil_mode=1, opset=22),
        create_pool(strides=[2], pads=[0, 1], ceil_mode=1, opset=21),
    ),
    "_has_dilation_with_same_padding": (
        "unsupported", create_conv(auto_pad="SAME_UPPER"), create_conv(auto_pad="SAME_UPPER", dilations=[2, 1]),
    ),
    "_lacks_body": ("fails-the-onnx-checker", create_loop(), create_loop(has_body=False)),
    "_has_no_exit": (
        "loop-may-not-end", create_loop(trip_count=None, condition="Less(i, n)"), create_loop(trip_count=None),
    ),
    "_has_non_boolean_condition": (
        "loop-condition-is-not-bool", create_loop(condition="Cast<to=9>(c)"), create_loop(condition="Cast<to=1>(c)"),
    ),
    "_has_wrong_state_shape": (
        "loop-state-differs-from-its-declaration", create_loop(), create_loop(state_type="float[3]"),
    ),
    "_has_empty_scan_of_unknown_shape": (
        "shape-of-empty-scan-not-known", create_loop(trip_count=0), create_loop(trip_count=0, state_type="float[?]"),
    ),
    "_uses_overwritten_output": ("unsupported", create_repeating_if("second"), create_repeating_if("first")),
    "_has_wrong_operand_rank": (
        "operand-of-wrong-rank", create_program("Clip", (2,), ()), create_program("Clip", (2,), (1,)),
    ),
    "_has_non_broadcastable_operand": (
        "operand-widens-the-result", create_program("PRelu", (2, 3), (1, 3)), create_program("PRelu", (1, 3), (2, 3)),
    ),
    "_has_wrong_statistics_shape": (
        "statistics-do-not-match-channels", create_batch_normalization((2,)), create_batch_normalization((1,)),
    ),
    "_has_wrong_zero_point_shape": (
        "zero-point-shape-differs-from-scale", create_dequantizer(1, 0), create_dequantizer(1, [0, 0, 0]),
    ),
    "_has_wrong_scale_shape": (
        "scale-does-not-match-axis",
        create_dequantizer([1, 1], [0, 0], axis=0),
        create_dequantizer([1, 1], [0, 0], axis=1),
    ),
    "_has_zero_or_non_finite_scale": ("scale-zero-or-not-finite", create_dequantizer(-1, 0), create_dequantizer(0, 0)),
    "_has_forbidden_zero_point": (
        "zero-point-must-be-zero", create_dequantizer(1, 0, np.int32), create_dequantizer(1, 1, np.int32),
    ),
    "_has_empty_inner_dimension": ("unsupported", create_integer_matmul(1), create_integer_matmul(0)),
    "_has_axes_out_of_range": (
        "axis-out-of-range", create_program("Unsqueeze", (2,), [1]), create_program("Unsqueeze", (2,), [2]),
    ),
    "_has_repeated_axis": (
        "axis-repeated", create_program("ReduceSum", (2, 3), [0, -1]), create_program("ReduceSum", (2, 3), [1, -1]),
    ),
    "_has_axis_out_of_range": (
        "axis-out-of-range",
        create_program("Softmax", (2, 3), axis=-1, opset=11),
        create_program("Softmax", (2, 3), axis=-1, opset=10),
    ),
    "_reduces_empty_axis": (
        "reduces-no-elements",
        create_program("ReduceMean", (0, 3), axes=[1]),
        create_program("ReduceMean", (0, 3), axes=[0]),
    ),
    "_has_invalid_permutation": (
        "perm-is-no-permutation",
        create_program("Transpose", (2, 3), perm=[1, 0]),
        create_program("Transpose", (2, 3), perm=[0]),
    ),
    "_has_mismatched_concat_shapes": (
        "types-or-shapes-disagree",
        create_program("Concat", (2, 3), (0, 3), axis=0),
        create_program("Concat", (2, 3), (0, 4), axis=0),
    ),
    "_has_ambiguous_split": (
        "split-needs-sizes-or-a-count",
        create_program("Split", (4,), output_count=2, opset=17),
        create_program("Split", (4,), output_count=2, opset=18),
    ),
    "_has_wrong_split_size_count": (
        "split-needs-a-size-for-each-part",
        create_program("Split", (4,), [2, 2], output_count=2),
        create_program("Split", (4,), [4], output_count=2),
    ),
    "_changes_element_count": (
        "reshape-changes-element-count", create_program("Reshape", (2, 3), [6]), create_program("Reshape", (2, 3), [5]),
    ),
    "_has_ambiguous_target_shape": (
        "reshape-is-ambiguous",
        create_program("Reshape", (2, 3), [0, -1]),
        create_program("Reshape", (2, 3), [0, -1], allowzero=1),
    ),
    "_has_oversized_pads": (
        "pads-exceed-the-input",
        create_program("Pad", (3,), [2, 0], mode="reflect"),
        create_program("Pad", (3,), [3, 0], mode="reflect"),
    ),
    "_has_aspect_ratio_policy_without_sizes": (
        "aspect-ratio-policy-without-sizes",
        create_program("Resize", (2, 2), None, None, [4, 4], keep_aspect_ratio_policy="not_larger", opset=18),
        create_resize(keep_aspect_ratio_policy="not_larger", opset=18),
    ),
    "_has_non_positive_scale": ("scale-not-positive", create_resize(scales=(1, 0.5)), create_resize(scales=(1, 0))),
    "_resizes_empty_tensor": ("resizes-no-elements", create_resize(x=(1, 2)), create_resize(x=(0, 2))),
    "_has_unavailable_negative_index": (
        "negative-index-not-in-this-opset",
        create_program("Gather", (3,), [-1], opset=11),
        create_program("Gather", (3,), [-1], opset=10),
    ),
    "_has_wrong_updates_shape": ("updates-do-not-match-indices", create_scatter(), create_scatter(updates=(2, 3))),
    "_has_repeated_scatter_index": (
        "index-repeated", create_scatter([[2], [-1]], reduction="add"), create_scatter([[2], [-1]]),
    ),
    "_has_repeated_element_index": (
        "index-repeated", create_scatter_elements([[0, 2], [1, 0]]), create_scatter_elements([[0, 2], [1, -1]]),
    ),
    "_has_empty_distribution": (
        "scale-not-positive",
        create_program("RandomNormal", shape=[2], scale=0.5),
        create_program("RandomNormal", shape=[2], scale=0.0),
    ),
    "_has_size_below_minimum": (
        "size-out-of-range", create_program("HannWindow", np.int64(2)), create_program("HannWindow", np.int64(0)),
    ),
    "_has_ratio_out_of_range": (
        "ratio-out-of-range",
        create_program("Dropout", (2,), np.float32(0)),
        create_program("Dropout", (2,), np.float32(1)),
    ),
    "_has_repeated_key": ("key-repeated", create_label_encoder([1, 2]), create_label_encoder([1, 1])),
}  # fmt: skip


def test_every_rule_has_a_case_in_rule_order():
    """The order decides which reason is reported, so CASES pins it."""
    assert [rule.is_violated.__name__ for rule in RULES] == list(CASES)


@pytest.mark.parametrize("predicate_name", CASES)
def test_rule_accepts_valid_program(predicate_name):
    _, valid_program, _ = CASES[predicate_name]
    assert compile_program(valid_program).is_validated


@pytest.mark.parametrize("predicate_name", CASES)
def test_rule_rejects_invalid_program(predicate_name):
    expected_reason, _, invalid_program = CASES[predicate_name]
    rule, _ = find_violated_rule(invalid_program, infer_types(invalid_program)[1])
    assert rule.is_violated.__name__ == predicate_name
    with pytest.raises(RejectionError) as raised:
        compile_program(invalid_program)
    assert raised.value.reason == expected_reason
    assert type(raised.value.reason) is str


@pytest.mark.parametrize(
    ("kernel_shape", "pads", "expected_reason"),
    [([2, 9], [2, 0, 0, 0], "window-wholly-in-padding"), ([9, 2], [0, 2, 0, 0], "kernel-larger-than-padded-input")],
)
def test_first_invalid_axis_decides_reason(kernel_shape, pads, expected_reason):
    with pytest.raises(RejectionError, match=expected_reason):
        compile_program(create_program("MaxPool", (1, 1, 4, 4), kernel_shape=kernel_shape, pads=pads))


# Tools write these, or the specification allows them.
VALID_PROGRAMS = {
    "vector scale for a whole tensor": create_dequantizer([1], [0]),
    "vector scale before opset 13": create_dequantizer([1], [0], opset=11),
    "vector scale with scalar zero point": create_dequantizer([1], 0),
    "wide edge pads": create_program("Pad", (2,), [5, 0], mode="edge"),
    "wide wrap pads": create_program("Pad", (2,), [0, 5], mode="wrap", opset=19),
    "maximum of no elements": create_program("ReduceMax", (0, 3), axes=[0]),
    "minimum of no elements": create_program("ReduceMin", (0, 3), axes=[0]),
    "overhanging window": create_pool(size=2, kernel_size=3, strides=[2], ceil_mode=1),
    "repeated index with a reduction": create_scatter_elements([[0, 0], [0, 0]], reduction="add"),
    "newest coordinate mode": create_resize(coordinate_transformation_mode="half_pixel_symmetric", opset=19),
    "quantized product": create_quantized_matmul(0.5),
}
INVALID_PROGRAMS = {
    "cubic at opset 10": ("mode-not-in", create_program("Resize", (2, 2), np.float32([1, 2]), mode="cubic", opset=10)),
    "wrap at opset 18": ("mode-not-in", create_program("Pad", (3,), [1, 1], mode="wrap", opset=18)),
    "max at opset 16": ("mode-not-in", create_scatter_elements([[0, 1]], reduction="max", opset=16)),
    "early coordinate mode": (
        "mode-not-in", create_resize(coordinate_transformation_mode="half_pixel_symmetric", opset=18),
    ),
    "negative crop size": ("size-out", create_program("CenterCropPad", (2, 2), [5, -3], opset=18)),
    "zero output scale": ("scale-zero", create_quantized_matmul(0)),
    "edge pads of no elements": ("pads-exceed", create_program("Pad", (0,), [1, 0], mode="edge")),
    "window that overhangs by a stride": (
        "kernel-larger", create_pool(size=2, kernel_size=4, strides=[2], ceil_mode=1),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", VALID_PROGRAMS)
def test_unusual_program_is_accepted_and_runs(name):
    compiled = compile_program(VALID_PROGRAMS[name])
    assert run_unfused(compiled).outputs["0"].shape == compiled.types["y0"].shape


@pytest.mark.parametrize("name", INVALID_PROGRAMS)
def test_forbidden_program_is_rejected(name):
    expected_reason, program = INVALID_PROGRAMS[name]
    with pytest.raises(RejectionError, match=expected_reason):
        compile_program(program)


def test_rules_skip_custom_operator_with_standard_name():
    program = create_program("Range", (1,), (1,), (1,), domain="com.microsoft")
    assert find_violated_rule(program, infer_types(program)[1]) is None


def test_vendor_quantizer_has_axis_in_every_opset():
    for domain, is_valid in (("com.microsoft", True), ("", False)):
        program = create_dequantizer([1, 1], [0, 0], axis=0, opset=12, domain=domain)
        assert (find_violated_rule(program, infer_types(program)[1]) is None) == is_valid


def test_scale_is_traced_through_negation():
    graph = "(float[2] x) => (uint8[2] y) <float zero = {0}> { scale = Neg(zero) y = QuantizeLinear(x, scale) }"
    with pytest.raises(RejectionError, match="scale-zero-or-not-finite"):
        compile_program(parse_program(graph, x=[1, 2]))


def test_rules_use_computed_values():
    graph = "(float[2] x, float r) => (float[2] y) { ratio = Exp(r) y = Dropout(x, ratio) }"
    compiled = compile_program(parse_program(graph, x=[1, 2], r=0))
    with pytest.raises(RejectionError, match="ratio-out-of-range"):
        validate_program(compiled.program, compiled.types, {"ratio": np.array(1, np.float32)})


def test_split_rules_apply_where_inference_does_not():
    graph = "(float[3] x, int64[{}] sizes) => (float[?] y) {{ t = Split(x, sizes) y = Split(t) }}"
    assert compile_program(parse_program(graph.format(1), 13, x=[1, 2, 3], sizes=[3])).is_validated
    with pytest.raises(RejectionError, match="split-needs-sizes-or-a-count"):
        compile_program(parse_program(graph.format(1), 18, x=[1, 2, 3], sizes=[3]))
    with pytest.raises(RejectionError, match="split-needs-a-size-for-each-part"):
        compile_program(parse_program(graph.format(0), 13, x=[1, 2, 3], sizes=[]))
