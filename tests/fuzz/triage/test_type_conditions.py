import pytest
from onnx import TensorProto
from support.faulty_passes import wrong_value
from support.triage import create_failure

from fusefuzz.triage.pipeline import triage_failure


def fail_unless_float32(model):
    is_float32 = model.graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT
    return model if is_float32 else wrong_value(model)


def compute_signature(element_type):
    return triage_failure(*create_failure(fail_unless_float32, "y = Relu(x)", element_type=element_type)).signature


@pytest.mark.parametrize(("element_type", "expected"), [("int32", True), ("float16", False)])
def test_float64_finding_covers_other_types_except_half_precision(element_type, expected):
    assert compute_signature("double").covers(compute_signature(element_type)) == expected
