import os
import sys

import pytest

from fusefuzz.campaign.pools import select_worker_count


@pytest.mark.parametrize(
    ("platform", "core_count", "requested_count", "expected"),
    [("linux", 1, 64, 2), ("linux", 8, 3, 3), ("linux", 128, None, 128), ("win32", 128, None, 61)],
)
def test_worker_count_fits_machine(platform, core_count, requested_count, expected, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: core_count)
    monkeypatch.setattr(sys, "platform", platform)
    assert select_worker_count(requested_count) == expected
