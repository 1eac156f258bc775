from support import generate_programs

SAMPLE_SIZE = 60


def generate_unmutated_programs(name):
    return [generated.compiled.program for generated in generate_programs(name, SAMPLE_SIZE, mutate=False) if generated]


def test_folded_operator_has_no_graph_input():
    assert not any(program.inputs for program in generate_unmutated_programs("operator-folded"))


def test_only_shapes_are_returned():
    programs = generate_unmutated_programs("operator-shape")
    assert {program.get_producers()[name].op for program in programs for name in program.outputs} == {"Shape", "Size"}


def test_duplicates_have_the_same_operands_and_sometimes_other_attributes():
    attribute_matches = set()
    for program in generate_unmutated_programs("operator-duplicated"):
        pairs = zip(program.nodes, program.nodes[1:])
        attribute_matches |= {
            str(first.attrs) == str(second.attrs)
            for first, second in pairs
            if (first.op, first.inputs) == (second.op, second.inputs)
        }
    assert attribute_matches == {True, False}


def count_enclosed_operators(name, producer_op, consumer_op):
    enclosed_operators = set()
    for program in generate_unmutated_programs(name):
        producers, consumers = program.get_producers(), program.get_consumers()
        for node in program.nodes:
            producer = producers.get(node.get_input(0))
            consumer_ops = [consumer.op for consumer in consumers.get(node.outputs[0], ())]
            if producer and producer.op == producer_op and consumer_op in consumer_ops:
                enclosed_operators.add(node.op)
    return len(enclosed_operators)


def test_many_operators_appear_between_transposes_and_between_quantizers():
    assert count_enclosed_operators("operator-transposed", "Transpose", "Transpose") > SAMPLE_SIZE / 3
    assert count_enclosed_operators("operator-quantized", "DequantizeLinear", "QuantizeLinear") > SAMPLE_SIZE / 3
