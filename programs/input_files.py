"""Read the inputs of a user's model from files. Every defect in a file raises a UsageError that names the cause."""

import zipfile
from collections.abc import Container
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from . import dtypes
from .convert import OVERRIDABLE_INITIALIZER_IR_VERSION, get_declared_type, get_sequence_types
from .errors import UsageError
from .program import Array, Dims, DType, TensorType
from .sequence_inputs import get_input_name, name_items


def get_required_inputs(model: onnx.ModelProto) -> dict[str, TensorType]:
    """Return the type of each graph input that has no initializer as its default value.

    A sequence has the type of its stacked items, whose first dimension is named `<input>.length`.
    """
    initializer_names = {tensor.name for tensor in model.graph.initializer}
    initializer_names.update(sparse_tensor.values.name for sparse_tensor in model.graph.sparse_initializer)
    stacked_types = {
        name: TensorType(dtype, None if dims is None else (f"{name}.length", *dims))
        for name, (dtype, dims) in get_sequence_types(model.graph).items()
    }
    required_inputs = {}
    for value_info in model.graph.input:
        if value_info.name in initializer_names:
            continue
        tensor_type = stacked_types.get(value_info.name) or get_declared_type(value_info)
        if not tensor_type:
            raise UsageError(f"The input {value_info.name!r} is neither a tensor nor a sequence of tensors.")
        required_inputs[value_info.name] = tensor_type
    return required_inputs


def read_inputs(path: Path, model: onnx.ModelProto) -> dict[str, Array]:
    """Return one sample from a .npz file, a .npy file (for a single input) or a test_data_set_N directory."""
    required_names, sequence_types = list(get_required_inputs(model)), get_sequence_types(model.graph)
    arrays = _read_arrays(path, required_names, sequence_types)
    input_types = {
        value_info.name: get_declared_type(value_info)
        for value_info in model.graph.input
        if model.ir_version >= OVERRIDABLE_INITIALIZER_IR_VERSION or value_info.name in required_names
    }
    arrays_by_input: dict[str, dict[str, Array]] = {}
    for key, value in arrays.items():
        name = key if key in input_types else get_input_name(key, sequence_types)
        arrays_by_input.setdefault(name, {})[key] = value
        if name not in input_types:
            expected_names = ", ".join(required_names) or "none"
            raise UsageError(f"{path} has an input {name!r}, but the model's inputs are: {expected_names}.")
    for name in required_names:
        if name not in arrays_by_input:
            raise UsageError(f"{path} lacks the input {name!r}.")
    inputs: dict[str, Array] = {}
    for name, tensor_type in input_types.items():
        if name in sequence_types:
            inputs |= _convert_sequence(path, name, arrays_by_input[name], sequence_types[name])
        elif tensor_type and name in arrays:
            inputs[name] = _convert_input(path, name, arrays[name], tensor_type)
    return inputs


def _convert_sequence(path: Path, name: str, arrays: dict[str, Array], item_type: TensorType) -> dict[str, Array]:
    """`arrays` holds the items by their keys, or one array of stacked items, as np.savez stores a list."""
    if arrays.keys() == {name} and arrays[name].ndim:
        arrays = name_items(name, arrays[name])
    if arrays.keys() == {f"{name}[]"}:
        return name_items(name, [])
    keys = [f"{name}[{index}]" for index in range(len(arrays))]
    if arrays.keys() != set(keys):
        raise UsageError(
            f"{path}: the input {name!r} is a sequence. Give one array of stacked items, "
            f"or the consecutive keys '{name}[0]', '{name}[1]' and so on."
        )
    return {key: _convert_input(path, key, arrays[key], item_type) for key in keys}


def _read_arrays(path: Path, required_names: list[str], sequence_names: Container[str]) -> dict[str, Array]:
    try:
        if path.is_dir():
            return _read_test_data_set(path, required_names, sequence_names)
        return _read_numpy_file(path, required_names)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, DecodeError) as error:
        is_pickle = "pickle" in str(error).lower()
        cause = "it is not NumPy data, or holds Python objects, which are never unpickled" if is_pickle else error
        raise UsageError(f"Cannot read {path}: {cause}.") from None


def _read_numpy_file(path: Path, required_names: list[str]) -> dict[str, Array]:
    content = np.load(path, allow_pickle=False)
    if not isinstance(content, np.ndarray):
        with content:
            return {name: np.asarray(content[name]) for name in content.files}
    if len(required_names) != 1:
        raise UsageError(
            f"{path} holds one array, but the model has {len(required_names)} inputs. Use a .npz with their names."
        )
    return {required_names[0]: content}


def _read_test_data_set(directory: Path, required_names: list[str], sequence_names: Container[str]) -> dict[str, Array]:
    # Sorting by length first puts input_2.pb before input_10.pb.
    files = sorted(directory.glob("input_*.pb"), key=lambda file: (len(file.name), file.name))
    if not files and required_names:
        raise UsageError(f"{directory} has no input_0.pb. Give one test_data_set_N directory.")
    # An unnamed tensor is matched by index. An extra one is named after its file, for the error message.
    default_names = required_names + [file.name for file in files[len(required_names) :]]
    arrays: dict[str, Array] = {}
    for file, name in zip(files, default_names):
        if name in sequence_names:
            sequence = onnx.SequenceProto.FromString(file.read_bytes())
            arrays |= name_items(sequence.name or name, map(numpy_helper.to_array, sequence.tensor_values))
        else:
            tensor = onnx.TensorProto.FromString(file.read_bytes())
            arrays[tensor.name or name] = numpy_helper.to_array(tensor)
    return arrays


def _convert_input(path: Path, name: str, value: Array, expected: TensorType) -> Array:
    """Return `value` in the representation of `expected`. Raise UsageError if its type or shape does not match."""
    value = _convert_file_dtype(value, expected.dtype)
    if value.dtype != expected.dtype:
        raise UsageError(
            f"{path}: the input {name!r} has type {value.dtype.name}, but the model expects {expected.dtype.name}."
        )
    if expected.dims is not None and not _matches_dims(value, expected.dims):
        raise UsageError(
            f"{path}: the input {name!r} has shape {list(value.shape)}, but the model expects {list(expected.dims)}."
        )
    return value


def _convert_file_dtype(value: Array, expected_dtype: DType) -> Array:
    if value.dtype.kind in "US" and expected_dtype == dtypes.STRING:
        return value.astype(str).astype(object)
    if value.dtype.kind == "f" and value.dtype.itemsize == 8 and expected_dtype.kind == "f":
        # float64 is NumPy's default, so it is what most scripts save.
        return value.astype(expected_dtype)
    if not dtypes.is_native(expected_dtype) and value.dtype.kind in "fiu":
        # NumPy files cannot store a type such as bfloat16, so any numeric array is accepted and rounded.
        return value.astype(expected_dtype)
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())


def _matches_dims(value: Array, dims: Dims) -> bool:
    """Symbolic, unknown and negative dimensions match any size."""
    if len(dims) != value.ndim:
        return False
    return all(not isinstance(dim, int) or dim < 0 or dim == size for dim, size in zip(dims, value.shape))
