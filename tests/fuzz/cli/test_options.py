import subprocess
import sys

import click
import pytest

from fusefuzz.cli.options import DURATION


@pytest.mark.parametrize(("text", "expected_seconds"), [("90", 90), ("1.5s", 1.5), ("10M", 600), ("1h 30m", 5400)])
def test_duration(text, expected_seconds):
    assert DURATION.convert(text, None, None) == expected_seconds


@pytest.mark.parametrize("text", ["soon", "-5s", "0s", "5d", ""])
def test_invalid_duration(text):
    with pytest.raises(click.BadParameter, match="is not a duration"):
        DURATION.convert(text, None, None)


def test_help_imports_no_large_package():
    command = [sys.executable, "-X", "importtime", "-m", "fusefuzz", "run", "--help"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "click" in modules
    assert modules.isdisjoint({"numpy", "onnx", "onnxruntime", "hypothesis", "rich", "jinja2", "msgspec"})
