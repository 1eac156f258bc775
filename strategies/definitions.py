"""Collects the families, layers or mutations that modules define, in the order that a registry lists them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType


def collect_definitions[T](
    definition_type: type[T], modules: Iterable[ModuleType], get_key: Callable[[T], str], ordered_keys: Sequence[str]
) -> dict[str, T]:
    """Return the instances of `definition_type` in `modules` by key, in the order of `ordered_keys`.

    Raises ValueError unless each key is defined once and listed once.
    """
    # A set, because a definition also appears in each module that imports it.
    definitions = {value for module in modules for value in vars(module).values() if isinstance(value, definition_type)}
    defined_counts = Counter(map(get_key, definitions))
    listed_counts = Counter(ordered_keys)
    for key in sorted(defined_counts | listed_counts):
        if defined_counts[key] != 1 or listed_counts[key] != 1:
            raise ValueError(
                f"{definition_type.__name__} key {key!r} has {defined_counts[key]} definitions and "
                f"{listed_counts[key]} registry entries; expected one of each."
            )
    definitions_by_key = {get_key(definition): definition for definition in definitions}
    return {key: definitions_by_key[key] for key in ordered_keys}
