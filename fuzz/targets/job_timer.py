"""Measures the time that a job takes by itself, so that a loaded or suspended machine does not cause a hang."""

import contextlib
import sys
import time

import psutil

# A longer interval between two samples means that this process was not scheduled, or that the machine was suspended.
MAX_SAMPLE_INTERVAL_SECONDS = 0.25
# Listing the children of a process reads every process of the machine, so it is done only for a job this slow.
CHILD_LISTING_INTERVAL_SECONDS = 0.25
# In these states a process waits for the machine. Only Linux reports a sleeping process as anything but running.
WAITING_STATUSES = {psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP} | (
    {psutil.STATUS_RUNNING} if sys.platform == "linux" else set()
)
# A process can stay in such a state forever, so this fraction of the wall time is always counted.
MIN_COUNTED_FRACTION = 0.02


class JobTimer:
    """Counts the time in which a process and its children compute or sleep, and not that in which they await a CPU."""

    def __init__(self, process: psutil.Process | None) -> None:
        """Without `process`, wall time is counted."""
        self.seconds = 0.0
        self._process = process
        self._children: list[psutil.Process] = []
        self._sample_time = self._listing_time = time.monotonic()
        self._cpu_seconds_by_pid: dict[int, float] = {}

    def add_sample(self) -> None:
        now = time.monotonic()
        interval, self._sample_time = min(now - self._sample_time, MAX_SAMPLE_INTERVAL_SECONDS), now
        cpu_seconds, is_waiting = 0.0, False
        for process in self._list_processes(now):
            with contextlib.suppress(psutil.Error):
                total = sum(process.cpu_times()[:2])
                cpu_seconds += total - self._cpu_seconds_by_pid.get(process.pid, total)
                self._cpu_seconds_by_pid[process.pid] = total
                is_waiting |= process.status() in WAITING_STATUSES
        is_sleeping = not is_waiting and not cpu_seconds
        self.seconds += interval if is_sleeping else max(min(cpu_seconds, interval), MIN_COUNTED_FRACTION * interval)

    def measure_resident_bytes(self) -> int:
        """Return the memory of the largest of the processes. A sum would count the pages of a fork twice."""
        resident_bytes = 0
        for process in filter(None, [self._process, *self._children]):
            with contextlib.suppress(psutil.Error):
                resident_bytes = max(resident_bytes, process.memory_info().rss)
        return resident_bytes

    def _list_processes(self, now: float) -> list[psutil.Process]:
        if not self._process:
            return []
        if now - self._listing_time > CHILD_LISTING_INTERVAL_SECONDS:
            self._listing_time = now
            with contextlib.suppress(psutil.Error):
                self._children = self._process.children(recursive=True)
        return [self._process, *self._children]
