"""Families that copy a user's model, or partitions of it, so that the mutations apply to it."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from ..programs import dtypes, edits
from ..programs.build import compile_program, infer_types
from ..programs.convert import from_model, get_declared_type
from ..programs.input_generation import generate_inputs
from ..programs.program import Array, Program
from .builder import Builder, Value
from .family import Family

# For an input whose observed elements are all positive, as those of a scale or a variance are.
POSITIVE_RANGE = (0.1, 2.0)
# A larger partition is drawn again once.
MAX_SMALL_NODE_COUNT = 12


def read_seed_program(model: onnx.ModelProto) -> Program:
    """Return `model` with generated inputs, sorted nodes and declared intermediate types."""
    program = from_model(model, generate_inputs(model, {}, np.random.default_rng(0)))
    program.has_value_info = True
    for graph in program.get_graphs():
        edits.sort_nodes(graph)
    edits.insert_io_casts(program, infer_types(program)[1])
    return program


def create_model_family(name: str, model: onnx.ModelProto) -> Family:
    """Return the family of copies of a small valid `model`, each with new inputs."""
    template = read_seed_program(model)
    # Mutations apply to initializers, and exporters write many constants as Constant nodes.
    constant_results = {node.outputs[0] for node in template.nodes if node.op == "Constant"}
    node_constants = {key: value for key, value in template.get_constants().items() if key in constant_results}

    def build_from_template(builder: Builder) -> list[Value]:
        program = template.copy()
        for input_name, value in generate_inputs(model, {}, builder.rng).items():
            edits.set_tensor_value(program, input_name, value.astype(program.inputs[input_name].dtype))
        # Many mutations require static shapes.
        if not builder.one_in(3):
            program.symbolic_dims = {}
        if node_constants and not builder.one_in(4):
            program.weights |= node_constants
            program.nodes = [node for node in program.nodes if node.outputs[0] not in node_constants]
        builder.adopt_program(program)
        return [builder[output] for output in program.outputs]

    return Family(name, build_from_template, since=template.opset, composes=False)


def serialize_partition(partition: Program) -> bytes:
    """Return the model of `partition`, with the value of each input stored as its default."""
    model = compile_program(partition).model
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in partition.inputs.items())
    return model.SerializeToString()


def create_partition_family(name: str, serialized_partitions: Sequence[bytes]) -> Family:
    """Return the family of copies of any of the partitions, each with new inputs."""
    templates = [_parse_partition(content) for content in serialized_partitions]

    def build_from_partition(builder: Builder) -> list[Value]:
        # A large partition takes several times as long to run and to reduce, and mostly repeats the small ones.
        template = builder.pick(templates)
        program = (template if len(template.nodes) <= MAX_SMALL_NODE_COUNT else builder.pick(templates)).copy()
        program.inputs = {key: _draw_similar_values(builder, value) for key, value in program.inputs.items()}
        # New names contain the builder's suffix, which lets several programs share one session.
        old_names = sorted(edits.get_value_names(program) - {""})
        edits.rename_values(program, {old_name: builder.generate_name("v") for old_name in old_names})
        builder.adopt_program(program)
        return [builder[output] for output in program.outputs]

    return Family(name, build_from_partition, since=templates[0].opset, composes=False)


def _parse_partition(content: bytes) -> Program:
    model = onnx.ModelProto.FromString(content)
    partition = from_model(model, {})
    partition.weights = {name: value for name, value in partition.weights.items() if name not in partition.inputs}
    partition.has_value_info = True
    for value_info in model.graph.value_info:
        if tensor_type := get_declared_type(value_info):
            partition.type_hints[value_info.name] = tensor_type.with_unknown_dims()
    # Programs that share a session must not share node names.
    for node in partition.list_all_nodes():
        node.name = ""
    return partition


def _draw_similar_values(builder: Builder, observed: Array) -> Array:
    """Draw new floats and quantized values. Other elements may be indices or masks, so they stay."""
    if dtypes.is_float(observed.dtype):
        return builder.draw_values(observed.shape, observed.dtype, POSITIVE_RANGE if (observed > 0).all() else None)
    if observed.dtype in (np.int8, np.uint8):
        return builder.draw_values(observed.shape, observed.dtype)
    return observed
