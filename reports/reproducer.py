"""Creates the files of one test case or finding."""

import io
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from ..programs.convert import get_sequence_types
from ..programs.program import Array
from ..programs.sequence_inputs import ITEM_NAME_PATTERN
from ..records.finding import Finding, Reproducer
from ..targets.registry import get_target_spec
from ..targets.repetition import PRECEDING_MODEL_NAME
from .atomic_files import Files
from .render import render_template
from .repro_script import render_repro_script

# The text of a larger model omits the weights that have more than MAX_PRINTED_WEIGHT_ELEMENTS elements.
MAX_FULLY_PRINTED_MODEL_BYTES = 1 << 20
MAX_PRINTED_WEIGHT_ELEMENTS = 64
# report.md must fit in a GitHub issue, whose limit is 65,536 characters.
MAX_REPORT_MODEL_LENGTH = 30_000
# External weights are inlined up to this many elements, 1 GB of float32. A protobuf message is limited to 2 GB.
MAX_INLINED_ELEMENTS = 1 << 28


def create_test_case_files(reproducer: Reproducer) -> Files:
    """Return inputs.npz, model.onnx, model.onnxtxt and any external data files."""
    files: Files = {"inputs.npz": _encode_npz(reproducer.inputs)}
    if reproducer.model is None:
        return files
    if isinstance(reproducer.model, bytes):
        model = onnx.ModelProto.FromString(reproducer.model)
    else:
        model, external_files = _load_model_file(reproducer.model)
        files |= external_files
    files["model.onnx"] = serialized_model = model.SerializeToString()
    header = ""
    if len(serialized_model) > MAX_FULLY_PRINTED_MODEL_BYTES:
        header = "# Large weights are omitted here, and are listed as inputs. model.onnx contains them.\n"
        _convert_large_weights_to_inputs(model.graph)
    files["model.onnxtxt"] = f"{header}{onnx.printer.to_text(model)}\n".encode()
    return files


def create_finding_files(finding: Finding, reproducer: Reproducer, finding_directory: Path = Path()) -> Files:
    """Return the files of the test case, repro.py, report.md, and what a nondeterministic run produced."""
    files, spec = create_test_case_files(reproducer), get_target_spec(finding.target)
    script = render_repro_script(finding, finding_directory, _list_sequence_names(reproducer, files))
    if reproducer.observed_outputs:
        files["observed-outputs.npz"] = _encode_npz(reproducer.observed_outputs)
    if reproducer.observed_model:
        files["observed-optimized.onnx"] = reproducer.observed_model
    for index, model in enumerate(reproducer.preceding_models):
        files[PRECEDING_MODEL_NAME.format(f"{index:03}")] = model
    model_text = files["model.onnxtxt"]
    assert isinstance(model_text, bytes)
    shown_model = model_text.decode() if len(model_text) <= MAX_REPORT_MODEL_LENGTH else finding.program
    report = render_template("report.md", finding=finding, spec=spec, model=shown_model, script=script.decode())
    return files | {"repro.py": script, "report.md": report}


def _list_sequence_names(reproducer: Reproducer, files: Files) -> list[str]:
    """Return the model's sequence inputs. The model is parsed only if an input is named like an item."""
    model = files.get("model.onnx")
    if not isinstance(model, bytes) or not any(map(ITEM_NAME_PATTERN.fullmatch, reproducer.inputs)):
        return []
    return list(get_sequence_types(onnx.ModelProto.FromString(model).graph))


def _load_model_file(path: Path) -> tuple[onnx.ModelProto, Files]:
    """Return the model, and the external data files that are too large to inline."""
    model = onnx.load(path, "protobuf", load_external_data=False)
    external_tensors = [tensor for tensor in model.graph.initializer if uses_external_data(tensor)]
    if sum(math.prod(tensor.dims) for tensor in external_tensors) < MAX_INLINED_ELEMENTS:
        onnx.load_external_data_for_model(model, str(path.parent))
        return model, {}
    locations = {ExternalDataInfo(tensor).location for tensor in external_tensors}
    return model, {location: path.parent / location for location in locations}


def _convert_large_weights_to_inputs(graph: onnx.GraphProto) -> None:
    input_names, small_weights = {info.name for info in graph.input}, []
    for tensor in graph.initializer:
        if math.prod(tensor.dims) <= MAX_PRINTED_WEIGHT_ELEMENTS:
            small_weights.append(tensor)
        elif tensor.name not in input_names:
            graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    graph.ClearField("initializer")
    graph.initializer.extend(small_weights)


def _encode_npz(arrays: Mapping[str, Array]) -> bytes:
    """np.savez takes the names as keyword arguments, so it cannot save an input named `file`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, value.astype(str) if value.dtype.kind == "O" else value, allow_pickle=False)
    return buffer.getvalue()
