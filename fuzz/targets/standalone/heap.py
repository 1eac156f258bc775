"""Keeps the memory of large tensors in the process between the runs of a user's model, as an arena would."""

from __future__ import annotations

import ctypes
import functools
import sys

# The parameters of glibc's mallopt.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@functools.cache
def retain_freed_memory() -> None:
    """By default glibc maps and unmaps each large tensor, and those page faults cost more than the run."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(M_MMAP_MAX, 0)
        # This value disables trimming.
        set_option(M_TRIM_THRESHOLD, -1)
