"""Normalizes the native libraries of a target, so that they mean the same in any working directory."""

import os
from collections.abc import Sequence

from ..programs.errors import UsageError

LibraryPath = str | os.PathLike[str]

LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")


def resolve_library_paths(paths: Sequence[LibraryPath]) -> tuple[str, ...]:
    if isinstance(paths, str | os.PathLike):
        raise UsageError(f"custom_op_libraries must be a list of paths, but is {paths!r}.")
    return tuple(dict.fromkeys(map(_get_absolute_path, paths)))


def resolve_provider_library(library: LibraryPath) -> str:
    """Return a module name as it is, and anything else as an absolute path."""
    text = os.fspath(library)
    is_module = all(part.isidentifier() for part in text.split(".")) and not text.endswith(LIBRARY_SUFFIXES)
    return text if is_module else _get_absolute_path(text)


def _get_absolute_path(path: LibraryPath) -> str:
    """The loader would search the system's directories for a bare file name."""
    return os.path.abspath(os.path.expanduser(path))
