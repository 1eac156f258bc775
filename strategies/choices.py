"""The choice sources that run without Hypothesis: random choices, and the direct replay of recorded ones."""

import random
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .choice_protocol import MAX_OPTION_COUNT

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# Enough that the programs of a merged model rarely share a suffix. It is prime, so that the suffix is independent of
# other residues of the seed.
NAME_SUFFIX_COUNT = 251
# In a segment of `ReplayChoiceSource`, a choice that is drawn at random. No option has this index.
REDRAWN = MAX_OPTION_COUNT


def format_name_suffix(seed: int) -> str:
    return f"_{seed % NAME_SUFFIX_COUNT:02x}"


class RandomChoiceSource:
    """Draws each choice uniformly, from `seed`."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self.recorded_choices = bytearray()
        self.name_suffix = format_name_suffix(seed)

    def draw_index(self, option_count: int) -> int:
        index = int(self._random.random() * option_count)
        self.recorded_choices.append(index)
        return index

    def draw[T](self, strategy: SearchStrategy[T]) -> T:
        # Imported on use, because importing Hypothesis is slow.
        from .hypothesis_backend import draw_strategy_value

        return draw_strategy_value(strategy, self)

    def begin_segment(self) -> None:
        pass


class ReplayChoiceSource(RandomChoiceSource):
    """Replays `choices`, and draws from `seed` each choice that is missing or is not an option.

    If `later_segments` is given, each call of `begin_segment` skips to the next of them. A segment therefore keeps
    its meaning when an earlier one is edited and consumes another number of choices.
    """

    def __init__(
        self, seed: int, choices: Iterable[int], later_segments: Iterable[Iterable[int]] | None = None
    ) -> None:
        super().__init__(seed)
        self._choices = iter(choices)
        self._later_segments = None if later_segments is None else iter(later_segments)

    def draw_index(self, option_count: int) -> int:
        index = next(self._choices, REDRAWN)
        if index >= option_count:
            return super().draw_index(option_count)
        self.recorded_choices.append(index)
        return index

    def begin_segment(self) -> None:
        if self._later_segments:
            self._choices = iter(next(self._later_segments, ()))
