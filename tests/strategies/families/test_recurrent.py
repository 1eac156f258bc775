import pytest


@pytest.mark.parametrize("direction", [None, "reverse", "bidirectional"])
@pytest.mark.parametrize("op", ["LSTM", "GRU", "RNN"])
def test_family_draws_each_layer_in_each_direction(op, direction, find_program):
    def has_layer(program):
        return any(node.op == op and node.attrs.get("direction") == direction for node in program.nodes)

    assert find_program("recurrent", condition=has_layer)
