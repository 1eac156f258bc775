"""Writes files and directories so that a reader, or a killed process, never sees a partial one."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..programs.errors import UsageError

# By file name: the content, or the path of a file to copy.
Files = dict[str, bytes | Path]


@contextlib.contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Convert OSError into a UsageError that names `path`."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror or error}.") from None


def write_file_atomically(path: Path, content: bytes) -> None:
    partial_path = path.with_name(f".{path.name}.partial")
    try:
        partial_path.write_bytes(content)
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_directory_atomically(path: Path, files: Mapping[str, bytes | Path], staging_directory: Path) -> None:
    """Write `files` under `staging_directory`, which must be on the same file system, and then rename to `path`."""
    partial_path = staging_directory / f".{path.name}.partial"
    try:
        partial_path.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if isinstance(content, Path):
                (partial_path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(content, partial_path / name)
            else:
                (partial_path / name).write_bytes(content)
        path.parent.mkdir(exist_ok=True)
        partial_path.rename(path)
    except OSError:
        shutil.rmtree(partial_path, ignore_errors=True)
        raise


def list_files(directory: Path) -> dict[str, Path]:
    return {path.name: path for path in directory.iterdir() if path.is_file()}
