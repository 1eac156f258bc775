from fusefuzz.programs.convert import from_model, to_model
from fusefuzz.strategies.mutations import context

DIFFERENCE = "(float[2] a, float[2] b) => (float[2] y) { p = Relu(a) q = Abs(b) y = Sub(p, q) }"


def test_operand_gets_a_producer_and_an_identity_output(describe_mutations, mutate, parse, compute_outputs):
    graph = "(float[2] x) => (float[2] y) { y = Relu(x) }"
    assert describe_mutations(context.expose_operand_through_identity, graph) == {"Relu(Neg(x)); Identity(Neg(x))"}
    (program,) = mutate(context.expose_operand_through_identity, parse(graph), 1)
    assert compute_outputs(program) == [[1, 2], [1, 2]]


def test_operand_becomes_any_output_of_a_split(mutate, parse, compute_outputs):
    output_indices = set()
    for program in mutate(context.route_through_split, parse(DIFFERENCE), 30):
        (split,) = [node for node in program.nodes if node.op == "Split"]
        consumed_names = {name for node in program.nodes if node.op != "Neg" for name in node.inputs}
        output_indices |= {index for index, name in enumerate(split.outputs) if name in consumed_names}
        assert compute_outputs(program)[0] == [0, 0]
    assert output_indices == {0, 1, 2}


def test_node_order_changes_and_survives_conversion(mutate, parse):
    for program in mutate(context.shuffle_node_order, parse(DIFFERENCE), 10):
        restored = from_model(to_model(program.copy()), program.inputs)
        assert [node.op for node in restored.nodes] == ["Abs", "Relu", "Sub"]
