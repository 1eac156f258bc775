"""The interface through which the generator makes every decision about a program."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# A choice is an option index that fits in one byte, so a sequence of choices is stored as `bytes`.
MAX_OPTION_COUNT = 256
# The first choices of a program form the seed of its tensor values.
VALUE_SEED_CHOICE_COUNT = 3


class ChoiceSequence(NamedTuple):
    """The choices that shaped a program, in segments that can be recombined. Discarded mutations are omitted."""

    pattern: bytes
    # One segment for each applied mutation. Its first choice selects the mutation.
    mutations: tuple[bytes, ...] = ()


class ChoiceSource(Protocol):
    """Supplies choices. Equal choices and equal name suffixes generate equal programs."""

    # Appended to every tensor name, so that several programs can be merged into one model without renaming.
    name_suffix: str
    # Every result of `draw_index` so far.
    recorded_choices: bytearray

    def draw_index(self, option_count: int) -> int:
        """Return an index below `option_count`, which is at most MAX_OPTION_COUNT. Index 0 is the simplest option."""

    def draw[T](self, strategy: SearchStrategy[T]) -> T:
        """Return a value of a Hypothesis strategy."""

    def begin_segment(self) -> None:
        """Called before the choice of the mutation count, and before each attempt to apply a mutation."""
