import pytest


def returns_value_twice(program):
    return any(len(set(graph.outputs)) < len(graph.outputs) for graph in program.get_graphs())


def returns_initializer(program):
    return any(graph.weights.keys() & graph.outputs for graph in program.get_graphs())


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("branch-outputs", returns_value_twice),
        ("branch-outputs", returns_initializer),
        ("counted-loop", returns_value_twice),
    ],
)
def test_subgraph_outputs_are_valid(name, condition, find_program):
    assert find_program(name, condition=condition)


@pytest.mark.parametrize("op", ["LSTM", "Unique", "LayerNormalization"])
def test_duplicates_name_different_outputs(op, find_program):
    def omits_an_output_that_the_duplicate_names(program):
        first, second = (node for node in program.nodes if node.op == op)
        return any(bool(name) != bool(other) for name, other in zip(first.outputs, second.outputs, strict=False))

    def has_two_nodes(program):
        return sum(node.op == op for node in program.nodes) == 2

    assert find_program(
        "optional-outputs",
        condition=lambda program: has_two_nodes(program) and omits_an_output_that_the_duplicate_names(program),
    )
