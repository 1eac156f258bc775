"""What the code of a user pass reveals about the programs that it matches."""

from typing import Any

import msgspec


class PatternValue(msgspec.Struct, frozen=True):
    """An output of a node, a constant, one of several alternatives, or else a variable."""

    node_index: int | None = None
    output_index: int = 0
    constant: bool | int | float | list[bool | int | float] | None = None
    alternatives: list[PatternValue] = []
    # Variables with the same name are the same value, unless the name is "".
    variable: str = ""
    is_optional: bool = False


class PatternNode(msgspec.Struct, frozen=True):
    operator: str
    inputs: list[PatternValue | None]
    domain: str = ""
    # The attributes that must have these values, and those that must be present.
    attributes: dict[str, Any] = {}
    attribute_variables: list[str] = []
    output_count: int = 1
    allows_other_inputs: bool = True
    allows_other_attributes: bool = True


class Pattern(msgspec.Struct, frozen=True):
    nodes: list[PatternNode]
    outputs: list[PatternValue]


class PassHints(msgspec.Struct, frozen=True):
    # The operator names and numbers in the code.
    operators: list[str] = []
    numbers: list[int | float] = []
    # Of onnxscript rules.
    patterns: list[Pattern] = []
