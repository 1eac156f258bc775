import math
from contextlib import closing
from pathlib import Path

import pytest

from fusefuzz import Target, UsageError
from fusefuzz.targets.process import ExitCause, ProcessExitedError, ReplyLimits, ServerProcess


def test_timeout_kills_handler_and_close_ends_process():
    with closing(ServerProcess(Target())) as process:
        process.wait_for_handshake(math.inf)
        with pytest.raises(ProcessExitedError, match=r"timeout of 0\.1 s") as raised:
            process.receive_reply(ReplyLimits(0.1))
        assert raised.value.cause is ExitCause.TIMEOUT
    assert not process.is_alive


def test_missing_interpreter_is_usage_error():
    with pytest.raises(UsageError, match="Cannot run the interpreter absent-python"):
        ServerProcess(Target(python="absent-python"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("fuse = 1", "fuse cannot be called as a pass"),
        ('import fusefuzz\nfusefuzz.assert_equivalent("model.onnx")', "starts fusefuzz recursively"),
    ],
)
def test_import_failure_of_pass_is_usage_error(source, expected_message):
    Path("passes.py").write_text(source)
    with pytest.raises(UsageError, match=f"Cannot import the pass passes.py:fuse: .*{expected_message}"):
        ServerProcess(Target("passes.py:fuse")).wait_for_handshake(math.inf)
