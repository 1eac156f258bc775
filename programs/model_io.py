"""Read a user's model. Every defect in the file raises a UsageError that names the cause."""

import contextlib
from pathlib import Path

import numpy as np
import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from . import edits, external_data
from .build import CompiledProgram, infer_types
from .convert import from_model
from .errors import UsageError
from .input_files import read_inputs
from .program import Array
from .weight_store import WeightStore

ONNX_TEXT_SUFFIXES = (".onnxtxt", ".onnxtext")
PROTOBUF_TEXT_FORMATS = {
    **dict.fromkeys((".textproto", ".txtpb", ".prototxt", ".pbtxt"), "textproto"),
    **dict.fromkeys((".json", ".onnxjson"), "json"),
}
# The FlatBuffers file identifier of onnxruntime's own model format.
ORT_FORMAT_IDENTIFIER = b"ORTM"
ORT_FORMAT_IDENTIFIER_SLICE = slice(4, 8)
# onnx's text parser recurses on the C stack, so deep nesting crashes it. Real models nest a few levels.
MAX_TEXT_NESTING_DEPTH = 200
# A parser error quotes the offending line, which can hold a whole tensor.
MAX_PARSER_MESSAGE_LENGTH = 400
# A model up to this size is sent to the executor as bytes, and a larger one as a path.
MAX_IN_MEMORY_BYTES = 1 << 22
# A model with more nodes takes as long to load as a large one, so it is treated as one.
MAX_IN_MEMORY_NODES = 2000


def read_model(path: Path) -> onnx.ModelProto:
    """Return the binary or text model at `path`. External data is checked for presence and size, but not loaded."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if content.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not the model itself. Run `git lfs pull`.")
    if not content:
        raise UsageError(f"{path} is empty.")
    model = TEXT_PARSERS.get(path.suffix.lower(), _parse_binary_model)(path, content)
    if not model.graph.output:
        raise UsageError(f"{path} is not an ONNX model: it has no graph with outputs.")
    if not model.opset_import:
        raise UsageError(f"{path} is truncated, or is not a valid ONNX model: it imports no opset.")
    external_data.check_external_data(model, path)
    return model


def is_ort_format(path: Path) -> bool:
    """Return False for a file that cannot be read, so that `read_model` reports it."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(ORT_FORMAT_IDENTIFIER_SLICE.stop)[ORT_FORMAT_IDENTIFIER_SLICE] == ORT_FORMAT_IDENTIFIER
    return False


def _parse_binary_model(path: Path, content: bytes) -> onnx.ModelProto:
    if content[ORT_FORMAT_IDENTIFIER_SLICE] == ORT_FORMAT_IDENTIFIER:
        raise UsageError(
            f"{path} is in ORT format, which is already optimized. Give the .onnx file it was made from, "
            "or both files to `fusefuzz compare`."
        )
    try:
        return onnx.ModelProto.FromString(content)
    except DecodeError:
        raise UsageError(
            f"{path} is truncated, or is not an ONNX model. "
            "ONNX text must be named .onnxtxt, and text-format protobuf .textproto."
        ) from None


def _parse_text_model(path: Path, content: bytes) -> onnx.ModelProto:
    try:
        return onnx.parser.parse_model(_decode_text(path, content))
    except (onnx.parser.ParseError, DecodeError, ValueError, IndexError, RuntimeError) as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        message = " ".join(message.split())[:MAX_PARSER_MESSAGE_LENGTH]
        raise UsageError(f"{path} is not valid ONNX text: {message}") from None


def _compute_nesting_depth(content: bytes) -> int:
    characters = np.frombuffer(content, np.uint8)
    brackets = characters[np.isin(characters, list(b"({)}"))]
    depth_changes = np.where(np.isin(brackets, list(b"({")), 1, -1)
    return int(np.cumsum(depth_changes).max(initial=0))


def _parse_protobuf_text(path: Path, content: bytes) -> onnx.ModelProto:
    file_format = PROTOBUF_TEXT_FORMATS[path.suffix.lower()]
    try:
        return onnx.load_model_from_string(_decode_text(path, content), file_format)
    except (text_format.ParseError, json_format.ParseError) as error:
        message = " ".join(str(error).split())[:MAX_PARSER_MESSAGE_LENGTH]
        raise UsageError(f"{path} is not an ONNX model in protobuf's {file_format} format: {message}") from None


TEXT_PARSERS = {
    **dict.fromkeys(ONNX_TEXT_SUFFIXES, _parse_text_model),
    **dict.fromkeys(PROTOBUF_TEXT_FORMATS, _parse_protobuf_text),
}


def _decode_text(path: Path, content: bytes) -> str:
    if _compute_nesting_depth(content) > MAX_TEXT_NESTING_DEPTH:
        raise UsageError(f"{path} nests deeper than the limit of {MAX_TEXT_NESTING_DEPTH} levels.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8, or name it .onnx if it is binary.") from None


def get_size_on_disk(model: onnx.ModelProto, path: Path) -> int:
    """Return the total size in bytes of the model file at `path` and its external data files."""
    locations = external_data.list_data_locations(model)
    return path.stat().st_size + sum((path.parent / location).stat().st_size for location in locations)


def load_compiled_program(
    model: onnx.ModelProto, path: Path, inputs: dict[str, Array], temporary_directory: Path
) -> CompiledProgram:
    """Return the user's `model`, which was read from `path`, as an unvalidated CompiledProgram.

    The executor runs the user's model itself, not a model converted back from the Program. The weights of a large
    model are stored in `temporary_directory`, which must outlive the result.
    """
    size_bytes, has_external_data = get_size_on_disk(model, path), bool(external_data.list_data_locations(model))
    is_small = size_bytes <= MAX_IN_MEMORY_BYTES and len(model.graph.node) <= MAX_IN_MEMORY_NODES
    is_in_memory = is_small and not has_external_data
    needs_copy = path.suffix.lower() in TEXT_PARSERS or external_data.has_linked_data(model, path)
    # A Program stores each function as bytes, which cannot refer to a file.
    external_data.inline_tensors(external_data.list_function_tensors(model), path)
    if needs_copy and not is_in_memory:
        path_to_load = external_data.copy_model(model, path, temporary_directory / "model")
    else:
        path_to_load = path.absolute()
    try:
        store_tensor = np.asarray if is_in_memory else WeightStore(temporary_directory, size_bytes).store_tensor
        program = from_model(model, inputs, path_to_load.parent, store_tensor)
    except (ValueError, TypeError, LookupError, onnx.checker.ValidationError) as error:
        raise UsageError(f"{path} is not a valid ONNX model: {error}") from None
    # onnxruntime accepts nodes in any order.
    for graph in program.get_graphs():
        edits.sort_nodes(graph)
    serialized_model = model.SerializeToString() if is_in_memory else path_to_load
    return CompiledProgram(program, serialized_model, infer_types(program)[1])


def read_test_case(directory: Path, temporary_directory: Path) -> CompiledProgram:
    """Load model.onnx and inputs.npz from `directory`."""
    model_path = directory / "model.onnx"
    model = read_model(model_path)
    return load_compiled_program(model, model_path, read_inputs(directory / "inputs.npz", model), temporary_directory)
