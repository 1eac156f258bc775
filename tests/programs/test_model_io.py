from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import parse_model

from fusefuzz.programs import model_io
from fusefuzz.programs.errors import UsageError
from fusefuzz.programs.weight_store import MIN_STORED_BYTES

RELU = parse_model("(float[N,3] x) => (float[N,3] y) { y = Relu(x) }")
X = np.arange(6, dtype=np.float32).reshape(2, 3)
LARGE_WEIGHT = np.arange(MIN_STORED_BYTES // 4, dtype=np.float32)


def save_model_with_external_data():
    model = parse_model("(float x) => (float[?] y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(LARGE_WEIGHT, "w"))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="data.bin")
    return Path("model.onnx")


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("model.onnx", RELU.SerializeToString()),
        ("model.ONNXTXT", onnx.printer.to_text(RELU).replace("\n", "\r\n").encode("utf-8-sig")),
    ],
    ids=["binary", "windows-text"],
)
def test_read_model(file_name, content):
    Path(file_name).write_bytes(content)
    assert model_io.read_model(Path(file_name)).graph == RELU.graph


INVALID_MODEL_FILES = {
    "is empty": ("model.onnx", b""),
    "is truncated": ("model.onnx", RELU.SerializeToString()[:20]),
    "Git LFS pointer": ("model.onnx", b"version https://git-lfs.github.com/spec/v1"),
    "no graph with outputs": ("model.onnx", onnx.ModelProto(ir_version=8).SerializeToString()),
    "imports no opset": ("model.onnx", onnx.ModelProto(graph=RELU.graph).SerializeToString()),
    "not valid ONNX text": ("model.onnxtxt", b"<ir_version: 8> g (float x) => {"),
    "not UTF-8": ("model.onnxtxt", "g".encode("utf-16")),
    "nests deeper": ("model.onnxtxt", b"g (" + b"seq(" * model_io.MAX_TEXT_NESTING_DEPTH),
}


@pytest.mark.parametrize("expected_message", INVALID_MODEL_FILES)
def test_invalid_model_file_names_cause(expected_message):
    file_name, content = INVALID_MODEL_FILES[expected_message]
    Path(file_name).write_bytes(content)
    with pytest.raises(UsageError, match=expected_message):
        model_io.read_model(Path(file_name))


def test_truncated_and_missing_external_data():
    path = save_model_with_external_data()
    Path("data.bin").write_bytes(b"0000")
    with pytest.raises(UsageError, match=r"truncated: data\.bin"):
        model_io.read_model(path)
    Path("data.bin").unlink()
    with pytest.raises(UsageError, match=r"no file data\.bin"):
        model_io.read_model(path)


def test_model_with_external_data_is_run_from_its_file(tmp_path):
    path = save_model_with_external_data()
    model = model_io.read_model(path)
    compiled = model_io.load_compiled_program(model, path, {"x": np.float32(1)}, tmp_path)
    assert compiled.serialized_model == path.absolute()
    assert model_io.get_size_on_disk(model, path) == path.stat().st_size + LARGE_WEIGHT.nbytes
    assert compiled.program.weights["w"].file.parent == tmp_path
    np.testing.assert_array_equal(compiled.program.weights["w"], LARGE_WEIGHT)
    assert not model.graph.initializer[0].raw_data


def test_read_test_case(tmp_path):
    onnx.save(RELU, "model.onnx")
    np.savez("inputs.npz", x=X)
    compiled = model_io.read_test_case(tmp_path, tmp_path)
    assert compiled.serialized_model == RELU.SerializeToString()
    assert not compiled.is_validated
    np.testing.assert_array_equal(compiled.inputs["x"], X)
