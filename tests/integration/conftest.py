from dataclasses import replace

import pytest

from fusefuzz.oracle.properties import repeatability
from fusefuzz.targets import executor


@pytest.fixture
def reduce_check_overhead(monkeypatch):
    # These tests alternate between a few targets, and starting a server costs more than most of them do.
    monkeypatch.setattr(executor, "MAX_CACHED_EXECUTORS", 4)
    # `check` repeats its first sample 100 times, which only the tests of nondeterminism need.
    monkeypatch.setattr(repeatability, "SCREENING_PLAN", replace(repeatability.SCREENING_PLAN, max_run_count=2))
