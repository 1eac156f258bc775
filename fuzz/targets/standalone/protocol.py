"""The interface between the server and an adapter. targets/jobs.py documents the keys of jobs and replies."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections.abc import Iterator
from typing import Any, Dict, Protocol

# `Dict` is required by Python 3.8, which onnxruntime 1.18 still supports.
Job = Dict[str, Any]
Reply = Dict[str, Any]

# The values of a reply's `error`.
LOAD_ERROR = "load-error"
RUN_ERROR = "run-error"
UNSUPPORTED = "unsupported"
# Of a process that the server has started.
CRASH = "crash"
# An exception in this package, which says nothing about the target.
INTERNAL_ERROR = "fault-in-fusefuzz"

# The model input of this name receives a new random value in each run of an `output_bounds` job.
PHASE_INPUT_NAME = "fusefuzz_noise_phase"
# Some optimizers put a whole graph into an error message.
MAX_MESSAGE_LENGTH = 1500
MAX_TRACEBACK_LENGTH = 20_000
# Bounds a chain of `__cause__`, which can be cyclic.
MAX_CAUSE_COUNT = 5


class ExecutionError(Exception):
    """A model failed to load or run. `kind` is LOAD_ERROR, RUN_ERROR, UNSUPPORTED or CRASH."""

    def __init__(self, kind: str, message: str, traceback_text: str = "") -> None:
        super().__init__(message)
        self.kind, self.message, self.traceback = kind, message, traceback_text


class SettingError(Exception):
    """The server cannot start with one of the user's settings. The message is shown as it is."""


@contextlib.contextmanager
def convert_errors(kind: str, *, keep_traceback: bool = False) -> Iterator[None]:
    """Convert any exception into an ExecutionError of `kind`."""
    try:
        yield
    except ExecutionError:
        raise
    except BaseException as error:
        # onnxruntime raises its own NotImplemented for a valid operator that has no kernel.
        is_unsupported = type(error).__name__ == "NotImplemented"
        traceback_text = format_traceback(error) if keep_traceback else ""
        raise ExecutionError(UNSUPPORTED if is_unsupported else kind, format_error(error), traceback_text) from None


def format_error(error: BaseException) -> str:
    """Return the type and message of `error`, then those of each `__cause__` on a line of its own."""
    chain = [error]
    while chain[-1].__cause__ and len(chain) <= MAX_CAUSE_COUNT:
        chain.append(chain[-1].__cause__)
    return "\nCaused by ".join(
        f"{type(entry).__name__}: {entry}"[: MAX_MESSAGE_LENGTH // len(chain)] for entry in chain
    )


def format_traceback(error: BaseException) -> str:
    """Return the traceback of `error` and its causes, from the first frame outside this package."""
    frames, own_files = error.__traceback__, (os.path.dirname(__file__) + os.sep, contextlib.__file__)
    while frames and frames.tb_frame.f_code.co_filename.startswith(own_files):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))[-MAX_TRACEBACK_LENGTH:]


@contextlib.contextmanager
def exit_forked_children() -> Iterator[None]:
    """End each process that the body forks and that leaves the body too. It would otherwise become a second server."""
    process_id = os.getpid()
    try:
        yield
    finally:
        if os.getpid() != process_id:
            os._exit(0)


class Adapter(Protocol):
    """An adapter module defines `create_adapter(runtime, settings)`, which returns one of these."""

    def describe_target(self) -> Reply:
        """Return `version`, and `passes` in execution order."""

    def run_fused(self, job: Job, reply: Reply) -> None:
        """Optimize `job["model"]` without `job["disabled_passes"]` and run it, or raise ExecutionError.

        Sets `outputs`, `fired_passes` and `model_changed` in `reply`, and `optimized_model` if the job requests it.
        Keys that are set before an exception are still sent.
        A pass whose tracing costs additional runs is traced only if it is in `job["traced_passes"]`.
        If that is None, the caller ignores `fired_passes` and `model_changed`.
        """
