"""Makes output to a closed pipe harmless, so that `fusefuzz run | head` finishes and exits with its true status."""

import errno
import io
import sys
from collections.abc import Buffer
from typing import TextIO

# Windows reports a closed pipe as EINVAL.
CLOSED_PIPE_ERRORS = (errno.EPIPE, errno.EINVAL)


class _DiscardingFile(io.FileIO):
    """Discards what is written once the reader has closed the pipe."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in CLOSED_PIPE_ERRORS:
                raise
            return memoryview(data).nbytes


def configure_standard_streams() -> None:
    sys.stdout, sys.stderr = _configure_stream(sys.stdout), _configure_stream(sys.stderr)


def _configure_stream(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="replace")
        return stream
    file = _DiscardingFile(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(file), stream.encoding, errors="replace", line_buffering=True)
