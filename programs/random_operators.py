"""Finds the nodes whose result differs from run to run."""

from .operators import RANDOM
from .program import Node, Program

_ENCODED_OPERATORS = tuple(op.encode() for op in (*RANDOM, "Dropout"))


def has_random_operator(program: Program) -> bool:
    """Return whether `program` may draw samples. A function is only searched for the names of the operators."""
    return bool(find_random_nodes(program)) or has_random_function(program)


def has_random_function(program: Program) -> bool:
    return any(op in function for function in program.functions for op in _ENCODED_OPERATORS)


def find_random_nodes(program: Program) -> list[Node]:
    """Return the random operators and the Dropouts that may be in training mode, in subgraphs too."""
    return [
        node
        for node in program.list_all_nodes()
        if node.op in RANDOM or (node.op == "Dropout" and _is_training(program, node))
    ]


def _is_training(program: Program, dropout: Node) -> bool:
    if not (training_mode := dropout.get_input(2)):
        return False
    value = (program.get_constants() | program.inputs).get(training_mode)
    return value is None or bool(value.any())
