"""The Layer type and its decorator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..builder import Builder, Value
from ..family import MIN_OPSET

LayerFunction = Callable[[Builder, Value], Value]
ALL_RANKS = range(1, 7)


@dataclass(frozen=True)
class Layer:
    """Called like its function: `layer(builder, x)` adds the nodes and returns the result."""

    key: str
    function: LayerFunction
    ranks: Sequence[int]
    since: int

    def __call__(self, builder: Builder, x: Value) -> Value:
        return self.function(builder, x)


def register_layer(
    *, key: str, ranks: tuple[int, ...] | range = ALL_RANKS, since: int = MIN_OPSET
) -> Callable[[LayerFunction], Layer]:
    """Create a layer for inputs of `ranks`, from opset `since`. List `key` in layers/registry.py."""
    return lambda function: Layer(key, function, ranks, since)
