from concurrent.futures.process import BrokenProcessPool

import pytest
from support.pools import InProcessPool

from fusefuzz import UsageError
from fusefuzz.campaign.task_queue import MAX_TASK_ATTEMPTS, Task, TaskQueue

WORKER_LOSSES = [BrokenProcessPool()] * MAX_TASK_ATTEMPTS


def run_failing_task(queue, errors):
    """Run a task that raises each of `errors` in turn and then succeeds. Return the results that it delivered."""
    remaining_errors, results = list(errors), []

    def raise_next_error():
        if remaining_errors:
            raise remaining_errors.pop()
        return "success"

    queue.submit(Task(raise_next_error, (), results.append, lambda: "fallback"))
    while not queue.is_empty:
        queue.collect_results()
    return results


@pytest.fixture
def queue():
    return TaskQueue(InProcessPool())


def test_task_is_retried_after_worker_loss(queue):
    assert run_failing_task(queue, WORKER_LOSSES[1:]) == ["success"]


@pytest.mark.parametrize(
    ("errors", "expected_warning"), [(WORKER_LOSSES, "exited in all 5"), ([KeyError()], "KeyError")]
)
def test_defective_task_warns_and_delivers_fallback(queue, errors, expected_warning):
    with pytest.warns(UserWarning, match=expected_warning):
        assert run_failing_task(queue, errors) == ["fallback"]


def test_usage_error_ends_campaign(queue):
    with pytest.raises(UsageError):
        run_failing_task(queue, [UsageError()])


def test_loss_of_every_worker_ends_campaign(queue):
    for _ in range(2):
        with pytest.warns(UserWarning, match="internal error"):
            run_failing_task(queue, WORKER_LOSSES)
    with pytest.raises(UsageError, match="3 consecutive tasks each lost their worker process"):
        run_failing_task(queue, WORKER_LOSSES)
