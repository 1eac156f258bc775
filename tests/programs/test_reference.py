import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support import generate_programs, parse_program

from fusefuzz.programs.reference import evaluate_reference

# onnx.reference loops over elements in Python.
MAX_INPUT_ELEMENTS = 2000


def test_conv_matches_onnx_reference():
    programs = [generated.compiled for generated in generate_programs("conv-act", 25, mutate=False)]
    programs = [each for each in programs if sum(array.size for array in each.inputs.values()) <= MAX_INPUT_ELEMENTS]
    assert len(programs) >= 10
    for compiled in programs:
        (expected,) = ReferenceEvaluator(compiled.model).run(None, compiled.inputs)
        np.testing.assert_allclose(evaluate_reference(compiled.program)[0], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("node", ["Cos(x)", 'Resize<mode="cubic">(x, , scales)', "Cast<to=6>(x)"])
def test_unsupported_operator_or_attribute_raises(node):
    program = parse_program(f"(float[1] x) => (float[1] y) <float[1] scales = {{1}}> {{ y = {node} }}", x=[1])
    with pytest.raises(NotImplementedError):
        evaluate_reference(program)
