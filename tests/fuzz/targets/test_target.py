import math
import os

import pytest
from support import FAULTY, parse_program

from fusefuzz import Target, UsageError
from fusefuzz.targets.registry import TARGET_SPECS


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"name": "onnxslimm"}, "Did you mean onnxslim"),
        ({"name": "passes.py:"}, "file.py:name"),
        ({"name": "absent.py:fuse"}, "Cannot read absent.py"),
        ({"level": "basix"}, "Did you mean basic"),
        ({"name": "onnxslim", "level": "basic"}, "--level applies only to the target onnxruntime"),
        ({"atol": -1.0}, "not negative"),
        ({"rtol": math.nan}, "must be finite"),
    ],
)
def test_invalid_field_is_usage_error(fields, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Target(**fields)


def test_user_pass_is_labelled_by_attribute():
    target = Target(f"{FAULTY}:no_op")
    assert (target.label, target.spec.is_user_pass, target.file.content) == ("no_op", True, FAULTY.read_bytes())


@pytest.mark.parametrize(("name", "expected_inputs"), [("onnxruntime", ["x", "w"]), ("onnxslim", ["x"])])
def test_initializer_overrides_are_omitted_if_target_ignores_them(name, expected_inputs):
    graph = "(float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }"
    assert list(Target(name).select_inputs(parse_program(graph, x=[1], w=[3]))) == expected_inputs


def test_pass_names_are_normalized_only_for_target_with_suffixes():
    passes = ["GeluFusionL1", "GeluFusionL2", "TransposeOptimizer_CPUExecutionProvider"]
    assert TARGET_SPECS["onnxruntime"].normalize_pass_names(passes) == ["GeluFusion", "TransposeOptimizer"]
    assert TARGET_SPECS["onnxslim"].normalize_pass_names(passes) == passes


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"provider_library": "plugin"}, "need a --provider"),
        ({"provider": "cpu", "provider_options": {"a": "1"}}, "need a --provider"),
        ({"name": "openvino", "provider": "cuda"}, "does not apply"),
        ({"custom_op_libraries": "operators.so"}, "must be a list"),
    ],
)
def test_invalid_provider_or_library_setting(fields, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Target(**fields)


@pytest.mark.parametrize(("library", "is_module"), [("package.plugin", True), ("plugin.so", False), ("a/b", False)])
def test_provider_library_is_a_module_or_an_absolute_path(library, is_module):
    expected = library if is_module else os.path.abspath(library)
    assert Target(provider="gpu", provider_library=library).provider_library == expected
