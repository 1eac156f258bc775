"""Small inputs on which a gate could give the wrong exit status. The expected statuses are model-labelled."""

import shlex
import tomllib

import pytest
from support import ROOT, run_cli, skip_unless_installed

pytestmark = pytest.mark.slow

DIRECTORY = ROOT / "tests" / "verdicts"
TEST_CASES = {case["name"]: case for case in tomllib.loads((DIRECTORY / "cases.toml").read_text())["case"]}


@pytest.mark.parametrize("name", TEST_CASES)
def test_exit_status(name, tmp_path):
    arguments = shlex.split(TEST_CASES[name]["arguments"])
    if "onnxoptimizer" in arguments:
        skip_unless_installed("onnxoptimizer")
    run_cli(*arguments, "--out", tmp_path / "output", status=TEST_CASES[name]["expected_status"], cwd=DIRECTORY)
