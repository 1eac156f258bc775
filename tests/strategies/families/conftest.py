"""Fixtures that check which match forms a family generates, and what its simplest program computes."""

import onnx
import onnxruntime
import pytest
from support import generate_programs

from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.registry import FAMILIES

# The rarest form that a test asks for is fused in about one program of 40.
MAX_PROGRAM_COUNT = 400
FATAL_LOG_SEVERITY = 4


class FirstOptionChoiceSource(RandomChoiceSource):
    def draw_index(self, option_count):
        return 0


def get_edges(program):
    """Return each operator of `program`, and "Producer>Consumer" for each of its edges."""
    producers = program.get_producers()
    nodes = program.list_all_nodes()
    edges = {f"{producers[name].op}>{node.op}" for node in nodes for name in node.inputs if name in producers}
    return edges | {node.op for node in nodes}


def get_optimized_nodes(compiled, path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL_LOG_SEVERITY
    options.optimized_model_filepath = str(path)
    try:
        onnxruntime.InferenceSession(compiled.serialized_model, options, enable_fallback=False)
    except Exception:
        # The families also generate programs that expose bugs. onnxruntime's errors have no common base class.
        return []
    return onnx.load(path).graph.node


@pytest.fixture
def find_program(tmp_path):
    """A function that returns the first program of a family that has a form, or None.

    The program has all `edges` and satisfies `condition`. After optimization it has `created` and lacks `removed`.
    """

    def search(name, edges="", created=None, removed=None, condition=lambda program: True):
        for generated in filter(None, generate_programs(name, MAX_PROGRAM_COUNT, mutate=False)):
            program = generated.compiled.program
            if not (set(edges.split()) <= get_edges(program) and condition(program)):
                continue
            if not (created or removed):
                return generated.compiled
            operators = {node.op_type for node in get_optimized_nodes(generated.compiled, tmp_path / "optimized.onnx")}
            if operators and (not created or created in operators) and removed not in operators:
                return generated.compiled
        return None

    return search


@pytest.fixture
def generate_simplest_program():
    """A function that returns the program in which every choice of a family takes its first option."""
    return lambda name: generate_program(FirstOptionChoiceSource(0), FAMILIES[name], 28, mutate=False).compiled
