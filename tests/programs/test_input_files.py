from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import parse_model

from fusefuzz.programs import dtypes
from fusefuzz.programs.errors import UsageError
from fusefuzz.programs.input_files import get_required_inputs, read_inputs

RELU = parse_model("(float[N,3] x) => (float[N,3] y) { y = Relu(x) }")
X = np.arange(6, dtype=np.float32).reshape(2, 3)
SEQUENCE = parse_model("(seq(float[N]) s) => (int64 y) { y = SequenceLength(s) }")


def test_big_endian_npy_file_is_converted():
    np.save("x.npy", X.astype(">f4"))
    np.testing.assert_array_equal(read_inputs(Path("x.npy"), RELU)["x"], X, strict=True)


def test_unnamed_tensors_are_matched_in_numeric_order(tmp_path):
    names = [f"x{index}" for index in range(11)]
    model = parse_model(f"({', '.join(f'int64 {name}' for name in names)}) => (int64 y) {{ y = Neg(x0) }}")
    for index in range(len(names)):
        onnx.save_tensor(numpy_helper.from_array(np.array(index)), f"input_{index}.pb")
    assert read_inputs(tmp_path, model) == {name: index for index, name in enumerate(names)}


def test_types_that_numpy_files_lack_are_converted():
    model = parse_model("(string[1] s, bfloat16[1] b) => (string[1] y) { y = Identity(s) }")
    np.savez("inputs.npz", s=[b"a"], b=[1.5])
    inputs = read_inputs(Path("inputs.npz"), model)
    assert [(value.dtype, value[0]) for value in inputs.values()] == [(dtypes.STRING, "a"), (dtypes.BFLOAT16, 1.5)]


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ({"z": X}, "has an input 'z', but the model's inputs are: x"),
        ({}, "lacks the input 'x'"),
        ({"x": X.T}, r"has shape \[3, 2\], but the model expects \['N', 3\]"),
        ({"x": X[0]}, r"has shape \[3\]"),
        ({"x": X.astype(np.int64)}, "has type int64, but the model expects float32"),
        ({"x": np.array([{}])}, "never unpickled"),
    ],
)
def test_invalid_inputs_name_cause(arrays, expected_message):
    np.savez("inputs.npz", **arrays)
    with pytest.raises(UsageError, match=expected_message):
        read_inputs(Path("inputs.npz"), RELU)


@pytest.mark.parametrize(
    ("path", "expected_message"),
    [("absent.npz", "Cannot read"), (".", "has no input_0.pb"), ("x.npy", "the model has 2 inputs")],
)
def test_unusable_input_path_names_cause(path, expected_message):
    np.save("x.npy", X)
    with pytest.raises(UsageError, match=expected_message):
        read_inputs(Path(path), parse_model("(float a, float b) => (float y) { y = Add(a, b) }"))


def test_map_input_is_refused():
    with pytest.raises(UsageError, match="'m' is neither a tensor nor a sequence"):
        get_required_inputs(parse_model("(map(int64, float) m) => (int64 y) { y = Identity(m) }"))


@pytest.mark.parametrize(
    ("arrays", "expected_shapes"),
    [
        ({"s[1]": X[0], "s[0]": X[0, :2]}, {"s[0]": (2,), "s[1]": (3,)}),
        ({"s": X.astype(float)}, {"s[0]": (3,), "s[1]": (3,)}),
        ({"s": []}, {"s[]": (0,)}),
        ({"s[]": []}, {"s[]": (0,)}),
    ],
    ids=["items", "stacked", "empty", "empty-reproducer"],
)
def test_sequence_is_read_as_items(arrays, expected_shapes):
    np.savez("inputs.npz", **arrays)
    inputs = read_inputs(Path("inputs.npz"), SEQUENCE)
    assert [(key, value.shape) for key, value in inputs.items()] == list(expected_shapes.items())


def test_sequence_is_read_from_test_data_set(tmp_path):
    Path("input_0.pb").write_bytes(numpy_helper.from_list([X[0], X[1, :1]], "s").SerializeToString())
    assert {key: value.tolist() for key, value in read_inputs(tmp_path, SEQUENCE).items()} == {
        "s[0]": [0, 1, 2],
        "s[1]": [3],
    }


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ({"s[0]": X[0], "s[2]": X[0]}, "consecutive keys"),
        ({"s[0]": X}, r"'s\[0\]' has shape"),
        ({}, "lacks the input 's'"),
    ],
)
def test_invalid_sequence_names_cause(arrays, expected_message):
    np.savez("inputs.npz", **arrays)
    with pytest.raises(UsageError, match=expected_message):
        read_inputs(Path("inputs.npz"), SEQUENCE)
