"""Test doubles for the worker pool and the clock of a campaign."""

from concurrent.futures import Future


class InProcessPool:
    """Runs each task in the calling process, on submission. Subclasses override `run_task`."""

    worker_count = prefetch_count = 1

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(self.run_task(function, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def run_task(self, function, *arguments):
        return function(*arguments)

    def run_on_each_host(self, function, *arguments):
        return {"": function(*arguments)}

    def close(self):
        """There is no process to stop."""


class FakeClock:
    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        return self.seconds
