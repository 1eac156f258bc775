"""Store large weights in one file, so that the many edited copies of a user's model share them as external data."""

import hashlib
import math
from pathlib import Path

import numpy as np

from . import dtypes
from .program import Array, Program

# Smaller tensors stay in the model, where shape inference can read them.
MIN_STORED_BYTES = 1 << 13
# onnxruntime memory-maps external data whose offset is a multiple of this, instead of copying it.
ALIGNMENT_BYTES = 1 << 16
# A tensor below this size is cheap to copy, so it is aligned only to a page.
MIN_ALIGNED_BYTES = 1 << 18
PAGE_BYTES = 1 << 12


class StoredArray(np.ndarray):
    """An array mapped from `file` at `offset`. An array derived from it has no `file`, and is serialized inline."""

    file: Path | None = None
    offset = 0


class WeightStore:
    """A memory-mapped file of weights in `directory`, for a model of `model_bytes` bytes."""

    def __init__(self, directory: Path, model_bytes: int) -> None:
        self._file = directory / "weights.bin"
        self._next_offset = 0
        # Alignment adds at most 50%. The file is sparse, so unused capacity takes no disk space.
        self._capacity_bytes = model_bytes * 2 + ALIGNMENT_BYTES
        self._memory_map = np.memmap(self._file, np.uint8, "w+", shape=self._capacity_bytes)

    def store_tensor(self, value: Array) -> Array:
        """Return a file-backed copy of `value`, or `value` itself if it is small, has no raw form or does not fit."""
        has_raw_form = dtypes.is_native(value.dtype) and value.dtype.kind != "O"
        alignment_bytes = ALIGNMENT_BYTES if value.nbytes >= MIN_ALIGNED_BYTES else PAGE_BYTES
        offset = math.ceil(self._next_offset / alignment_bytes) * alignment_bytes
        if not has_raw_form or not MIN_STORED_BYTES <= value.nbytes <= self._capacity_bytes - offset:
            return value
        with self._file.open("r+b") as file:
            file.seek(offset)
            value.tofile(file)
        stored = StoredArray(value.shape, value.dtype, self._memory_map, offset)
        stored.file, stored.offset = self._file, offset
        self._next_offset = offset + value.nbytes
        return stored


def _find_weight_file(program: Program) -> Path | None:
    for graph in program.get_graphs():
        for value in (*graph.weights.values(), *(node.attrs.get("value") for node in graph.nodes)):
            if type(value) is StoredArray and value.file:
                return value.file
    return None


def create_model_source(program: Program, serialized_model: bytes) -> bytes | Path:
    """Return what a runtime loads: `serialized_model`, or a model file if `program` has stored weights.

    External data is located relative to the model, so that file is in the directory of the weight file. It is
    named after its content, so that equal models have one path.
    """
    weight_file = _find_weight_file(program)
    if not weight_file:
        return serialized_model
    path = weight_file.with_name(f"{hashlib.sha256(serialized_model).hexdigest()}.onnx")
    if not path.exists():
        path.write_bytes(serialized_model)
    return path
