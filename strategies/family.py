"""A family: a function that builds one graph pattern with drawn shapes and attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .builder import Builder, Value

PatternFunction = Callable[[Builder], Value | Sequence[Value]]
# onnxruntime guarantees no support for older opsets.
MIN_OPSET = 7


@dataclass(frozen=True)
class Family:
    """The result of `@family`, which documents the fields."""

    name: str
    pattern: PatternFunction
    description: str = ""
    aims: tuple[str, ...] = ()
    since: int = MIN_OPSET
    opsets: tuple[int, ...] = ()
    weight: float = 1.0
    reference: bool = False
    composes: bool = True


def family(
    *aims: str,
    name: str | None = None,
    since: int = MIN_OPSET,
    opsets: Sequence[int] = (),
    weight: float = 1.0,
    reference: bool = False,
    composes: bool = True,
) -> Callable[[PatternFunction], Family]:
    """Create a family from a function that builds a pattern and returns its outputs.

    The first line of the function's docstring is the family's description.

    Args:
        aims: The passes that the pattern is written to fire.
        name: The key in program seeds and reports. The default is the function's name, with hyphens for underscores.
        since: The oldest opset that can express the pattern.
        opsets: Opsets to draw more often. Each entry adds one option to the opset choice.
        weight: The family's relative frequency in a campaign.
        reference: Whether unmutated programs are also compared with the float64 reference.
        composes: Whether the pattern may be chained with another family's.
    """

    def create_family(pattern: PatternFunction) -> Family:
        key = name or pattern.__name__.replace("_", "-")
        description = (pattern.__doc__ or "").strip().partition("\n")[0]
        return Family(key, pattern, description, aims, since, tuple(opsets), weight, reference, composes)

    return create_family
