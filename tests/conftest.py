import os

import pytest
from hypothesis import HealthCheck, settings

from fusefuzz.programs.errors import UNEXPECTED_EDIT_ERRORS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture(autouse=True)
def fail_on_unexpected_edit_error():
    """A defective mutation or reducer edit is skipped at run time. This detects those in the test's own process."""
    UNEXPECTED_EDIT_ERRORS.clear()
    yield
    assert not UNEXPECTED_EDIT_ERRORS
