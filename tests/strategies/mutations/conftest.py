import contextlib
import math

import numpy as np
import pytest
from support import parse_model, parse_program, run_unfused

from fusefuzz import Builder
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.errors import NotApplicableError, RejectionError
from fusefuzz.strategies.builder import MutationInput
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import compile_generated_program
from fusefuzz.strategies.mutations.mutation import apply_mutation


@pytest.fixture
def mutate():
    """A function that applies `mutation` to `program` once per seed, and returns the valid results."""

    def apply_with_each_seed(mutation, program, seed_count=120, max_opset=None):
        results = []
        for seed in range(seed_count):
            builder = Builder(RandomChoiceSource(seed), program.opset)
            builder.max_opset = max_opset or program.opset
            with contextlib.suppress(NotApplicableError, RejectionError):
                mutated = apply_mutation(builder, mutation, MutationInput(program)).program
                results.append(compile_generated_program(mutated).program)
        assert results, f"{mutation.key} gave no valid program"
        return results

    return apply_with_each_seed


@pytest.fixture
def parse():
    """A function that creates a program from ONNX text. Each input holds the values 1, 2, 3 and so on."""

    def parse_with_inputs(graph, opset=17):
        inputs = {}
        for value_info in parse_model(graph, opset).graph.input:
            shape = [dimension.dim_value for dimension in value_info.type.tensor_type.shape.dim]
            inputs[value_info.name] = np.arange(1, math.prod(shape) + 1).reshape(shape)
        return parse_program(graph, opset, **inputs)

    return parse_with_inputs


@pytest.fixture
def compute_outputs():
    """A function that runs a program without optimization, and returns its outputs as nested lists."""
    return lambda program: [value.tolist() for value in run_unfused(compile_program(program)).outputs.values()]


@pytest.fixture
def describe():
    """A function that returns the outputs of a program as nested expressions, such as "Neg(Relu(x)); x".

    A graph input or initializer that a mutation added appears as `input` or `constant`. An output index above 0
    follows its expression in brackets.
    """

    def describe_tensor(program, name):
        node = program.get_producers().get(name)
        if node:
            operands = ", ".join(describe_tensor(program, operand) for operand in node.inputs)
            output_index = node.outputs.index(name)
            return f"{node.op}({operands})" + (f"[{output_index}]" if output_index else "")
        if "_" in name:
            return "input" if name in program.inputs else "constant"
        return name

    return lambda program: "; ".join(describe_tensor(program, name) for name in program.outputs)


@pytest.fixture
def describe_mutations(mutate, parse, describe):
    """A function that returns the distinct descriptions of the programs that `mutation` makes of `graph`."""
    return lambda mutation, graph, opset=17: set(map(describe, mutate(mutation, parse(graph, opset))))
