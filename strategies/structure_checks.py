"""Checks for mutated programs that are too malformed for serialization or for the validity filter to read."""

from ..programs.errors import NotApplicableError
from ..programs.program import Program


def require_flat_attributes(program: Program) -> None:
    """Raise NotApplicableError if an attribute is a nested list, which ONNX cannot serialize.

    This results when one mutation gives an input such as `axes` a matrix, and another converts it to an attribute.
    """
    for node in program.list_all_nodes():
        for key, value in node.attrs.items():
            if type(value) is list and value and type(value[0]) is list:
                raise NotApplicableError(f"attribute {key} of {node.op} is a nested list")


def require_loop_bodies(program: Program) -> None:
    """Raise NotApplicableError if a mutation has removed the `body` attribute of a Loop."""
    for node in program.list_all_nodes():
        if node.op == "Loop" and "body" not in node.attrs:
            raise NotApplicableError("a Loop has no body attribute")
