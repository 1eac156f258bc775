"""`fusefuzz check` reads every model file that onnxruntime loads."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import FAULTY, check_model, parse_model, posix_only

from fusefuzz.check.model_loader import MAX_SUBGRAPH_DEPTH
from fusefuzz.programs.errors import UsageError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

WRONG_RELU = f"{FAULTY}:wrong_value"
WEIGHT = numpy_helper.from_array(np.linspace(-2, 2, 300, dtype=np.float32), "w")
ADD_AND_RELU = "t = Add(x, w) y = Relu(t)"


def create_model(weight_location):
    signature = "(float[300] x, bool c) => (float[300] y)"
    constant = helper.make_node("Constant", [], ["w"], value=WEIGHT)
    if weight_location == "subgraph":
        branches = (
            "then_branch=a () => (float[300] p) { p = Add(x, w) }, else_branch=b () => (float[300] q) { q = Neg(x) }"
        )
        model = parse_model(f"{signature} {{ t = If<{branches}>(c) y = Relu(t) }}")
        model.graph.node[0].attribute[0].g.initializer.append(WEIGHT)
    elif weight_location == "function":
        model = parse_model(f"{signature} {{ w = local.GetWeight() {ADD_AND_RELU} }}")
        model.functions.append(helper.make_function("local", "GetWeight", [], ["w"], [constant], model.opset_import))
        model.opset_import.add(domain="local", version=1)
    else:
        model = parse_model(f"{signature} {{ {ADD_AND_RELU} }}")
        if weight_location == "constant":
            model.graph.node.insert(0, constant)
        else:
            model.graph.initializer.append(WEIGHT)
    return model


def save_with_external_data(model, path):
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="data.bin", convert_attribute=True)
    assert path.with_name("data.bin").stat().st_size == len(WEIGHT.raw_data)
    return path


def assert_model_is_checked(path):
    findings, text = check_model(path, sample_count=1)
    assert (findings, "sample 1: equivalent" in text) == ([], True)
    (finding,), _ = check_model(path, target=WRONG_RELU, sample_count=1)
    assert (finding.symptom, finding.operators) == ("wrong-value", ["Relu"])


@pytest.mark.parametrize("weight_location", ["initializer", "subgraph", "constant", "function"])
def test_external_data_anywhere(weight_location):
    path = save_with_external_data(create_model(weight_location), Path("model/model.onnx"))
    assert_model_is_checked(path)
    path.with_name("data.bin").unlink()
    with pytest.raises(UsageError, match="there is no file"):
        check_model(path)


@posix_only
@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_linked_model_and_external_data(create_link):
    stored_path = save_with_external_data(create_model("initializer"), Path("blobs/model.onnx").absolute())
    Path("snapshot").mkdir()
    for name in ("model.onnx", "data.bin"):
        create_link(Path("snapshot", name), stored_path.with_name(name).rename(stored_path.with_name(f"{name}-hash")))
    assert_model_is_checked(Path("snapshot/model.onnx"))


@posix_only
def test_external_data_outside_model_directory_is_refused():
    stored_path = save_with_external_data(create_model("initializer"), Path("private/model.onnx").absolute())
    Path("received").mkdir()
    shutil.copy(stored_path, "received")
    Path("received/data.bin").symlink_to(stored_path.with_name("data.bin"))
    with pytest.raises(UsageError, match="inside the model's directory"):
        check_model(Path("received/model.onnx"))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "coordinates"])
@pytest.mark.parametrize("is_constant_node", [False, True])
def test_sparse_tensor(indices, is_constant_node):
    values = numpy_helper.from_array(np.float32([-9, 4]), "w")
    sparse_tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model = parse_model(f"(float[2,3] x) => (float[2,3] y) {{ {ADD_AND_RELU} }}")
    if is_constant_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse_tensor))
    else:
        model.graph.sparse_initializer.append(sparse_tensor)
    onnx.save(model, "model.onnx")
    assert_model_is_checked(Path("model.onnx"))


@pytest.mark.parametrize("name", ["model.textproto", "model.json"])
def test_protobuf_text_formats(name):
    onnx.save(create_model("initializer"), name)
    assert_model_is_checked(Path(name))


def test_model_that_loads_only_when_optimized():
    # Without optimization, the unused branch needs a kernel that the CPU provider lacks.
    branches = "then_branch=a () => (int16[2] p) { p = Identity(x) }, else_branch=b () => (int16[2] q) { q = Relu(x) }"
    onnx.save(parse_model(f"(int16[2] x) => (int16[2] y) <bool c = {{1}}> {{ y = If<{branches}>(c) }}"), "model.onnx")
    with pytest.raises(UsageError, match="runs only when it is optimized"):
        check_model(Path("model.onnx"))


def test_unsorted_nodes():
    model = parse_model("(float[8] x) => (float[8] y) { y = Abs(u) u = Relu(t) t = Neg(x) }")
    onnx.save(model, "model.onnx")
    assert_model_is_checked(Path("model.onnx"))


def test_changed_default_value_of_an_input_is_a_finding():
    graph = "(float[2,200] x, int64[1] end) => (float[2,?] y) <int64[1] one = {1}, int64[1] end = {9999}>"
    onnx.save(parse_model(f"{graph} {{ y = Slice(x, one, end, one) }}"), "model.onnx")
    findings, _ = check_model(Path("model.onnx"), target=f"{FAULTY.with_name('shape_passes.py')}:limit_slice_end")
    assert findings[0].symptom == "wrong-shape"


def test_deeply_nested_subgraphs_are_refused():
    body = "y0 = Relu(x)"
    for depth in range(MAX_SUBGRAPH_DEPTH + 1):
        else_branch = f"b () => (n{depth}) {{ n{depth} = Neg(x) }}"
        body = f"y{depth + 1} = If<then_branch=a () => (y{depth}) {{ {body} }}, else_branch={else_branch}>(c)"
    onnx.save(parse_model(f"(float[2] x, bool c) => (float[2] y{depth + 1}) {{ {body} }}"), "model.onnx")
    with pytest.raises(UsageError, match="limit of 12 levels"):
        check_model(Path("model.onnx"))
