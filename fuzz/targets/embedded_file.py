"""A user's file whose content is sent with each task, for workers that do not share the user's file system."""

import atexit
import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..programs.errors import UsageError


@dataclass(frozen=True)
class EmbeddedFile:
    path: Path
    content: bytes = field(repr=False)

    @classmethod
    def read(cls, path: str | Path) -> EmbeddedFile:
        try:
            return cls(Path(path).resolve(), Path(path).read_bytes())
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


@cache
def get_local_path(file: EmbeddedFile) -> Path:
    """Return the original path if it has the same content here, so that sibling imports work, or else a copy."""
    if file.path.is_file() and file.path.read_bytes() == file.content:
        return file.path
    directory = Path(tempfile.mkdtemp(prefix="fusefuzz-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    (directory / file.path.name).write_bytes(file.content)
    return directory / file.path.name
