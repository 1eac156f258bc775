"""Runs each command line in a fork of a process that has imported fusefuzz, which halves the cost of a short command.

The fork has its own working directory, environment and standard streams, and ends with a normal interpreter exit.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

PRELOADED_MODULES = (
    "fusefuzz.cli.main",
    "fusefuzz.cli.reporting",
    "fusefuzz.campaign.coordinator",
    "fusefuzz.check.runner",
    "fusefuzz.replay",
    "onnx.reference.ops",
)


def run_forked_command(arguments, timeout_seconds, cwd="."):
    """Return the `CompletedProcess` of `python -m fusefuzz` with `arguments`. SIGALRM ends it after the timeout."""
    server = _start_server()
    with tempfile.TemporaryDirectory() as directory:
        stream_paths = [os.path.join(directory, name) for name in ("stdout", "stderr")]
        request = [arguments, os.path.abspath(cwd), dict(os.environ), stream_paths, timeout_seconds]
        print(json.dumps(request), file=server.stdin, flush=True)
        exit_status = int(server.stdout.readline())
        return subprocess.CompletedProcess(arguments, exit_status, *(Path(path).read_text() for path in stream_paths))


@functools.cache
def _start_server():
    # With one core the default is one worker, because pytest-xdist occupies the others. `--jobs 2` still gives two.
    command = [sys.executable, "-P", "-X", "cpu_count=1", __file__]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)
    atexit.register(server.communicate)
    return server


def _serve_requests():
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    # A garbage collection in the fork would otherwise copy every page.
    gc.freeze()
    # Hypothesis looks for its own objects with `gc.get_referrers`, which does not see frozen ones.
    importlib.import_module("fusefuzz.strategies.hypothesis_backend")
    for line in sys.stdin:
        if not (child_pid := os.fork()):
            _run_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), flush=True)


def _run_command(arguments, working_directory, environment, stream_paths, timeout_seconds):
    signal.alarm(timeout_seconds)
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate([os.devnull, *stream_paths]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv[1:] = arguments
    sys.path.insert(0, working_directory)
    runpy.run_module("fusefuzz", run_name="__main__", alter_sys=True)
    sys.exit(0)


if __name__ == "__main__":
    _serve_requests()
