import pytest
from support import compile_graph, create_evaluator

from fusefuzz.check.partitions import generate_partitions


@pytest.mark.parametrize(("node_count", "expected_starts"), [(80, []), (81, [0, 40]), (160, [0, 40, 80])])
def test_partitions_overlap_and_receive_computed_values(node_count, expected_starts):
    chain = " ".join(f"x{index + 1} = Add(x{index}, one)" for index in range(node_count))
    compiled = compile_graph(f"(float x0) => (float x{node_count}) <float one = {{1}}> {{ {chain} }}", x0=0)
    partitions = [partition.program for partition in generate_partitions(create_evaluator().runner, compiled)]
    assert [partition.inputs for partition in partitions] == [{f"x{start}": start} for start in expected_starts]
    expected_outputs = [[f"x{min(start + 80, node_count)}"] for start in expected_starts]
    assert [partition.outputs for partition in partitions] == expected_outputs


def test_partition_has_only_the_constants_that_it_reads():
    layers = " ".join(f"c{index} = Neg(one) x{index + 1} = Add(x{index}, c{index})" for index in range(120))
    compiled = compile_graph(f"(float x0) => (float x120) <float one = {{1}}> {{ {layers} }}", x0=0)
    last = list(generate_partitions(create_evaluator().runner, compiled))[-1].program
    assert [node.outputs[0] for node in last.nodes if node.op == "Neg"] == [f"c{index}" for index in range(40, 120)]
