import sys

import pytest

from fusefuzz.targets.standalone.user_pass.branch_monitor import TOOL_ID, BranchMonitor


def classify(value):
    try:
        if value is not None and not value > 1:
            return "small"
    except TypeError:
        return "text"
    return "other"


def has_large_value(values):
    return values is None or any(value > 1 for value in values)


@pytest.fixture
def monitor():
    yield BranchMonitor([classify.__code__, has_large_value.__code__])
    sys.monitoring.free_tool_id(TOOL_ID)


@pytest.mark.parametrize(
    ("value", "expected_outcomes"),
    [
        (None, {("value is not None", False)}),
        (0, {("value is not None", True), ("value > 1", False)}),
        (2, {("value is not None", True), ("value > 1", True)}),
    ],
)
def test_outcome_of_each_condition(monitor, value, expected_outcomes):
    monitor.begin_call(is_enabled=True)
    classify(value)
    reached = {point[2:] for point, index in monitor.points.items() if index in monitor.reached_indices}
    assert {(source, outcome) for source, outcome in reached if outcome is not None} == expected_outcomes


def test_every_point_can_be_reached(monitor):
    monitor.begin_call(is_enabled=True)
    for value in (None, 0, 2, "text"):
        classify(value)
    for values in (None, [0]):
        has_large_value(values)
    assert monitor.reached_indices >= set(monitor.points.values())


def test_condition_in_expression_has_text_of_its_operand(monitor):
    line = has_large_value.__code__.co_firstlineno + 1
    conditions = {point[2] for point in monitor.points if point[1] == line and point[3] is not None}
    assert conditions == {"values is None"}
