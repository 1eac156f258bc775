import pytest

from fusefuzz.strategies.mutations import operands

BINARY = "(float[2] a, float[2] b) => (float[2] y)"


@pytest.mark.parametrize(
    ("mutation", "graph", "expected"),
    [
        (
            operands.add_variadic_operand,
            "(float[2] x) => (float[2] y) { y = Sum(x) }",
            {"Sum(x, input)", "Sum(input, x)", "Sum(x, constant)", "Sum(constant, x)"},
        ),
        (operands.swap_operands, BINARY + "{ y = Sub(a, b) }", {"Sub(b, a)"}),
        (
            operands.swap_operands,
            "(bool[2] c, float[2] a, float[2] b) => (float[2] y) { y = Where(c, a, b) }",
            {"Where(c, b, a)"},
        ),
        (
            operands.replace_repeated_operand,
            BINARY + "{ t = Mul(a, b) y = Add(t, a) }",
            {"Add(Mul(input, b), a)", "Add(Mul(a, b), input)"},
        ),
        (
            operands.connect_earlier_tensor,
            BINARY + "{ t = Relu(a) y = Add(t, b) }",
            {
                "Add(a, b)",
                "Add(Neg(a), b)",
                "Add(Relu(a), a)",
                "Add(Relu(a), Neg(a))",
                "Add(Relu(a), Relu(a))",
                "Add(Relu(a), Neg(Relu(a)))",
            },
        ),
        (operands.repeat_operand, BINARY + "{ y = Sub(a, b) }", {"Sub(a, a)", "Sub(b, b)"}),
        (operands.move_producer_to_other_input, BINARY + "{ t = Relu(a) y = Sub(t, b) }", {"Sub(input, Relu(input))"}),
    ],
    ids=lambda value: getattr(value, "key", ""),
)
def test_mutation_reconnects_operands(describe_mutations, mutation, graph, expected):
    assert describe_mutations(mutation, graph) == expected
