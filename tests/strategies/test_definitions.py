from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from fusefuzz.strategies.definitions import collect_definitions


@dataclass(frozen=True, eq=False)
class Definition:
    key: str


def collect(modules, keys):
    return collect_definitions(Definition, modules, lambda definition: definition.key, keys)


def test_order_follows_the_keys_and_imported_definitions_count_once():
    first, second = Definition("a"), Definition("b")
    modules = [SimpleNamespace(first=first, second=second, other=1), SimpleNamespace(imported=first)]
    assert list(collect(modules, ("b", "a")).items()) == [("b", second), ("a", first)]


@pytest.mark.parametrize(
    ("defined_keys", "listed_keys", "message"),
    [
        (["a"], [], "1 definitions and 0 registry entries"),
        ([], ["a"], "0 definitions and 1 registry entries"),
        (["a", "a"], ["a"], "2 definitions and 1 registry entries"),
        (["a"], ["a", "a"], "1 definitions and 2 registry entries"),
    ],
)
def test_key_must_be_defined_once_and_listed_once(defined_keys, listed_keys, message):
    modules = [SimpleNamespace(definition=Definition(key)) for key in defined_keys]
    with pytest.raises(ValueError, match=f"Definition key 'a' has {message}"):
        collect(modules, listed_keys)
