"""`fusefuzz check` on users' files."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import CASES, FAULTY, check_model, parse_model, read_findings, run_repro_script
from support.in_process import get_usage_error, invoke_cli

from fusefuzz import run_campaign

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

ONNX_TEST_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
RELU = "(float[N,3] x) => (float[N,3] y) { y = Relu(x) }"
NEGATIVE_INPUT = -np.ones((2, 3), np.float32)
WRONG_RELU = f"{FAULTY}:wrong_value"


def save_model(model, name="model.onnx", **options):
    onnx.save(model, name, **options)
    return Path(name)


def create_deep_model(layer_count, width):
    """A chain of MatMul and Tanh. In the middle, a Relu is the upper bound of a Clip, which FuseReluClip breaks."""
    rng, nodes, weights, previous = np.random.default_rng(0), [], [], "x"
    for index in range(layer_count):
        orthogonal_matrix = np.linalg.qr(rng.standard_normal((width, width)))[0]
        weights.append(numpy_helper.from_array((orthogonal_matrix * 1.1).astype("f"), f"w{index}"))
        nodes.append(helper.make_node("MatMul", [previous, f"w{index}"], [f"m{index}"]))
        nodes.append(helper.make_node("Tanh", [f"m{index}"], [f"t{index}"]))
        previous = f"t{index}"
        if index == layer_count // 2:
            weights.append(numpy_helper.from_array(np.float32(-5), "lower"))
            nodes.append(helper.make_node("ReduceMin", [previous], ["minimum"], keepdims=0))
            nodes.append(helper.make_node("Relu", ["minimum"], ["upper"]))
            nodes.append(helper.make_node("Clip", [previous, "lower", "upper"], ["clipped"]))
            previous = "clipped"
    graph_input, graph_output = (helper.make_tensor_value_info(name, 1, [2, width]) for name in ("x", previous))
    graph = helper.make_graph(nodes, "deep", [graph_input], [graph_output], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def test_equivalent_tolerated_and_strict(output_directory):
    assert "equivalent" in invoke_cli("check", save_model(parse_model(RELU)), status=0).stdout
    case = CASES / "argmax-near-tie"
    arguments = ("check", case / "model.onnxtxt", "--inputs", case / "inputs.npz")
    stdout = invoke_cli(*arguments, status=0).stdout
    assert "tolerated: amplified-rounding" in stdout
    assert "MatMulScaleFusion" in stdout
    invoke_cli(*arguments, "--strict", "--out", output_directory, status=1)
    invoke_cli("replay", output_directory, status=1)


@pytest.mark.parametrize("has_external_data", [False, True])
def test_bug_in_deep_model_is_reduced(output_directory, has_external_data):
    path = save_model(create_deep_model(20, 300), save_as_external_data=has_external_data)
    stdout = invoke_cli("check", path, "--out", output_directory, status=1).stdout
    (finding,) = read_findings(output_directory)
    directory = output_directory / "findings" / finding["id"]
    assert [node.op_type for node in onnx.load(directory / "model.onnx").graph.node] == ["Relu", "Clip"]
    assert finding["seed"] is None
    assert 'disabled_optimizers=["FuseReluClip"]' in stdout
    assert "can still contain your weights" in stdout
    assert "### ONNX Runtime Version or Commit ID" in (directory / "report.md").read_text()
    assert run_repro_script(output_directory, finding) == 1
    invoke_cli("check", path, "--disable", "FuseReluClip", status=0)


def test_bug_in_a_partition_skips_the_envelope_of_a_large_model(monkeypatch):
    monkeypatch.setattr("fusefuzz.programs.model_io.MAX_IN_MEMORY_NODES", 0)
    monkeypatch.setattr(
        "fusefuzz.check.model_failure.ModelFailure.confirm_failure",
        lambda _: pytest.fail("the whole model was classified"),
    )
    (finding,), _ = check_model(save_model(create_deep_model(150, 4)), sample_count=1)
    assert (finding.operators, finding.workaround) == (["Clip", "Relu"], ["FuseReluClip"])


def test_bug_in_large_branch_is_reduced():
    deep_graph = create_deep_model(70, 4).graph
    then_branch = helper.make_graph(deep_graph.node, "then", [], deep_graph.output, deep_graph.initializer)
    negation = helper.make_node("Neg", ["x"], ["negated"])
    else_branch = helper.make_graph([negation], "else", [], [helper.make_empty_tensor_value_info("negated")])
    model = parse_model("(float[2,4] x, bool condition) => (float[2,4] y) { y = If(condition) }")
    model.graph.node[0].attribute.extend(
        [helper.make_attribute("then_branch", then_branch), helper.make_attribute("else_branch", else_branch)]
    )
    np.savez("inputs.npz", x=np.linspace(-1, 1, 8, dtype="f").reshape(2, 4), condition=True)
    (finding,), _ = check_model(save_model(model), [Path("inputs.npz")])
    assert finding.operators == ["Clip", "Relu"]


def test_bug_is_found_in_partition_although_model_amplifies_rounding():
    chaotic = "".join(f"a{index} = Mul(x{index}, four) x{index + 1} = Sin(a{index}) " for index in range(30))
    stable = "".join(f"x{index + 1} = Neg(x{index}) " for index in range(30, 150))
    graph = f"(float[64] x0) => (float[64] y) <float four = {{4}}> {{ {chaotic} {stable} y = Relu(x150) }}"
    (finding,), _ = check_model(save_model(parse_model(graph)), target=WRONG_RELU)
    assert (finding.operators, finding.workaround) == (["Relu"], [])


@pytest.mark.parametrize("chain_length", [1, 100], ids=["one-partition", "several-partitions"])
def test_bug_is_found_although_discretization_hides_it(chain_length):
    before = "".join(f"x{index + 1} = Neg(x{index}) " for index in range(chain_length))
    after = "".join(f"y{index + 1} = Neg(y{index}) " for index in range(101 - chain_length))
    body = f"x0 = MatMul(x, w) {before} t = Relu(x{chain_length}) s = Sub(t, huge) y0 = Sign(s) {after}"
    weights = "<float[1,2] w = {1, -1}, float huge = {100}>"
    model = parse_model(f"(float[8,1] x) => (float[8,2] y{101 - chain_length}) {weights} {{ {body} }}")
    (finding,), _ = check_model(save_model(model), target=WRONG_RELU, sample_count=1)
    assert (finding.operators, finding.workaround) == (["Relu"], [])


def test_undefined_result_is_tolerated_under_its_rejection_reason():
    model = parse_model(
        "(float[2] x) => (uint8[2] y) <float c = {300}> { t = Relu(x) s = Add(t, c) y = Cast<to=2>(s) }"
    )
    np.savez("inputs.npz", x=np.float32([-50, 300]))
    findings, text = check_model(save_model(model), [Path("inputs.npz")], WRONG_RELU)
    assert (findings, "tolerated: cast-out-of-range" in text) == ([], True)


def test_bug_has_same_id_in_check_and_campaign():
    case = CASES / "matmultranspose-vector-rhs"
    (finding,), _ = check_model(case / "model.onnxtxt", [case / "inputs.npz"])
    summary = run_campaign(families=["matmul-transpose"], seed=0, max_programs=300)
    assert finding.id in [campaign_finding.id for campaign_finding in summary.findings]


def test_each_input_path_is_one_sample():
    np.savez("a.npz", x=NEGATIVE_INPUT)
    np.save("b.npy", np.asfortranarray(NEGATIVE_INPUT).astype(">f4"))
    Path("test_data_set_0").mkdir()
    onnx.save_tensor(numpy_helper.from_array(NEGATIVE_INPUT), "test_data_set_0/input_0.pb")
    input_paths = [Path(name) for name in ("a.npz", "b.npy", "test_data_set_0")]
    (finding,), _ = check_model(save_model(parse_model(RELU)), input_paths, WRONG_RELU)
    assert finding.hits == 3


def test_generated_inputs_are_valid_indices():
    graph = "(int64[B,S] ids) => (float[B,S,1] y) <float[2,1] table = {1, 2}> { y = Gather(table, ids) }"
    assert "equivalent" in invoke_cli("check", save_model(parse_model(graph)), "--dim", "S=50", status=0).stdout
    assert "Did you mean" in get_usage_error("check", "model.onnx", "--dim", "s=2")


def test_checker_error_is_noted_and_model_is_still_checked():
    model = parse_model(RELU)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    findings, text = check_model(save_model(model), target=WRONG_RELU)
    assert "the ONNX checker reports an error" in text
    assert findings[0].nodes == 1


def test_bfloat16_inputs_and_outputs():
    model = parse_model("(bfloat16[2,3] x) => (bfloat16[3,2] y) { y = Transpose(x) }")
    assert "equivalent" in check_model(save_model(model))[1]


def test_unusable_model_or_input_is_usage_error():
    Path("truncated.onnx").write_bytes(create_deep_model(2, 8).SerializeToString()[:300])
    save_model(parse_model(RELU, opset=99), "future.onnx")
    save_model(parse_model("(float[2] x) => (float[3] y) <int64[1] s = {3}> { y = Reshape(x, s) }"), "broken.onnx")
    np.savez("inputs.npz", z=NEGATIVE_INPUT)
    assert "is truncated" in get_usage_error("check", "truncated.onnx")
    assert "opset 99" in get_usage_error("check", "future.onnx")
    assert "even without optimization" in get_usage_error("check", "broken.onnx")
    assert "'z'" in get_usage_error("check", save_model(parse_model(RELU)), "--inputs", "inputs.npz")
    assert not Path("fusefuzz-out").exists()


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet"])
def test_real_network_has_no_finding(name):
    model = onnx.load(ONNX_TEST_MODELS / f"light_{name}.onnx")
    assert check_model(save_model(model), sample_count=1)[0] == []
