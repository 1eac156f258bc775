"""Find, check and copy the external data files of a user's model."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from .errors import UsageError


def list_external_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """Return the external tensors among the initializers and attributes of every graph and function."""
    return [*filter(uses_external_data, _walk_graph_tensors(model.graph)), *list_function_tensors(model)]


def list_function_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """Return the external tensors of the model's functions."""
    nodes = [node for function in model.functions for node in function.node]
    return list(filter(uses_external_data, _walk_node_tensors(nodes)))


def _walk_graph_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for sparse_tensor in graph.sparse_initializer:
        yield from (sparse_tensor.values, sparse_tensor.indices)
    yield from _walk_node_tensors(graph.node)


def _walk_node_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        if attribute.type == onnx.AttributeProto.TENSOR:
            yield attribute.t
        elif attribute.type == onnx.AttributeProto.SPARSE_TENSOR:
            yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        elif attribute.type == onnx.AttributeProto.GRAPH:
            yield from _walk_graph_tensors(attribute.g)


def list_data_locations(model: onnx.ModelProto) -> set[str]:
    """Return the paths of the external data files, relative to the directory of the model."""
    return {_get_location(tensor) for tensor in list_external_tensors(model)}


def _get_location(tensor: onnx.TensorProto) -> str:
    return {entry.key: entry.value for entry in tensor.external_data}.get("location", "")


def check_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Raise UsageError unless each data file is complete, and is at a location that onnxruntime accepts."""
    file_sizes: dict[str, int] = {}
    for tensor in list_external_tensors(model):
        try:
            data_info = ExternalDataInfo(tensor)
        except ValueError as error:
            raise UsageError(f"{path} has an invalid external data entry for {tensor.name!r}: {error}") from None
        location = data_info.location
        if location not in file_sizes:
            _check_data_location(path, location)
            file_sizes[location] = (path.parent / location).stat().st_size
        if file_sizes[location] < (data_info.offset or 0) + (data_info.length or 0):
            raise UsageError(
                f"The external data of {path} is truncated: "
                f"{path.parent / location} ends before the end of {tensor.name!r}."
            )


def _check_data_location(path: Path, location: str) -> None:
    data_file = path.parent / location
    if not data_file.is_file():
        raise UsageError(f"The external data of {path} is missing: there is no file {data_file}.")
    # In the Hugging Face cache, the model and its data are both symbolic links into one other directory.
    allowed_directories = (path.parent.resolve(), path.resolve().parent)
    is_contained = any(data_file.resolve().is_relative_to(directory) for directory in allowed_directories)
    if PurePath(location).anchor or ".." in PurePath(location).parts or not is_contained:
        raise UsageError(
            f"The external data of {path} must have a relative path inside the model's directory, "
            f"but {location!r} is {data_file.resolve()}."
        )


def inline_tensors(tensors: Iterable[onnx.TensorProto], path: Path) -> None:
    """Load the data of external `tensors` of the checked model at `path`. onnx's own loader refuses links."""
    for tensor in tensors:
        data_info = ExternalDataInfo(tensor)
        with (path.parent / data_info.location).open("rb") as data_file:
            data_file.seek(data_info.offset or 0)
            tensor.raw_data = data_file.read(data_info.length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def has_linked_data(model: onnx.ModelProto, path: Path) -> bool:
    """Return whether a data file is behind a symbolic or hard link, which onnx and the rewriters refuse to read."""
    data_files = [path.parent.resolve() / location for location in list_data_locations(model)]
    return any(data_file.resolve() != data_file or data_file.stat().st_nlink > 1 for data_file in data_files)


def copy_model(model: onnx.ModelProto, path: Path, directory: Path) -> Path:
    """Write `model` in binary form to a new `directory`, with copies of its data files. Return the model's path."""
    locations = list_data_locations(model)
    directory.mkdir()
    for location in locations:
        (directory / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path.parent / location, directory / location)
    # The model's own name cannot be that of one of its data files.
    copy_path = directory / (path.name if path.suffix == ".onnx" else f"{path.name}.onnx")
    copy_path.write_bytes(model.SerializeToString())
    return copy_path
