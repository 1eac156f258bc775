"""How one output differs between the two sides. The field names are keys of finding.json."""

import math

import msgspec


class Element(msgspec.Struct, frozen=True):
    """One element that differs. The values are strings, because JSON cannot represent NaN."""

    # The index into the flattened tensor.
    index: int
    unfused: str
    fused: str
    # The absolute error that rounding can explain.
    allowed: float


class Difference(msgspec.Struct, frozen=True):
    # The output's index, such as "0", or "0.2" for an item of a sequence.
    label: str
    # The output's name.
    output: str
    shape: list[int]
    # The number of elements that differ, and their maximum absolute error.
    count: int
    largest: str
    # A sample of those elements.
    elements: list[Element]

    def __str__(self) -> str:
        first = self.elements[0]
        return (
            f"output {self.output}: {self.count} of {math.prod(self.shape)} elements differ, by up to {self.largest}; "
            f"element {first.index} is {first.fused} instead of {first.unfused}"
        )
