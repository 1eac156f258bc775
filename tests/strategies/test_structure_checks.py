import pytest

from fusefuzz.programs.errors import NotApplicableError
from fusefuzz.programs.program import Node, Program, Subgraph
from fusefuzz.strategies.structure_checks import require_flat_attributes, require_loop_bodies


@pytest.mark.parametrize(
    ("check", "op", "valid_attributes", "invalid_attributes"),
    [
        (require_flat_attributes, "Squeeze", {"axes": [0]}, {"axes": [[0]]}),
        (require_loop_bodies, "Loop", {"body": Subgraph()}, {}),
    ],
)
def test_check_finds_a_malformed_node_in_a_subgraph(check, op, valid_attributes, invalid_attributes):
    node = Node(op, ["x"], ["y"], valid_attributes)
    program = Program([Node("If", ["condition"], ["z"], {"then_branch": Subgraph([node])})])
    check(program)
    node.attrs = invalid_attributes
    with pytest.raises(NotApplicableError, match=op):
        check(program)
