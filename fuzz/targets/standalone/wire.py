"""The encoding of messages: two lengths, a JSON header, then the raw bytes of models and arrays.

Unlike pickle, it does not depend on the Python and NumPy versions of the two processes.
"""

from __future__ import annotations

import json
import struct
from typing import IO, Any

import numpy as np

LENGTH_PREFIX = struct.Struct("<QQ")
# A JSON object with this key is a placeholder for bytes or an array.
PLACEHOLDER_KEY = "\0"
# Sent after a child has exited. The fork server discards its input up to here, and then forks the next child.
RESUME_MARKER = b"\0resume:6f1c2b7d94e05a38\0"


def send_message(stream: IO[bytes], message: Any) -> None:
    stream.write(encode_message(message))
    stream.flush()


def encode_message(message: Any) -> bytes:
    blobs: list[bytes] = []

    def create_placeholder(value: Any) -> Any:
        if isinstance(value, bytes):
            blobs.append(value)
            return {PLACEHOLDER_KEY: [len(value)]}
        if value.dtype.kind in "OU":
            return {PLACEHOLDER_KEY: [value.ravel().tolist(), "O", value.shape]}
        blobs.append(value.tobytes())
        return {PLACEHOLDER_KEY: [value.nbytes, value.dtype.str, value.shape]}

    header = json.dumps(message, default=create_placeholder).encode()
    return b"".join([LENGTH_PREFIX.pack(len(header), sum(map(len, blobs))), header, *blobs])


def receive_message(stream: IO[bytes]) -> Any:
    """Return the next message. Raise EOFError if the stream ends first."""
    header_length, body_length = LENGTH_PREFIX.unpack(_read_exactly(stream, LENGTH_PREFIX.size))
    header = _read_exactly(stream, header_length)
    body = _read_exactly(stream, body_length)
    offset = 0

    def resolve_placeholder(entry: dict[str, Any]) -> Any:
        nonlocal offset
        if PLACEHOLDER_KEY not in entry:
            return entry
        strings_or_length, *array_type = entry[PLACEHOLDER_KEY]
        if isinstance(strings_or_length, list):
            return np.array(strings_or_length, dtype=object).reshape(array_type[1])
        blob = body[offset : offset + strings_or_length]
        offset += strings_or_length
        if not array_type:
            return blob
        dtype, shape = array_type
        return np.frombuffer(blob, dtype).reshape(shape)

    return json.loads(header, object_hook=resolve_placeholder)


def _read_exactly(stream: IO[bytes], length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data
