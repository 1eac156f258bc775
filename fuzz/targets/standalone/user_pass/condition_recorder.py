"""Records the conditions that one call of an instrumented pass evaluates, and the operands of its comparisons."""

from __future__ import annotations

import builtins
import contextlib
import itertools
import operator
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ..branch_sampler import walk_code
from .instrumentation import RECORDER_NAME, instrument_functions

# By the name of the `ast` class: the function, and the relation that it tests or negates.
COMPARISONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "Eq": (operator.eq, "=="),
    "NotEq": (operator.ne, "=="),
    "Is": (operator.is_, "=="),
    "IsNot": (operator.is_not, "=="),
    "Lt": (operator.lt, "<"),
    "GtE": (operator.ge, "<"),
    "LtE": (operator.le, "<="),
    "Gt": (operator.gt, "<="),
    "In": (lambda item, container: item in container, "in"),
    "NotIn": (lambda item, container: item not in container, "in"),
}
# A helper such as `get_producer` serves many steps of a matcher, so a site includes this many of its callers.
MAX_CALLER_COUNT = 3
# A site in a loop keeps the operands of this many comparisons, and a reply has those of the sites reached last.
MAX_COMPARISONS_PER_SITE, MAX_COMPARISON_COUNT = 6, 48
# Enough for a shape, a permutation or a set of operators. Sequences nest as in a list of shapes.
MAX_ELEMENT_COUNT, MAX_NESTING_DEPTH = 12, 2
MAX_STRING_LENGTH = 80


class ConditionRecorder:
    def __init__(self, functions: Sequence[Any], operators: Collection[str]) -> None:
        self._replacements = instrument_functions(functions)
        self._code_ids = {id(entry) for _, code in self._replacements for entry in walk_code(code)}
        self._operator_ids = {name: zlib.crc32(name.encode()) for name in operators}
        self.hit_counts: Counter[int] = Counter()
        self._comparisons: dict[int, list[list[Any]]] = {}
        setattr(builtins, RECORDER_NAME, self)

    @contextlib.contextmanager
    def record_call(self) -> Iterator[None]:
        """The pass has its instrumented code only within this context, so no verdict depends on that code."""
        self.hit_counts, self._comparisons = Counter(), {}
        originals = [(function, function.__code__) for function, _ in self._replacements]
        try:
            for function, code in self._replacements:
                function.__code__ = code
            yield
        finally:
            for function, code in originals:
                function.__code__ = code

    def list_comparisons(self) -> list[list[Any]]:
        """Return [relation, left, right] for each comparison. The site that was first reached last comes first."""
        entries = [entry for site_entries in self._comparisons.values() for entry in site_entries]
        return entries[::-1][:MAX_COMPARISON_COUNT]

    def record_site(self, site_id: int) -> None:
        self._count_hit(site_id)

    def record_pair(self, site_id: int, left: Any, right: Any) -> tuple[Any, Any]:
        self._add_comparison(self._count_hit(site_id), "==", left, right)
        return left, right

    def compare(self, site_id: int, name: str, left: Any, right: Any) -> Any:
        # A loop over the operators of a path has one site for each expected operator.
        site = self._count_hit(site_id, self._operator_ids.get(right, 0) if isinstance(right, str) else 0)
        function, relation = COMPARISONS[name]
        if right is not None:
            self._add_comparison(site, relation, left, right)
        return function(left, right)

    def _count_hit(self, *key: int) -> int:
        """Return the id of the site in the context of its callers, which is the same in every process."""
        frame = sys._getframe(2).f_back
        for _ in range(MAX_CALLER_COUNT):
            if frame and id(frame.f_code) in self._code_ids:
                key, frame = (*key, frame.f_code.co_firstlineno, frame.f_lasti), frame.f_back
        site = hash(key)
        self.hit_counts[site] += 1
        return site

    def _add_comparison(self, site: int, relation: str, left: Any, right: Any) -> None:
        entries = self._comparisons.setdefault(site, [])
        if len(entries) < MAX_COMPARISONS_PER_SITE:
            # An operand may be any object, whose methods may raise.
            with contextlib.suppress(Exception):
                entry = [relation, describe_operand(left), describe_operand(right)]
                if entry not in entries:
                    entries.append(entry)


def describe_operand(value: Any, depth: int = 0) -> Any:
    """Return `value` as JSON: a number, a string, a list, the name of a graph value, or None for anything else."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.flat[:MAX_ELEMENT_COUNT].tolist() if value.ndim else value.item()
    if isinstance(value, (str, bytes)):
        return (value if isinstance(value, str) else value.decode())[:MAX_STRING_LENGTH]
    if isinstance(value, (int, float)):
        return value if isinstance(value, float) else int(value)
    if hasattr(value, "producer"):
        return value.name
    if not hasattr(value, "__len__") or depth == MAX_NESTING_DEPTH:
        return None
    if isinstance(value, (set, frozenset)):
        # The order of a set of strings differs between processes.
        return sorted((describe_operand(element, depth + 1) for element in value), key=repr)[:MAX_ELEMENT_COUNT]
    return [describe_operand(element, depth + 1) for element in itertools.islice(value, MAX_ELEMENT_COUNT)]
