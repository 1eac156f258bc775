"""Runs the generator under Hypothesis. Hypothesis is imported on first use, because importing it is slow."""

from functools import cache
from typing import TYPE_CHECKING

from ..programs.errors import RejectionError
from .family import Family
from .generation import GeneratedProgram, generate_program

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy


class HypothesisChoiceSource:
    """Draws every choice from Hypothesis. The recorded choices replay the program without it."""

    def __init__(self, draw: DrawFn, name_suffix: str = "") -> None:
        self._draw = draw
        self.name_suffix = name_suffix
        self.recorded_choices = bytearray()

    def draw_index(self, option_count: int) -> int:
        index = self._draw(_get_option_strategy(option_count)) - 1
        self.recorded_choices.append(index)
        return index

    def draw[T](self, strategy: SearchStrategy[T]) -> T:
        from .hypothesis_backend import draw_strategy_value

        return draw_strategy_value(strategy, self)

    def begin_segment(self) -> None:
        pass


class _UnrecordedChoiceSource(HypothesisChoiceSource):
    """For a user's own test, in which Hypothesis draws and shrinks the values of `Builder.draw` itself."""

    def draw[T](self, strategy: SearchStrategy[T]) -> T:
        return self._draw(strategy)


@cache
def _get_option_strategy(option_count: int) -> SearchStrategy[int]:
    from hypothesis.strategies import integers

    # The range starts at 1 because the shrinker treats a small integer from 0 as the branch index of a `one_of`, and
    # spends its calls on redrawing the choices that follow it.
    return integers(1, option_count)


def create_program_strategy(
    family: Family, max_opset: int, *, mutate: bool = True, compose: bool = True, is_replayed: bool = False
) -> SearchStrategy[GeneratedProgram]:
    """Return a strategy for the valid programs of `family`. The other parameters are those of `generate_program`.

    With `is_replayed`, the strategy makes exactly the choices that a campaign records, also in `Builder.draw`.
    """
    from hypothesis import reject, strategies

    source_type = HypothesisChoiceSource if is_replayed else _UnrecordedChoiceSource

    @strategies.composite
    def draw_program(draw: DrawFn) -> GeneratedProgram:
        try:
            return generate_program(source_type(draw), family, max_opset, mutate=mutate, compose=compose)
        except RejectionError:
            reject()

    return draw_program()
