from hypothesis import strategies

from fusefuzz.strategies.choices import REDRAWN, RandomChoiceSource, ReplayChoiceSource

OPTION_COUNT = 200


def draw_indices(choices, count):
    return [choices.draw_index(OPTION_COUNT) for _ in range(count)]


def test_choices_are_recorded():
    choices = RandomChoiceSource(1)
    assert draw_indices(choices, 20) == list(choices.recorded_choices)


def test_replay_draws_the_choices_that_are_missing_or_out_of_range():
    choices = ReplayChoiceSource(1, [5, REDRAWN, 6, OPTION_COUNT])
    first, second, third = draw_indices(RandomChoiceSource(1), 3)
    assert draw_indices(choices, 5) == [5, first, 6, second, third] == list(choices.recorded_choices)


def test_segment_does_not_depend_on_the_length_of_the_previous_one():
    for previous_length in (1, 5):
        choices = ReplayChoiceSource(1, [1, 2, 3], [[7, 8]])
        draw_indices(choices, previous_length)
        choices.begin_segment()
        assert draw_indices(choices, 2) == [7, 8]


def test_replay_without_segments_continues_across_them():
    choices = ReplayChoiceSource(1, [1, 2])
    choices.begin_segment()
    assert draw_indices(choices, 2) == [1, 2]


def test_strategy_value_depends_only_on_the_seed():
    strategy = strategies.integers(0, 10**9)
    assert RandomChoiceSource(1).draw(strategy) == RandomChoiceSource(1).draw(strategy)
    assert len({RandomChoiceSource(seed).draw(strategy) for seed in range(5)}) > 1
