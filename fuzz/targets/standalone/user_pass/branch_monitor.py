"""Measures the lines and branches that one call of a Python pass reaches, with sys.monitoring."""

from __future__ import annotations

import dis
import functools
import linecache
import os
import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any

from ..branch_sampler import TOOL_ID

# By instruction, the value of the condition when the jump is taken. For the last two, of `x is None`.
JUMP_CONDITIONS = {
    "POP_JUMP_IF_TRUE": True,
    "POP_JUMP_IF_FALSE": False,
    "POP_JUMP_IF_NONE": True,
    "POP_JUMP_IF_NOT_NONE": False,
}
# The instructions before a jump that the compiler adds: for `with`, and twice for an inlined any() or all().
IMPLICIT_TESTS = (("WITH_EXCEPT_START", "TO_BOOL"), ("LOAD_COMMON_CONSTANT", "IS_OP"), ("FOR_ITER", "TO_BOOL"))
MAX_SOURCE_LENGTH = 160
# Of an event that is no coverage point, such as the branch of a loop.
UNLISTED_INDEX = -1


class BranchMonitor:
    """Before Python 3.14, which added the events for each direction of a branch, there are no points."""

    def __init__(self, code_objects: Sequence[CodeType]) -> None:
        # The index of each coverage point: (file name, line, source text, None or the value of that condition).
        self.points: dict[tuple[str, int, str, bool | None], int] = {}
        self.reached_indices: set[int] = set()
        # By (id of the code, line), and by (id of the code, offset, whether the jump is taken).
        self._indices: dict[tuple[int, ...], int] = {}
        self._code_objects = code_objects if sys.version_info >= (3, 14) else ()
        self._is_enabled = False
        for code in self._code_objects:
            self._add_points(code)
        if self._code_objects:
            self._register_callbacks()

    def begin_call(self, is_enabled: bool) -> None:
        self.reached_indices = set()
        if self._code_objects and is_enabled != self._is_enabled:
            self._is_enabled, events = is_enabled, sys.monitoring.events
            event_set = events.LINE | events.BRANCH_LEFT | events.BRANCH_RIGHT if is_enabled else 0
            for code in self._code_objects:
                sys.monitoring.set_local_events(TOOL_ID, code, event_set)

    def _register_callbacks(self) -> None:
        monitoring = sys.monitoring
        monitoring.use_tool_id(TOOL_ID, "fusefuzz")
        monitoring.register_callback(TOOL_ID, monitoring.events.LINE, self._record_line)
        for event, is_taken in ((monitoring.events.BRANCH_LEFT, False), (monitoring.events.BRANCH_RIGHT, True)):
            monitoring.register_callback(TOOL_ID, event, functools.partial(self._record_branch, is_taken))

    def _record_line(self, code: CodeType, line: int) -> None:
        self.reached_indices.add(self._indices.get((id(code), line), UNLISTED_INDEX))

    def _record_branch(self, is_taken: bool, code: CodeType, offset: int, destination: int) -> None:
        self.reached_indices.add(self._indices.get((id(code), offset, is_taken), UNLISTED_INDEX))

    def _add_points(self, code: CodeType) -> None:
        file_name, instructions = os.path.basename(code.co_filename), list(dis.get_instructions(code))
        names = [instruction.opname for instruction in instructions]
        # The instructions up to the first RESUME set up the frame, and raise no events.
        for index in range(names.index("RESUME") + 1, len(instructions)):
            instruction = instructions[index]
            line = instruction.line_number
            if not line:
                continue
            source = linecache.getline(code.co_filename, line).strip()[:MAX_SOURCE_LENGTH]
            self._add_point((id(code), line), (file_name, line, source, None))
            is_implicit = tuple(names[index - 2 : index]) in IMPLICIT_TESTS or names[index - 1] == "CHECK_EXC_MATCH"
            if instruction.opname in JUMP_CONDITIONS and not is_implicit:
                # In `return a or b` the jump has the position of the whole expression, but tests only `a`.
                tests_operand = names[index - 2 : index] == ["COPY", "TO_BOOL"]
                positions = instructions[index - 3 if tests_operand else index].positions
                condition = _read_source(code.co_filename, positions)
                is_negated = instruction.opname.endswith("NONE") and condition.endswith("is not None")
                value = JUMP_CONDITIONS[instruction.opname] != is_negated
                self._add_point((id(code), instruction.offset, True), (file_name, line, condition, value))
                self._add_point((id(code), instruction.offset, False), (file_name, line, condition, not value))

    def _add_point(self, key: tuple[int, ...], point: tuple[str, int, str, bool | None]) -> None:
        self._indices[key] = self.points.setdefault(point, len(self.points))


def _read_source(path: str, positions: Any) -> str:
    """The columns of `positions` are offsets into the UTF-8 encoding of a line."""
    lines = [line.encode() for line in linecache.getlines(path)[positions.lineno - 1 : positions.end_lineno]]
    if lines:
        lines[-1] = lines[-1][: positions.end_col_offset]
        lines[0] = lines[0][positions.col_offset :]
    return " ".join(b"".join(lines).decode(errors="replace").split())[:MAX_SOURCE_LENGTH]
