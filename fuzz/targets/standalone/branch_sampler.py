"""Measures the branches that one call of an installed optimizer takes, as feedback for a campaign."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import sys
import zlib
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

# The ids 0, 1, 2 and 5 are reserved for debuggers, coverage.py, profilers and optimizers.
TOOL_ID = 4


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and the code of the functions and classes that are nested in it."""
    yield code
    for nested_code in filter(inspect.iscode, code.co_consts):
        yield from walk_code(nested_code)


class BranchSampler:
    """A branch is identified by a hash, because listing the source of every branch would delay each start."""

    def __init__(self, module_prefixes: tuple[str, ...]) -> None:
        """Before Python 3.14, which added the events for each direction of a branch, nothing is measured."""
        self._module_prefixes = module_prefixes if sys.version_info >= (3, 14) else ()
        self._branch_ids: set[int] = set()

    @contextlib.contextmanager
    def record_call(self) -> Iterator[set[int]]:
        """Yield the set that receives the ids of the branches."""
        self._branch_ids = set()
        if self._module_prefixes and self._code_ids:
            # Each event disables itself, so that a loop runs at full speed.
            sys.monitoring.restart_events()
        try:
            yield self._branch_ids
        finally:
            self._branch_ids = set()

    @functools.cached_property
    def _code_ids(self) -> dict[int, int]:
        """Start monitoring, and return a hash of the location of each monitored code object by its id."""
        monitoring, code_ids = sys.monitoring, {}
        monitoring.use_tool_id(TOOL_ID, "fusefuzz")
        for event, direction in ((monitoring.events.BRANCH_LEFT, 0), (monitoring.events.BRANCH_RIGHT, 1)):
            monitoring.register_callback(TOOL_ID, event, functools.partial(self._record_branch, direction))
        for function in (value for value in gc.get_objects() if type(value) is FunctionType):
            if str(function.__module__).startswith(self._module_prefixes):
                for code in walk_code(function.__code__):
                    code_ids[id(code)] = zlib.crc32(f"{code.co_qualname}:{code.co_firstlineno}".encode())
                    monitoring.set_local_events(
                        TOOL_ID, code, monitoring.events.BRANCH_LEFT | monitoring.events.BRANCH_RIGHT
                    )
        return code_ids

    def _record_branch(self, direction: int, code: CodeType, offset: int, destination: int) -> Any:
        # Offsets are even.
        self._branch_ids.add(self._code_ids[id(code)] + offset + direction)
        return sys.monitoring.DISABLE
