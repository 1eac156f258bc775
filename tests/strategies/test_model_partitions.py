import numpy as np
import pytest
from support import parse_program, run_unfused

from fusefuzz.programs.build import compile_program, serialize_unvalidated
from fusefuzz.programs.program import Node
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.model_partitions import SMALL_SIZE, cut_partitions
from fusefuzz.strategies.seed_models import create_partition_family, serialize_partition

HEADS = """(int64[1,3] ids) => (float[1,3,12,32] y) <int64[2] head_shape = {12, 32}> {
    embedded = Gather(table, ids)
    projected = MatMul(embedded, weight)
    leading_shape = Shape(ids)
    shape = Concat<axis=0>(leading_shape, head_shape)
    y = Reshape(projected, shape)
}"""


def observe_values(program):
    exposed = program.copy()
    exposed.outputs = list(program.get_producers())
    compiled = compile_program(exposed, strict=False)
    compiled.serialized_model = serialize_unvalidated(exposed)
    return dict(zip(exposed.outputs, run_unfused(compiled).outputs.values()))


@pytest.fixture
def partitions():
    program = parse_program(HEADS, ids=[[5, 500, 999]])
    program.weights |= {"table": np.ones((1000, 384), np.float32), "weight": np.ones((384, 384), np.float32)}
    return cut_partitions(program, observe_values(program))


def test_partitions_end_at_each_node_and_fold_shape_computations(partitions):
    operator_lists = [[node.op for node in partition.nodes] for partition in partitions]
    assert operator_lists == [["Gather"], ["Gather", "MatMul"], ["Gather", "MatMul", "Reshape"]]


def test_partitions_are_shrunk_and_still_run(partitions):
    for partition in partitions:
        assert len(partition.weights["table"]) <= SMALL_SIZE
        assert partition.weights["table"].shape[1] <= 32
        assert not run_unfused(compile_program(partition)).error


def test_repeated_blocks_give_one_partition():
    program = parse_program("(float[2] x) => (float[2] t0) { t0 = Relu(x) }", x=[1, 2])
    program.nodes += [Node("Relu", [f"t{index}"], [f"t{index + 1}"]) for index in range(200)]
    node_counts = [len(partition.nodes) for partition in cut_partitions(program, observe_values(program))]
    assert sorted(node_counts) == list(range(1, 41))


def test_operator_without_a_schema_is_replaced_by_its_output():
    graph = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { t = SimplifiedLayerNormalization(x, w) y = Neg(t) }"
    program = parse_program(graph, x=[1, 2])
    (partition,) = cut_partitions(program, observe_values(program))
    assert ([node.op for node in partition.nodes], list(partition.inputs)) == (["Neg"], ["t"])


def test_family_draws_each_partition(partitions):
    family = create_partition_family("heads", list(map(serialize_partition, partitions)))
    programs = [generate_program(RandomChoiceSource(seed), family, 28, mutate=False).compiled for seed in range(12)]
    assert {len(compiled.program.nodes) for compiled in programs} == {1, 2, 3}
    assert not any(run_unfused(compiled).error for compiled in programs)
