"""A Dask cluster of local processes."""

import os
import re
import subprocess
import sys

import pytest

from . import wait_until


class LoopbackCluster:
    """A Dask scheduler on the loopback interface. Its workers have another working directory than the test."""

    def __init__(self, directory):
        self._distributed = pytest.importorskip("distributed")
        self._worker_directory, self._workers = directory.parent, []
        log_path = directory / "scheduler.log"
        with log_path.open("w") as log_file:
            # The first loss of a worker then fails its task with KilledWorker.
            environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
            self.scheduler = self._start_process("dask_scheduler", "--port", "0", stderr=log_file, env=environment)
        self.address = wait_until(lambda: re.search(r"Scheduler at: +(\S+)", log_path.read_text()))[1]

    def add_worker(self, **options):
        arguments = ("dask_worker", self.address, "--nthreads", "1", "--no-nanny")
        worker = self._start_process(*arguments, stderr=subprocess.DEVNULL, cwd=self._worker_directory, **options)
        self._workers.append(worker)
        with self._distributed.Client(self.address) as client:
            client.wait_for_workers(sum(process.poll() is None for process in self._workers), timeout=60)
        return worker

    def close(self):
        for process in (self.scheduler, *self._workers):
            process.kill()

    def _start_process(self, module, *arguments, **options):
        network_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.{module}", *network_options, *arguments]
        return subprocess.Popen(command, **options)
