"""The convolution rules, compared with the ONNX checker and onnxruntime."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_unfused

from fusefuzz.programs.build import CompiledProgram, compile_program, infer_types
from fusefuzz.programs.errors import RejectionError
from fusefuzz.programs.program import Node, Program


def create_conv(input_channels, output_channels, channels_per_group, input_sizes, kernel_sizes, bias_size, **attrs):
    weights = {"w": np.ones((output_channels, channels_per_group, *kernel_sizes), np.float32)}
    if bias_size is not None:
        weights["b"] = np.ones(bias_size, np.float32)
    node = Node("Conv", ["x", *weights], ["y"], {key: value for key, value in attrs.items() if value is not None})
    return Program([node], weights, ["y"], inputs={"x": np.ones((1, input_channels, *input_sizes), np.float32)})


def integer_lists(minimum, maximum, size=2):
    return st.lists(st.integers(minimum, maximum), min_size=size, max_size=size)


def get_rejection_reason(program):
    try:
        compile_program(program)
    except RejectionError as rejection:
        return rejection.reason
    return None


def passes_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.checker.ValidationError, onnx.shape_inference.InferenceError:
        return False
    return True


@pytest.mark.slow
@settings(max_examples=600)
@given(
    st.builds(
        create_conv,
        input_channels=st.sampled_from([2, 4, 3]),
        output_channels=st.sampled_from([2, 4, 3]),
        channels_per_group=st.sampled_from([2, 1]),
        input_sizes=integer_lists(1, 9),
        kernel_sizes=integer_lists(1, 4),
        bias_size=st.sampled_from([None, None, 2, 4]),
        group=st.sampled_from([1, 2, 3]),
        strides=st.none() | integer_lists(0, 3),
        dilations=st.none() | integer_lists(1, 3),
        pads=st.none() | integer_lists(-1, 3, size=4),
        auto_pad=st.sampled_from([None, None, "VALID", "SAME_UPPER", "SAME_LOWER"]),
    )
)
def test_filter_accepts_exactly_the_convolutions_that_run(program):
    reason = get_rejection_reason(program)
    model, types = infer_types(program)
    result = run_unfused(CompiledProgram(program, model.SerializeToString(), types))
    runs = passes_checker(model) and not result.error and result.outputs["0"].size > 0
    if reason == "kernel-larger-than-padded-input" and runs:
        # The checker and onnxruntime both truncate a negative quotient toward zero, and so count one window too many.
        assert max(program.nodes[0].attrs.get("strides", [1])) > 1
    else:
        assert runs == (reason is None), (reason, result.message)
