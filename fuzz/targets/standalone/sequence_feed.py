"""A sequence input is stored and sent as one tensor for each item: `name[0]`, `name[1]`, or `name[]` if it is empty."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def group_sequence_items(inputs: dict[str, Any], input_names: Iterable[str]) -> dict[str, Any]:
    """Return `inputs` with a list in place of the items of each sequence among the model's `input_names`."""
    feed = dict(inputs)
    for name in input_names:
        if name not in feed and (f"{name}[0]" in feed or feed.pop(f"{name}[]", None) is not None):
            items: list[Any] = []
            feed[name] = items
            while f"{name}[{len(items)}]" in feed:
                items.append(feed.pop(f"{name}[{len(items)}]"))
    return feed
