import numpy as np
import pytest
from support import build_program

from fusefuzz.programs.reference import evaluate_reference
from fusefuzz.strategies.families.activations import ACTIVATIONS, SWISH_KERNEL_OPSET

STEP = 1e-6
TOLERANCES = {"rtol": 1e-5, "atol": 1e-6}


def evaluate_graph(build_graph, x, *arguments):
    """Evaluate `build_graph(builder, x, *arguments)` in float64."""
    program = build_program(
        lambda builder: build_graph(builder, builder.fed(x.astype(np.float32)), *arguments), SWISH_KERNEL_OPSET
    ).program
    program.inputs = dict.fromkeys(program.inputs, x)
    return evaluate_reference(program)[0]


def get_sample_points(activation):
    # The offset avoids the points where a derivative is discontinuous.
    return np.linspace(*(activation.input_range or (-12, 12)), 401) + 0.0123


@pytest.mark.parametrize("decompose", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_derivative_matches_finite_differences(activation, decompose):
    x = get_sample_points(activation)
    for parameter in activation.parameters:
        above = evaluate_graph(activation.build, x + STEP, parameter, decompose)
        below = evaluate_graph(activation.build, x - STEP, parameter, decompose)
        expected = (above - below) / (2 * STEP)
        np.testing.assert_allclose(activation.compute_derivative(x, parameter), expected, **TOLERANCES)


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_derivative_graph_matches_the_numpy_derivative(activation):
    x = get_sample_points(activation)
    for parameter in activation.parameters:
        actual = evaluate_graph(activation.build_derivative, x, parameter)
        np.testing.assert_allclose(actual, activation.compute_derivative(x, parameter), **TOLERANCES)
