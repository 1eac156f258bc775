import contextlib

import pytest

from fusefuzz.programs.errors import NotApplicableError, RejectionError
from fusefuzz.strategies.builder import MutationInput
from fusefuzz.strategies.mutations.mutation import apply_mutation, pick_candidate, register_mutation
from fusefuzz.strategies.registry import MUTATIONS

# ONNX infers the shape [1, 1, -1] for `pooled`, because the kernel is larger than the input.
NEGATIVE_DIMENSION = """(float[1,1,2] x) => (float[1,1,?] y) <float[1] w = {2}, float scale = {0.5}> {
    pooled = MaxPool<kernel_shape=[4]>(x)
    summed = Sum(pooled, pooled, w)
    quantized = QuantizeLinear(summed, scale)
    y = DequantizeLinear(quantized, scale)
}"""
SCALAR_BOUNDS = "(float[4] x) => (float[?] y) <int64 start = {1}> { y = Slice(x, start, start) }"


def test_apply_mutation_sorts_nodes_removes_dead_code_and_keeps_the_source(builder, parse):
    @register_mutation(key="test", weight=1)
    def replace_relu(builder):
        consumer = builder.program.nodes[-1]
        consumer.inputs[0] = builder.Abs(builder["x"]).name

    source = parse("(float[2] x) => (float[2] y) { t = Relu(x) y = Neg(t) }")
    mutated = apply_mutation(builder, replace_relu, MutationInput(source)).program
    assert [node.op for node in mutated.nodes] == ["Abs", "Neg"]
    assert [node.inputs for node in source.nodes] == [["x"], ["t"]]


def test_new_consumer_comes_before_or_after_the_existing_one(create_builder, parse):
    @register_mutation(key="test", weight=1)
    def add_abs(builder):
        builder.output(builder.Abs(builder["t"]))

    source = MutationInput(parse("(float[2] x) => (float[2] y) { t = Relu(x) y = Neg(t) }"))
    programs = [apply_mutation(create_builder(seed), add_abs, source).program for seed in range(10)]
    assert {" ".join(node.op for node in program.nodes) for program in programs} == {"Relu Neg Abs", "Relu Abs Neg"}


def test_pick_candidate_without_candidates_is_not_applicable(builder):
    with pytest.raises(NotApplicableError):
        pick_candidate(builder, [])


@pytest.mark.parametrize("key", ["attribute", "swap-operands", "fed-constant", "per-axis", "second-reader", "widening"])
def test_mutation_without_a_candidate_is_not_applicable(builder, parse, key):
    with pytest.raises(NotApplicableError):
        apply_mutation(builder, MUTATIONS[key], MutationInput(parse("(float[2] x) => (float[2] y) { y = Relu(x) }")))


@pytest.mark.parametrize("graph", [NEGATIVE_DIMENSION, SCALAR_BOUNDS], ids=["negative-dimension", "scalar-bounds"])
def test_no_mutation_raises_an_unexpected_error_on_a_malformed_program(create_builder, parse, graph):
    source = MutationInput(parse(graph))
    applied_count = 0
    for mutation in MUTATIONS.values():
        for seed in range(30):
            with contextlib.suppress(NotApplicableError, RejectionError):
                apply_mutation(create_builder(seed), mutation, source)
                applied_count += 1
    assert applied_count > len(MUTATIONS)
