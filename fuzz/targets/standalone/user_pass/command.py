"""Runs an optimizer that is a program which reads one ONNX file and writes another."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile

import onnx

COMMAND_PREFIX = "command:"
# An error message ends with this much of the command's output.
MAX_OUTPUT_LENGTH = 1000
# On Windows, an exit status from this value is an unhandled exception, such as an access violation.
MIN_WINDOWS_EXCEPTION_STATUS = 0xC0000000
PROBE_MODEL = '<ir_version: 8, opset_import: ["": 17]> probe (float[2] x) => (float[2] y) { y = Neg(x) }'
# A slower command is not rejected: the timeout of its jobs decides whether it hangs.
PROBE_TIMEOUT_SECONDS = 10.0


class CommandError(Exception):
    """The command failed, or wrote no model."""


class CommandCrashError(CommandError):
    """The command was terminated by a signal or an unhandled exception of the operating system."""


def split_command(target_name: str) -> list[str]:
    """Split `command:...` into arguments as a shell would. Raise ValueError if a quotation is not closed."""
    lexer = shlex.shlex(target_name[len(COMMAND_PREFIX) :], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""
    return [os.path.expanduser(argument) for argument in lexer]


def probe_command(arguments: list[str], timeout_seconds: float | None) -> None:
    """Raise an error if the command fails on a trivial model. It is then mistyped, and would fail on every model."""
    with contextlib.suppress(subprocess.TimeoutExpired, CommandCrashError):
        run_command(arguments, onnx.parser.parse_model(PROBE_MODEL), timeout_seconds or PROBE_TIMEOUT_SECONDS)


def run_command(arguments: list[str], model: onnx.ModelProto, timeout_seconds: float | None = None) -> onnx.ModelProto:
    """Return the model that the command writes. Raise CommandError, or subprocess.TimeoutExpired."""
    with tempfile.TemporaryDirectory(prefix="fusefuzz-") as directory:
        input_path, output_path = os.path.join(directory, "input.onnx"), os.path.join(directory, "output.onnx")
        onnx.save(model, input_path, save_as_external_data=model.ByteSize() >= onnx.checker.MAXIMUM_PROTOBUF)
        arguments = [text.replace("{input}", input_path).replace("{output}", output_path) for text in arguments]
        status, output = run_process(arguments, timeout_seconds)
        # The name of the directory differs in each run, and messages are compared.
        output = output.replace(directory + os.sep, "").strip()[-MAX_OUTPUT_LENGTH:]
        suffix = f": {output}" if output else ""
        if status < 0 or status >= MIN_WINDOWS_EXCEPTION_STATUS:
            raise CommandCrashError(f"the command was terminated with status {status}{suffix}")
        if status:
            raise CommandError(f"the command exited with status {status}{suffix}")
        if not os.path.isfile(output_path):
            raise CommandError(f"the command exited with status 0 and did not write {{output}}{suffix}")
        return onnx.load(output_path)


def run_process(arguments: list[str], timeout_seconds: float | None) -> tuple[int, str]:
    """Return the exit status and the output. The processes that the command has started are killed afterwards."""
    # A file, because a pipe stays open while any descendant of the command runs.
    with tempfile.TemporaryFile() as output_file:
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=output_file, stderr=output_file, start_new_session=True
        )
        try:
            status = process.wait(timeout_seconds)
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        output_file.seek(0)
        return status, output_file.read().decode(errors="replace")
