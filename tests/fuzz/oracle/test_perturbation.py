import numpy as np
import onnxruntime
import pytest
from support import parse_program

from fusefuzz.oracle.perturbation import Perturbation, perturb_program
from fusefuzz.oracle.perturbation.rounding import MAX_PERTURBED_WEIGHT_ELEMENTS, MAX_SHORT_SUM_TERMS, RoundingModel
from fusefuzz.programs.build import infer_types, serialize_unvalidated

RUN_COUNT = 32
FLOAT32_ULP = 2.0**-23
NEGATION = "(float[3] x) => (float[3] y) { y = Neg(x) }"


def sample_outputs(program, **extra_perturbations):
    """Return the first output of RUN_COUNT runs of the perturbed program, stacked along a new first axis."""
    perturbed = perturb_program(program, infer_types(program)[1], extra_perturbations, False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(serialize_unvalidated(perturbed), options)
    # An input that the instrumentation added is the phase of the noise, which must differ between runs.
    phase_names = perturbed.inputs.keys() - program.inputs.keys()
    outputs = []
    for phase in np.linspace(1, 2, RUN_COUNT, dtype=np.float32):
        outputs.append(session.run(None, program.inputs | dict.fromkeys(phase_names, np.array(phase)))[0])
    return np.stack(outputs)


def get_output_error(program, name="y", narrows_types=False):
    model = RoundingModel(program, infer_types(program)[1], narrows_types)
    return model.get_output_error(program.get_producers()[name], name)


def test_scale_and_union():
    perturbation = Perturbation(relative=1, zero_threshold=2, is_value_dependent=True)
    assert perturbation.scale(3) == Perturbation(relative=3, zero_threshold=6, is_value_dependent=True)
    assert perturbation | Perturbation(0.5, 4) == Perturbation(1, 4, zero_threshold=2, is_value_dependent=True)


@pytest.mark.parametrize("opset", [8, 17, 22])
@pytest.mark.parametrize(("type_name", "ulp"), [("float16", 2.0**-10), ("float", FLOAT32_ULP), ("double", 2.0**-52)])
def test_rounding_noise_is_a_few_ulps(type_name, ulp, opset):
    program = parse_program(f"({type_name}[2] x) => ({type_name}[2] y) {{ y = Mul(x, x) }}", opset, x=[3, 100])
    original_text = repr(program)
    max_errors = np.abs(sample_outputs(program).astype(float) / [9, 10000] - 1).max(0)
    assert ((max_errors > ulp / 2) & (max_errors < 200 * ulp)).all()
    assert repr(program) == original_text


def test_noise_reaches_subgraphs():
    branches = "then_branch = a () => (t) { t = Mul(x, x) }, else_branch = b () => (e) { e = Neg(x) }"
    program = parse_program(f"(float x, bool c) => (float y) {{ y = If(c) <{branches}> }}", x=3, c=True)
    assert np.ptp(sample_outputs(program)) > 0


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = Neg(x) y = Max(t, x)", [3, 0.5]),
        ("t = Sub(one, mask) y = Identity(t)", [1, 0]),
        ("s = Shape(x) t = ConstantOfShape<value = float[1] {1}>(s) y = Sub(one, t)", [0, 0]),
        ("t = Constant<value_float = 1.0>() y = Sub(t, mask)", [1, 0]),
    ],
    ids=["exact-operators", "sum-of-zeros-and-ones", "mask-from-a-shape", "constant-attribute"],
)
def test_exact_result_gets_no_noise(body, expected):
    graph = f"(float[2] x, float[2] mask) => (float[2] y) <float one = {{1}}> {{ {body} }}"
    assert (sample_outputs(parse_program(graph, x=[3, -0.5], mask=[0, 1])) == expected).all()


def test_lowest_float_of_an_attention_mask_does_not_overflow():
    program = parse_program("(float[2] mask) => (float[2] y) { y = Mul(mask, lowest) }", mask=[0, 0])
    program.weights["lowest"] = np.array(np.finfo(np.float32).min)
    assert (sample_outputs(program) == 0).all()


def test_exponent_gets_no_noise():
    graph = "(float x) => (float y) <float half = {1.5}> { exponent = Add(half, half) y = Pow(x, exponent) }"
    np.testing.assert_allclose(sample_outputs(parse_program(graph, x=-2)), -8, rtol=1e-4)


@pytest.mark.parametrize("name", ["x", "y"])
@pytest.mark.parametrize(
    ("perturbation", "amplitudes"),
    [
        (Perturbation(relative=0.1), [0.1, 0.1, 1]),
        (Perturbation(absolute=0.1), [0.1, 0.1, 0.1]),
        (Perturbation(peak_relative=0.1), [1, 1, 1]),
    ],
)
def test_extra_noise_has_requested_amplitude(name, perturbation, amplitudes):
    outputs = sample_outputs(parse_program(NEGATION, x=[1, 1, 10]), **{name: perturbation})
    ratios = np.abs(outputs - [-1, -1, -10]).max(0) / amplitudes
    assert ((ratios > 0.7) & (ratios < 1.001)).all()


@pytest.mark.parametrize("is_value_dependent", [True, False])
def test_value_dependent_noise_is_equal_for_equal_elements(is_value_dependent):
    perturbation = Perturbation(peak_relative=0.1, is_value_dependent=is_value_dependent)
    outputs = sample_outputs(parse_program(NEGATION, x=[1, 1, 10]), x=perturbation)
    assert np.ptp(outputs[:, 0]) > 0
    assert (outputs[:, 0] == outputs[:, 1]).all() == is_value_dependent


@pytest.mark.parametrize(("opset", "expected"), [(17, [0, 0, -1]), (8, [-0.25, 0.25, -1])])
def test_zero_threshold_needs_where_operator(opset, expected):
    outputs = sample_outputs(parse_program(NEGATION, opset, x=[0.25, -0.25, 1]), y=Perturbation(zero_threshold=0.5))
    assert (outputs == expected).all()


def test_layer_normalization_includes_rounding_of_mean():
    graph = "(float[2] x) => (float[2] y) <float[2] scale = {1, 1}> { y = LayerNormalization(x, scale) }"
    # The result for two elements is (-1, 1) whatever noise the input has, so only the mean can move it this far.
    assert np.ptp(sample_outputs(parse_program(graph, x=[1000, 1002]))[:, 0]) > 1000 * FLOAT32_ULP


def test_long_sum_gets_proportionally_more_noise():
    graph = "(float[{}] x) => (float[1] y) {{ y = ReduceSum(x) }}"
    short_error, long_error = (
        get_output_error(parse_program(graph.format(size), x=np.full(size, 2))).relative
        for size in (MAX_SHORT_SUM_TERMS, 4 * MAX_SHORT_SUM_TERMS)
    )
    assert long_error == 4 * short_error > 0


def test_approximation_has_absolute_error_and_may_cancel_to_zero():
    program = parse_program("(float x) => (float y) <float one = {1}> { t = Tanh(x) y = Add(t, one) }", x=-9)
    assert get_output_error(program, "t").absolute >= FLOAT32_ULP
    assert get_output_error(program, "y").absolute == 0
    assert get_output_error(program, "y").zero_threshold > 0


@pytest.mark.parametrize("narrows_types", [True, False])
def test_cast_gets_noise_only_if_target_narrows_types(narrows_types):
    program = parse_program("(float x) => (float16 y) { y = Cast<to=10>(x) }", x=3)
    assert (get_output_error(program, narrows_types=narrows_types).relative > 0) == narrows_types


def test_large_weight_gets_no_noise():
    program = parse_program("(float x) => (float[?] y) { y = Mul(x, w) }", x=3)
    program.weights["w"] = np.full(MAX_PERTURBED_WEIGHT_ELEMENTS + 1, 2, np.float32)
    model = RoundingModel(program, infer_types(program)[1], False)
    assert model.get_input_error(program.nodes[0], "w") == Perturbation()
    assert model.get_input_error(program.nodes[0], "x").relative > 0
