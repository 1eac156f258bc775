import contextlib

import pytest
from support import run_unfused

from fusefuzz.programs import dtypes, schemas, signatures
from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.generation import compile_generated_program
from fusefuzz.strategies.operators.attribute_values import get_attribute_rules
from fusefuzz.strategies.operators.call import RECIPES
from fusefuzz.strategies.operators.instantiation import add_operator_node

OPSET = 28
# onnxruntime cannot run these.
UNTESTED_OPERATORS = {"ImageDecoder", "SwiGLU"}
ATTEMPT_COUNT = 20


@pytest.fixture
def draw_programs(create_builder):
    """A function that yields the valid programs that return the first output of `op`, or its length."""

    def generate(op, count, opset=OPSET):
        for seed in range(count):
            builder = create_builder(seed, opset)
            with contextlib.suppress(RejectionError):
                result = builder[add_operator_node(builder, op).outputs[0]]
                container = signatures.get_signature(op, opset).outputs[0].container
                builder.output(
                    builder.op(
                        {"seq": "SequenceLength", "optional": "OptionalHasElement"}.get(container, "Size"), result
                    )
                )
                yield compile_generated_program(builder.program)

    return generate


def test_every_operator_gives_a_program_that_runs(draw_programs):
    untested_operators = set(signatures.get_operator_names(OPSET))
    # onnxruntime lacks the newest version of some operators.
    for opset in (21, 24, OPSET):
        for op in untested_operators.intersection(signatures.get_operator_names(opset)):
            if any(not run_unfused(compiled).error for compiled in draw_programs(op, ATTEMPT_COUNT, opset)):
                untested_operators.remove(op)
    assert untested_operators == UNTESTED_OPERATORS


def test_operator_of_a_newer_opset_needs_no_recipe(draw_programs):
    assert "GeGLU" not in RECIPES
    nodes = [compiled.program.nodes[0] for compiled in draw_programs("GeGLU", ATTEMPT_COUNT, opset=29)]
    assert len(nodes) == ATTEMPT_COUNT
    assert {node.attrs.get("approximate") for node in nodes} == {None, "none", "tanh"}


def test_every_recipe_names_an_operator():
    assert RECIPES.keys() <= {op for opset in (9, OPSET) for op in signatures.get_operator_names(opset)}


def test_every_type_of_the_schema_is_drawn(draw_programs):
    drawn_types = {compiled.types[compiled.program.nodes[-2].inputs[0]].dtype for compiled in draw_programs("Abs", 600)}
    assert drawn_types == set(signatures.get_signature("Abs", OPSET).inputs[0].dtypes)
    assert dtypes.BFLOAT16 in drawn_types


def test_every_attribute_and_optional_output_is_drawn(draw_programs):
    nodes = [
        compiled.program.get_producers()[compiled.program.nodes[-1].inputs[0]] for compiled in draw_programs("GRU", 60)
    ]
    assert {key for node in nodes for key in node.attrs} == set(schemas.get_schema("GRU", OPSET).attributes)
    assert {len(node.outputs) for node in nodes} == {1, 2}


def test_only_subgraphs_and_free_text_have_no_attribute_rule():
    kinds = {
        attribute.kind
        for op in signatures.get_operator_names(OPSET)
        for key, attribute in schemas.get_schema(op, OPSET).attributes.items()
        if key not in get_attribute_rules(op, OPSET)
    }
    assert kinds == {"GRAPH", "SPARSE_TENSOR", "STRING", "STRINGS", "TYPE_PROTO"}
