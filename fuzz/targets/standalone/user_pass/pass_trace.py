"""The names of the parts of a user pass, and which of them are disabled and have fired in the current call."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any


class PassTrace:
    def __init__(self, has_changed: Callable[[Any, Any], bool]) -> None:
        """`has_changed` decides from the ModelProto before and after a pass whether the pass has fired."""
        self.has_changed = has_changed
        self.names: list[str] = []
        # By the id of a rule's replacement pattern, which its commuted copies share.
        self.rule_names: dict[int, str] = {}
        self.disabled_names: Sequence[str] = ()
        self.fired_names: list[str] = []

    def register_name(self, name: str) -> str:
        """Return `name`, or for its later occurrences `name_2`, `name_3` and so on."""
        candidates = (f"{name}_{number}" if number > 1 else name for number in itertools.count(1))
        self.names.append(next(candidate for candidate in candidates if candidate not in self.names))
        return self.names[-1]

    def record_fired(self, name: str) -> None:
        if name not in self.fired_names:
            self.fired_names.append(name)

    def call_pass(self, name: str, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Return the result of `function`. A pass that raises an exception counts as fired."""
        try:
            return function(*arguments, **keywords)
        except BaseException:
            self.record_fired(name)
            raise
