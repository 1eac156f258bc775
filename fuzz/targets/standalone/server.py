"""The only process that runs a target. It replies to the jobs of each batch in order."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any

from . import statistics, wire
from .protocol import (
    INTERNAL_ERROR,
    Adapter,
    ExecutionError,
    Job,
    Reply,
    SettingError,
    exit_forked_children,
    format_error,
)

# The maximum delay between the exit of the client and that of the server.
PARENT_POLL_INTERVAL_SECONDS = 0.25
PR_SET_PDEATHSIG = 1


class Server:
    def __init__(self, settings: dict[str, Any]) -> None:
        # Imported here, so that a missing onnxruntime is reported as a startup error.
        from .runtime import Runtime

        self._runtime = Runtime(settings)
        adapter_module = importlib.import_module(f".{settings['adapter_module']}", __package__)
        self._adapter: Adapter = adapter_module.create_adapter(self._runtime, settings)
        self.handlers: dict[str, Callable[[Job, Reply], None]] = {
            "describe": self._describe_target,
            "unfused": self._run_unfused,
            "fused": self._adapter.run_fused,
            "value_range": functools.partial(statistics.measure_value_ranges, self._runtime),
            "output_bounds": functools.partial(statistics.sample_output_bounds, self._runtime),
        }
        if hasattr(self._adapter, "probe_pass"):
            self.handlers["probe"] = self._adapter.probe_pass

    def serve_forever(self, request_stream: IO[bytes], reply_stream: IO[bytes]) -> None:
        try:
            self._runtime.start_provider()
        except SettingError as error:
            wire.send_message(reply_stream, _create_error_handshake(error))
            return
        wire.send_message(reply_stream, {"pid": os.getpid()})
        while True:
            batch = wire.receive_message(request_stream)
            buffered_replies, flush_time = [], time.monotonic()
            jobs = batch["jobs"]
            for index, job in enumerate(jobs):
                start_time = time.monotonic()
                buffered_replies.append(self._handle_job(job))
                if job["kind"] == "fused" and time.monotonic() - start_time > job["timeout_seconds"]:
                    # Lazy initialization is not repeated, so the job is a hang only if it is slow again.
                    wire.send_message(reply_stream, {"is_repeating": True})
                    self._handle_job(job)
                # Nothing is buffered across a fused job, so that the client can attribute an exit to that job.
                must_flush = job is jobs[-1] or "fused" in (job["kind"], jobs[index + 1]["kind"])
                if must_flush or time.monotonic() - flush_time >= batch["flush_interval_seconds"]:
                    reply_stream.write(b"".join(buffered_replies))
                    reply_stream.flush()
                    buffered_replies, flush_time = [], time.monotonic()

    def _handle_job(self, job: Job) -> bytes:
        """Return the encoded reply."""
        reply: Reply = {}
        start_time = time.perf_counter()
        try:
            try:
                self.handlers[job["kind"]](job, reply)
            except ExecutionError as error:
                reply.update(error=error.kind, message=error.message, traceback=error.traceback)
            return wire.encode_message({**reply, "seconds": time.perf_counter() - start_time})
        except Exception as error:
            failure = {"error": INTERNAL_ERROR, "message": format_error(error), "traceback": traceback.format_exc()}
            return wire.encode_message(failure)

    def _describe_target(self, job: Job, reply: Reply) -> None:
        reply["build_path"] = sys.prefix
        reply.update(self._adapter.describe_target(), **self._runtime.describe_runtime())
        reply.update(python_version=platform.python_version(), platform=platform.platform(), machine=platform.machine())

    def _run_unfused(self, job: Job, reply: Reply) -> None:
        self._runtime.run_job(self._runtime.get_unfused_session(job), job["inputs"], job, reply)


def exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_INTERVAL_SECONDS)
    os._exit(0)


def run_fork_server(server: Server, request_descriptor: int, reply_stream: IO[bytes]) -> None:
    """Serve in a child process and replace it when it exits, so that a crash costs a fork and no imports."""
    parent_pid, prctl = os.getpid(), ctypes.CDLL(None).prctl
    while True:
        child_pid = os.fork()
        if not child_pid:
            try:
                # A child that hangs cannot poll for the exit of its parent.
                prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                if os.getppid() == parent_pid:
                    with open(request_descriptor, "rb") as request_stream:
                        server.serve_forever(request_stream, reply_stream)
            finally:
                os._exit(0)
        status = os.waitpid(child_pid, 0)[1]
        exit_status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        wire.send_message(reply_stream, {"exit_status": exit_status})
        _discard_until_resume_marker(request_descriptor)


def _discard_until_resume_marker(request_descriptor: int) -> None:
    tail = b""
    while not tail.endswith(wire.RESUME_MARKER):
        chunk = os.read(request_descriptor, 1 << 16)
        if not chunk:
            raise EOFError
        tail = tail[-len(wire.RESUME_MARKER) :] + chunk


def _create_error_handshake(error: BaseException) -> Reply:
    if isinstance(error, SettingError):
        return {"setting_error": str(error)}
    missing_module = error.name if isinstance(error, ModuleNotFoundError) else None
    return {"startup_error": format_error(error), "missing_module": missing_module}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, args=(os.getppid(),), daemon=True).start()
    request_descriptor = os.dup(0)
    with open(request_descriptor, "rb") as requests, open(os.dup(1), "wb") as replies, contextlib.suppress(EOFError):
        # A target's use of the standard streams must reach neither the protocol nor the user's terminal.
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        settings = wire.receive_message(requests)
        try:
            with exit_forked_children():
                server = Server(settings)
        except (Exception, SystemExit) as error:
            wire.send_message(replies, _create_error_handshake(error))
            return
        if sys.platform == "linux":
            run_fork_server(server, request_descriptor, replies)
        else:
            server.serve_forever(requests, replies)
