import itertools

import pytest
from support import build_program, run_unfused

from fusefuzz.programs import dtypes
from fusefuzz.programs.reference import evaluate_reference
from fusefuzz.strategies.families.activations import ACTIVATIONS
from fusefuzz.strategies.families.precision import add_low_precision_activation


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [dtypes.BFLOAT16, dtypes.FLOAT16], ids=str)
def test_activation_is_rounded_and_matches_the_reference(name, dtype, matches_reference):
    parameter = 6.0 if name == "relu6" else 0.2
    for shape, is_gradient in itertools.product(([2, 4, 3, 5], [11, 17]), (False, True)):
        compiled = build_program(
            lambda builder: add_low_precision_activation(
                builder, name, shape, parameter, dtype, is_gradient=is_gradient
            ),
            opset=20,
        )
        assert (compiled.program.expected_outputs is not None) == is_gradient
        assert evaluate_reference(compiled.program)
        assert matches_reference(compiled)
        output = run_unfused(compiled).outputs["0"]
        assert (output == output.astype(dtype)).all()


def test_wrong_analytic_derivative_does_not_match(matches_reference):
    compiled = build_program(
        lambda builder: add_low_precision_activation(builder, "tanh", [11, 17], 0.0, is_gradient=True)
    )
    assert matches_reference(compiled)
    compiled.program.expected_outputs = [compiled.program.expected_outputs[0].astype(float) * 1.05]
    assert not matches_reference(compiled)
