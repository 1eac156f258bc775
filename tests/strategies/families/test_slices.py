import pytest


@pytest.mark.parametrize("slice_count", [6, 8], ids=["shared", "separate"])
def test_slice_chains_become_space_to_depth(slice_count, find_program):
    def has_slice_count(program):
        return sum(node.op == "Slice" for node in program.nodes) == slice_count

    assert find_program("focus-slices", created="SpaceToDepth", removed="Slice", condition=has_slice_count)
