import itertools
from types import SimpleNamespace

import psutil
import pytest

from fusefuzz.targets import job_timer

SAMPLE_COUNT = 20


def create_process(pid, status, cpu_seconds_per_sample, children=()):
    cpu_times = ((index * cpu_seconds_per_sample, 0.0) for index in itertools.count())
    return SimpleNamespace(
        pid=pid, status=lambda: status, cpu_times=lambda: next(cpu_times), children=lambda recursive: list(children)
    )


@pytest.mark.parametrize(
    ("status", "cpu_seconds", "interval", "has_starved_child", "expected_seconds"),
    [
        pytest.param(psutil.STATUS_RUNNING, 0.1, 0.1, False, 2.0, id="computing"),
        pytest.param(psutil.STATUS_SLEEPING, 0.0, 0.1, False, 2.0, id="sleeping"),
        pytest.param(psutil.STATUS_RUNNING, 0.01, 0.1, False, 0.2, id="loaded machine"),
        pytest.param(psutil.STATUS_SLEEPING, 0.0, 0.1, True, 0.4, id="child on a loaded machine"),
        pytest.param(psutil.STATUS_STOPPED, 0.0, 0.1, False, 0.04, id="stopped"),
        pytest.param(psutil.STATUS_SLEEPING, 0.0, 3600, False, 5.0, id="suspended machine"),
    ],
)
def test_counted_time(monkeypatch, status, cpu_seconds, interval, has_starved_child, expected_seconds):
    monkeypatch.setattr(job_timer, "time", SimpleNamespace(monotonic=itertools.count(step=interval).__next__))
    children = [create_process(2, psutil.STATUS_RUNNING, 0.01)] if has_starved_child else []
    timer = job_timer.JobTimer(create_process(1, status, cpu_seconds, children))
    for _ in range(SAMPLE_COUNT):
        timer.add_sample()
    assert timer.seconds == pytest.approx(expected_seconds, abs=0.11)
