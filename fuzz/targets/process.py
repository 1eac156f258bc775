"""Starts the server process, enforces its time and memory limits, and reports its exit."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ..programs.errors import UsageError
from ..records.reasons import Symptom
from ..records.target_name import is_command
from .job_timer import JobTimer
from .standalone import wire
from .target import Target

# A fast allocation overshoots the memory limit by about 100 MB in this interval.
POLL_INTERVAL_SECONDS = 0.05
# The fork server reports the exit of its child immediately, unless the child exited in the middle of a message.
EXIT_REPORT_TIMEOUT_SECONDS = 2.0
# Importing a user pass may load a deep-learning framework from a cold disk cache.
STARTUP_TIMEOUT_SECONDS = 120.0

# Imports the standalone directory as a top-level package, and removes the working directory from sys.path.
BOOTSTRAP_SOURCE = """
import sys, types
sys.path[:] = filter(None, sys.path)
sys.modules["fusefuzz_executor"] = package = types.ModuleType("fusefuzz_executor")
package.__path__ = [sys.argv.pop()]
from fusefuzz_executor.server import main
main()
"""
SERVER_MARKER_VARIABLE = "FUSEFUZZ_EXECUTOR"
SERVER_ENVIRONMENT = {
    SERVER_MARKER_VARIABLE: "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Some optimizers iterate over sets of names, and a finding must be reproducible.
    "PYTHONHASHSEED": "0",
    # glibc would otherwise release memory after each session and page it in again for the next.
    # The other allocator settings keep their defaults, because a larger small-block cache hides a use after free.
    "MALLOC_TOP_PAD_": str(16 << 20),
}


# A user, a supervisor or the kernel's out-of-memory killer sends these. A fault raises none of them.
EXTERNAL_SIGNAL_NAMES = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGQUIT")


class ExitCause(Enum):
    FAULT = auto()
    MEMORY_LIMIT = auto()
    TIMEOUT = auto()
    DEADLINE = auto()
    EXTERNAL_SIGNAL = auto()


class ProcessExitedError(Exception):
    """The server process exited, or was killed, before it replied."""

    def __init__(self, message: str, cause: ExitCause) -> None:
        super().__init__(message)
        self.cause = cause

    @property
    def symptom(self) -> Symptom:
        return Symptom.HANG if self.cause is ExitCause.TIMEOUT else Symptom.CRASH


class ReplyLimits(NamedTuple):
    # As a `JobTimer` counts it.
    timeout_seconds: float
    memory_bytes: float = math.inf
    # A `time.time()`.
    deadline: float = math.inf


@dataclass
class _PendingReply:
    limits: ReplyLimits
    grace_seconds: float
    timer: JobTimer
    # The limit that the watchdog thread has enforced, and the `time.monotonic()` at which it did.
    exit_cause: ExitCause | None = None
    kill_time: float = math.inf

    def find_exceeded_limit(self) -> ExitCause | None:
        has_timed_out = self.timer.seconds > self.limits.timeout_seconds
        if time.time() >= self.limits.deadline:
            # A run that is shorter than the grace period must still report a hang.
            return ExitCause.TIMEOUT if has_timed_out else ExitCause.DEADLINE
        if self.timer.seconds > self.limits.timeout_seconds + self.grace_seconds:
            return ExitCause.TIMEOUT
        return ExitCause.MEMORY_LIMIT if self.timer.measure_resident_bytes() > self.limits.memory_bytes else None


class ServerProcess:
    """On Linux the process that is started is a fork server, and a child of it handles the jobs."""

    def __init__(self, target: Target) -> None:
        if SERVER_MARKER_VARIABLE in os.environ:
            raise UsageError(
                'importing the pass starts fusefuzz recursively: move that call under `if __name__ == "__main__":`'
            )
        self._target = target
        # The process that handles jobs, known from the handshake.
        self._handler: psutil.Process | None = None
        self._handshake_received, self._initial_resident_bytes = False, 0
        self._pending_reply: _PendingReply | None = None

        python = target.python or sys.executable
        command = [python, "-c", BOOTSTRAP_SOURCE, str(Path(wire.__file__).parent)]
        environment, pipe = os.environ | SERVER_ENVIRONMENT, subprocess.PIPE
        try:
            self._popen = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        except OSError as error:
            raise UsageError(f"Cannot run the interpreter {python}: {error.strerror}.") from None
        assert self._popen.stdin and self._popen.stdout
        self._request_stream, self._reply_stream = self._popen.stdin, self._popen.stdout
        self._send_message(target.get_server_settings())
        self._closed, self._watchdog_lock = threading.Event(), threading.Lock()
        self._watchdog = threading.Thread(target=self._run_watchdog, daemon=True)
        self._watchdog.start()

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    @property
    def is_ready(self) -> bool:
        """Whether the process that handles jobs has sent its handshake, and has not exited since."""
        return self._handshake_received

    def measure_resident_bytes(self) -> int:
        return JobTimer(self._handler).measure_resident_bytes()

    def wait_for_handshake(self, deadline: float) -> None:
        """Wait until the server has imported the target. Raise UsageError if the import fails."""
        if self._handshake_received:
            return
        try:
            handshake = self.receive_reply(ReplyLimits(STARTUP_TIMEOUT_SECONDS, deadline=deadline))
        except ProcessExitedError as error:
            if error.cause is ExitCause.DEADLINE:
                raise
            assert self._popen.stderr
            stderr_lines = self._popen.stderr.read().decode(errors="replace").strip().splitlines()
            # The server redirects stderr once it runs, so output means that its own import of numpy failed.
            handshake = {
                "startup_error": stderr_lines[-1] if stderr_lines else str(error),
                "missing_module": "numpy" if stderr_lines else None,
            }
        if "setting_error" in handshake:
            self.close()
            raise UsageError(" ".join(handshake["setting_error"].split()))
        if "startup_error" in handshake:
            self.close()
            message = _describe_startup_error(self._target, handshake["startup_error"], handshake["missing_module"])
            raise UsageError(message)
        self._handshake_received = True
        with contextlib.suppress(psutil.Error):
            self._handler = psutil.Process(handshake["pid"])
            self._initial_resident_bytes = self._handler.memory_info().rss

    def measure_memory_growth(self) -> int:
        """Return the resident bytes that the process which handles jobs has gained since its handshake."""
        with contextlib.suppress(psutil.Error):
            if self._handler:
                return self._handler.memory_info().rss - self._initial_resident_bytes
        return 0

    def send_batch(self, jobs: list[dict[str, Any]], flush_interval_seconds: float) -> None:
        """Send `jobs`. The server may buffer its replies for `flush_interval_seconds`."""
        self._send_message({"jobs": jobs, "flush_interval_seconds": flush_interval_seconds})

    def receive_reply(self, limits: ReplyLimits, grace_seconds: float = 0.0) -> dict[str, Any]:
        """Return the next reply, or raise ProcessExitedError. `grace_seconds` is added to the timeout."""
        pending = self._pending_reply = _PendingReply(limits, grace_seconds, JobTimer(self._handler))
        reply = self._read_message()
        # A reply can arrive between the watchdog's decision and its signal. The exit report then follows it.
        with self._watchdog_lock:
            if not pending.exit_cause:
                self._pending_reply = None
        while pending.exit_cause and "exit_status" not in reply:
            reply = self._read_message()
        self._pending_reply = None
        if "exit_status" not in reply:
            return reply

        self._handshake_received, self._handler = False, None
        with contextlib.suppress(OSError, ValueError):
            self._request_stream.write(wire.RESUME_MARKER)
            self._request_stream.flush()
        raise _create_exit_error(pending, reply["exit_status"])

    def restart(self) -> None:
        """Kill the process that handles jobs, so that the next job runs in a new one."""
        if self._handshake_received:
            # An idle process has no children at work, and listing them would double the cost of a restart.
            if self._handler:
                with contextlib.suppress(psutil.Error):
                    self._handler.kill()
            with contextlib.suppress(ProcessExitedError):
                self.receive_reply(ReplyLimits(EXIT_REPORT_TIMEOUT_SECONDS))

    def close(self) -> None:
        if self.is_alive:
            self._kill(include_fork_server=True)
        self._popen.wait()
        self._closed.set()
        self._watchdog.join()
        with contextlib.suppress(OSError):
            self._request_stream.close()

    def _send_message(self, message: Any) -> None:
        # A broken pipe is reported as an exit by the next `receive_reply`.
        with contextlib.suppress(OSError):
            wire.send_message(self._request_stream, message)

    def _read_message(self) -> dict[str, Any]:
        try:
            message: dict[str, Any] = wire.receive_message(self._reply_stream)
        except EOFError, ValueError, MemoryError, OverflowError:
            self.close()
            message = {"exit_status": self._popen.returncode}
        return message

    def _run_watchdog(self) -> None:
        while self.is_alive and not self._closed.wait(POLL_INTERVAL_SECONDS):
            with self._watchdog_lock:
                if pending := self._pending_reply:
                    self._enforce_limits(pending)

    def _enforce_limits(self, pending: _PendingReply) -> None:
        if pending.exit_cause:
            if time.monotonic() - pending.kill_time > EXIT_REPORT_TIMEOUT_SECONDS:
                self._kill(include_fork_server=True)
            return
        pending.timer.add_sample()
        if cause := pending.find_exceeded_limit():
            pending.exit_cause, pending.kill_time = cause, time.monotonic()
            self._kill(include_fork_server=False)

    def _kill(self, *, include_fork_server: bool) -> None:
        handler = self._handler
        if handler:
            _kill_process_tree(handler)
        if include_fork_server or not handler:
            with contextlib.suppress(psutil.Error):
                _kill_process_tree(psutil.Process(self._popen.pid))


def _kill_process_tree(root: psutil.Process) -> None:
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()


def _describe_startup_error(target: Target, error: str, missing_module: str | None) -> str:
    error = " ".join(error.split())
    if target.python and missing_module in ("numpy", "onnxruntime"):
        return f"{target.python} cannot run the target {target.name}; it needs onnxruntime and numpy. {error}"
    if target.python and missing_module:
        return f"{target.python} cannot run the target {target.name}: the module {missing_module} is not installed."
    if is_command(target.name):
        return f"Cannot run the target {target.name} on a model with one Neg node: {error}"
    if target.spec.is_user_pass:
        return f"Cannot import the pass {target.name}: {error}"
    if missing_module and (extra := target.spec.extra):
        return f'The target {target.name} is not installed. Install it with: pip install "fusefuzz[{extra}]"'
    return f"Cannot load the target {target.name}: {error}"


def _create_exit_error(pending: _PendingReply, status: int) -> ProcessExitedError:
    if pending.exit_cause is ExitCause.MEMORY_LIMIT:
        message = f"the process exceeded the memory limit of {pending.limits.memory_bytes / 2**30:.1f} GB"
        return ProcessExitedError(message, pending.exit_cause)
    if pending.exit_cause:
        message = f"no reply within the timeout of {pending.limits.timeout_seconds:.1f} s"
        return ProcessExitedError(message, pending.exit_cause)
    if -status in set(signal.Signals):
        name = signal.Signals(-status).name
        cause = ExitCause.EXTERNAL_SIGNAL if name in EXTERNAL_SIGNAL_NAMES else ExitCause.FAULT
        return ProcessExitedError(f"the process was killed by {name}", cause)
    return ProcessExitedError(f"the process exited with status {status}", ExitCause.FAULT)
