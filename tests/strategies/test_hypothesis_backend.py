import math

import pytest
from hypothesis import assume, strategies

from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.choices import RandomChoiceSource, ReplayChoiceSource
from fusefuzz.strategies.hypothesis_backend import draw_strategy_value, draw_with_sources, run_test

SOURCE_COUNT = 40


def draw_values(strategy, sources):
    return draw_with_sources(lambda draw, index: draw(strategy), sources)


@pytest.mark.parametrize(
    ("strategy", "is_valid"),
    [
        (strategies.booleans(), lambda value: isinstance(value, bool)),
        (strategies.integers(), lambda value: isinstance(value, int)),
        (strategies.integers(min_value=1000), lambda value: value >= 1000),
        (strategies.integers(max_value=-5), lambda value: value <= -5),
        (strategies.integers(-3, 70_000), lambda value: -3 <= value <= 70_000),
        (strategies.floats(0.25, 0.5), lambda value: 0.25 <= value <= 0.5),
        (strategies.floats(min_value=0, exclude_min=True), lambda value: value > 0),
        (strategies.floats(allow_nan=False, allow_infinity=False, width=32), math.isfinite),
        (strategies.text("ab", min_size=1, max_size=3), lambda value: 1 <= len(value) <= 3 and not value.strip("ab")),
        (strategies.binary(min_size=2), lambda value: len(value) >= 2),
        (strategies.lists(strategies.integers(0, 9), min_size=1, unique=True), lambda value: len(value) <= 10),
    ],
    ids=lambda value: "" if callable(value) else repr(value),
)
def test_values_vary_satisfy_their_strategy_and_replay(strategy, is_valid):
    sources = [RandomChoiceSource(seed) for seed in range(SOURCE_COUNT)]
    values = draw_values(strategy, sources)
    assert len(values) == SOURCE_COUNT and all(map(is_valid, values.values()))
    assert len(set(map(repr, values.values()))) > 1
    assert draw_values(strategy, [ReplayChoiceSource(0, source.recorded_choices) for source in sources]) == values


def test_exception_is_returned_and_abandoned_test_case_is_omitted():
    def draw_value(draw, index):
        assume(index != 0)
        return 1 / (index - 1)

    results = draw_with_sources(draw_value, [RandomChoiceSource(seed) for seed in range(3)])
    assert (results.keys(), type(results[1]), results[2]) == ({1, 2}, ZeroDivisionError, 1)


def test_strategy_without_a_value_rejects_the_program():
    with pytest.raises(RejectionError, match="strategy-gave-no-value"):
        draw_strategy_value(strategies.integers().filter(lambda _: False), RandomChoiceSource(0))


def test_hypothesis_shrinks_a_replayed_failure():
    def check_value(value):
        if value > 20:
            raise ValueError(value)

    with pytest.raises(ValueError, match="21"):
        run_test(check_value, strategies.integers(1, 200), [ReplayChoiceSource(0, [150])])
