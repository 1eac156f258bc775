"""Calls the command line in the test's own process, which saves the imports and shares the server process."""

import contextlib
import io
import subprocess
import sys
from unittest import mock

from fusefuzz.cli.main import main


def invoke_cli(*arguments, status):
    command, stdout, stderr, exit_status = ["fusefuzz", *map(str, arguments)], io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", command),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as error:
            exit_status = error.code
    result = subprocess.CompletedProcess(command, exit_status, stdout.getvalue(), stderr.getvalue())
    assert "Traceback" not in result.stderr, result.stderr
    assert exit_status == status, result.stdout + result.stderr
    return result


def get_usage_error(*arguments):
    """Invoke a command that must exit with status 2, and return its one-line error message."""
    (line,) = invoke_cli(*arguments, status=2).stderr.splitlines()
    return line
