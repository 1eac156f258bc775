"""The Hypothesis backend of campaigns, which takes each primitive value from a choice source.

Hypothesis's default backend mixes in constants that it collects from local source files, caches them in the working
directory, and changes its distributions between releases. A campaign seed would then not determine the programs.
"""

import contextlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings, strategies
from hypothesis.errors import UnsatisfiedAssumption

# Hypothesis documents these two names, at this path, as its interface for alternative backends.
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider
from hypothesis.strategies import DrawFn, SearchStrategy

from ..programs.errors import RejectionError
from .choice_protocol import MAX_OPTION_COUNT, ChoiceSource

BACKEND_NAME = "fusefuzz"
# The distances of an unbounded number from its origin, in bits. Small ones are the useful sizes and attributes.
MAGNITUDE_BITS = (3, 3, 8, 8, 16, 32)
# A float is one of this many equal steps between its bounds, which is the precision of float32.
FLOAT_STEP_COUNT = 1 << 24
# One float in this many is a bound, a zero, an infinity or NaN.
SPECIAL_FLOAT_ONE_IN = 8
# A string or a byte string is at most this much longer than its minimum size.
MAX_EXTRA_LENGTH = 8


class StopTestRun(BaseException):
    """Ends a run of Hypothesis. It derives from BaseException, so that it does not count as a test failure."""


class _SourceQueue:
    def __init__(self, sources: Iterable[ChoiceSource]) -> None:
        self.pending = iter(sources)
        # None while Hypothesis runs a test case without the backend: its simplest one, or a shrinking candidate.
        self.current: ChoiceSource | None = None


_source_queue: ContextVar[_SourceQueue] = ContextVar("source_queue")


class ChoiceSourceProvider(PrimitiveProvider):
    """Runs each test case on the next choice source, and ends the run when none is left."""

    def __init__(self, conjecturedata: Any, /) -> None:
        super().__init__(conjecturedata)
        self._queue = _source_queue.get()

    @contextlib.contextmanager
    def per_test_case_context_manager(self) -> Iterator[None]:
        self._queue.current = next(self._queue.pending, None)
        if not self._queue.current:
            raise StopTestRun
        try:
            yield
        finally:
            self._queue.current = None

    def draw_boolean(self, p: float = 0.5) -> bool:
        if not 0 < p < 1:
            return p >= 1
        false_count = min(max(round((1 - p) * MAX_OPTION_COUNT), 1), MAX_OPTION_COUNT - 1)
        return self._draw_below(MAX_OPTION_COUNT) >= false_count

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **hints: Any) -> int:
        low, high = self._draw_bounds(min_value, max_value)
        return low + self._draw_below(high - low + 1)

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        def is_allowed(value: float) -> bool:
            is_in_range = _get_signed_key(min_value) <= _get_signed_key(value) <= _get_signed_key(max_value)
            return is_in_range and not 0 < abs(value) < smallest_nonzero_magnitude

        if self._draw_below(SPECIAL_FLOAT_ONE_IN) < SPECIAL_FLOAT_ONE_IN - 1:
            # Hypothesis passes the largest finite float as the bound of a strategy that only excludes infinities.
            bounds = (bound if abs(bound) < sys.float_info.max else None for bound in (min_value, max_value))
            low, high = self._draw_bounds(*bounds)
            fraction = self._draw_below(FLOAT_STEP_COUNT) / FLOAT_STEP_COUNT
            if is_allowed(value := low * (1 - fraction) + high * fraction):
                return value
        special_values = [*filter(is_allowed, (0.0, -0.0, min_value, max_value)), *([math.nan] if allow_nan else [])]
        return special_values[self._draw_below(len(special_values))]

    def draw_string(self, intervals: Any, *, min_size: int = 0, max_size: int = sys.maxsize) -> str:
        if not len(intervals):
            return ""
        length = self._draw_length(min_size, max_size)
        return "".join(chr(intervals[self._draw_below(len(intervals))]) for _ in range(length))

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        return bytes(self._draw_below(MAX_OPTION_COUNT) for _ in range(self._draw_length(min_size, max_size)))

    def _draw_below(self, count: int) -> int:
        if count > MAX_OPTION_COUNT:
            leading_digits = self._draw_below((count - 1) // MAX_OPTION_COUNT + 1)
            return (leading_digits * MAX_OPTION_COUNT + self._draw_below(MAX_OPTION_COUNT)) % count
        assert self._queue.current
        return self._queue.current.draw_index(count) if count > 1 else 0

    def _draw_length(self, min_size: int, max_size: int) -> int:
        return min_size + self._draw_below(min(max_size - min_size, MAX_EXTRA_LENGTH) + 1)

    def _draw_bounds[Number: (int, float)](self, low: Number | None, high: Number | None) -> tuple[Number, Number]:
        """Return `low` and `high`, with a drawn bound in place of each None."""
        if low is not None and high is not None:
            return low, high
        magnitude = 1 << MAGNITUDE_BITS[self._draw_below(len(MAGNITUDE_BITS))]
        if low is not None:
            return low, max(low, 0) + magnitude
        return (-magnitude, magnitude) if high is None else (min(high, 0) - magnitude, high)


AVAILABLE_PROVIDERS[BACKEND_NAME] = ChoiceSourceProvider

# The parent is explicit, because Hypothesis loads another profile under CI=true, and a user may load any.
_SETTINGS = settings(
    settings.get_profile("default"),
    backend=BACKEND_NAME,
    database=None,
    deadline=None,
    derandomize=False,
    max_examples=sys.maxsize,
    phases=[Phase.generate, Phase.shrink],
    print_blob=False,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


def run_test[T](test: Callable[[T], None], strategy: SearchStrategy[T], sources: Iterable[ChoiceSource]) -> None:
    """Call `test` on the simplest value of `strategy`, and on the value that each of `sources` gives.

    If `test` raises an exception, Hypothesis shrinks that value and raises it again. StopTestRun ends the run.
    """
    token = _source_queue.set(_SourceQueue(sources))
    try:
        with contextlib.suppress(StopTestRun):
            seed(0)(_SETTINGS(given(strategy)(test)))()
    finally:
        _source_queue.reset(token)


def draw_with_sources[T](
    draw_value: Callable[[DrawFn, int], T], sources: Sequence[ChoiceSource]
) -> dict[int, T | Exception]:
    """Call `draw_value` with Hypothesis's `draw` and an index, in one test case for each of `sources`.

    Returns each result or exception by index. The index is missing if Hypothesis abandoned the test case, because a
    filter failed or the choices exceeded its limit.
    """
    indices = {id(source): index for index, source in enumerate(sources)}
    results: dict[int, T | Exception] = {}

    @strategies.composite
    def store_result(draw: DrawFn) -> None:
        source = _source_queue.get().current
        if not source:
            # If the simplest test case made no choice, Hypothesis would conclude that there is no other.
            draw(strategies.booleans())
            return
        index = indices[id(source)]
        try:
            results[index] = draw_value(draw, index)
        except UnsatisfiedAssumption:
            raise
        except Exception as error:
            results[index] = error

    run_test(lambda value: None, store_result(), sources)
    return results


def draw_strategy_value[T](strategy: SearchStrategy[T], source: ChoiceSource) -> T:
    """Return the value that `strategy` draws from the next choices of `source`, or raise RejectionError."""
    results = draw_with_sources(lambda draw, index: draw(strategy), [source])
    result = results.get(0, RejectionError("strategy-gave-no-value"))
    if isinstance(result, Exception):
        raise result
    return result


def _get_signed_key(value: float) -> tuple[float, float]:
    """Order -0.0 before 0.0, as the bounds of a Hypothesis strategy do."""
    return value, math.copysign(1, value)
