"""Compile a program: infer its types, apply the validity filter and serialize its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import onnx
from onnx import checker, helper, shape_inference

from . import dtypes, edits
from .convert import TYPE_CACHE_SIZE, get_declared_type, set_value_type, to_model
from .errors import RejectionError
from .program import Array, Graph, Program, TensorType
from .validity import ValidityReason, validate_program
from .weight_store import create_model_source

Types = dict[str, TensorType]


@dataclass(eq=False)
class CompiledProgram:
    """A program, the model that a runtime loads for it, and the type of each value."""

    program: Program
    # The model's bytes, or its path if the model is large or has external data.
    serialized_model: bytes | Path
    types: Types
    # Whether the program passed the validity filter. A user's model is not filtered.
    is_validated: bool = False

    @property
    def inputs(self) -> dict[str, Array]:
        return self.program.inputs

    def matches_declared_shapes(self, outputs: Mapping[str, Array]) -> bool:
        """Return whether `outputs`, keyed by output index ("0", "1", ...), have the shapes that the model declares."""
        for index, name in enumerate(self.program.outputs):
            value = outputs.get(str(index))
            dims = self.types[name].dims if name in self.types else None
            if value is None or dims is None or dims == value.shape:
                continue
            if len(dims) != value.ndim:
                return False
            if any(isinstance(declared, int) and declared != actual for declared, actual in zip(dims, value.shape)):
                return False
        return True

    @cached_property
    def model(self) -> onnx.ModelProto:
        if isinstance(self.serialized_model, Path):
            return onnx.load(self.serialized_model)
        return onnx.ModelProto.FromString(self.serialized_model)


def compile_program(program: Program, *, strict: bool = True) -> CompiledProgram:
    """Return the compiled program, or raise RejectionError if the validity filter rejects it.

    `strict=False` skips the filter, for users' models that run although they fail the ONNX checker.
    """
    try:
        model, types = infer_types(program, strict=strict)
    except shape_inference.InferenceError as error:
        # A violated validity rule gives a more specific reason than the inference error.
        validate_program(program, infer_types(program, strict=False)[1])
        raise RejectionError(ValidityReason.TYPES_OR_SHAPES_DISAGREE, str(error)) from None
    _declare_hinted_output_ranks(program, model, types)
    if not program.has_value_info:
        del model.graph.value_info[:]
    serialized_model = create_model_source(program, model.SerializeToString())
    if strict:
        _apply_validity_filter(program, types, serialized_model)
    return CompiledProgram(program, serialized_model, types, strict)


def _declare_hinted_output_ranks(program: Program, model: onnx.ModelProto, types: Types) -> None:
    """The ONNX checker requires a type and a rank for each output. Declare them where inference found none."""
    for output in model.graph.output:
        inferred = types.get(output.name)
        if (inferred is None or inferred.dims is None) and (hint := program.type_hints.get(output.name)):
            types[output.name] = TensorType((inferred or hint).dtype, hint.dims)
            set_value_type(output, types[output.name])
        elif inferred and not output.type.WhichOneof("value"):
            # ONNX infers no type for an output that is an input or an initializer.
            set_value_type(output, inferred)


def _apply_validity_filter(program: Program, types: Types, serialized_model: bytes | Path) -> None:
    validate_program(program, types)
    io_names = (*program.inputs, *program.outputs)
    if not all(dtypes.is_native(types[name].dtype) for name in io_names if name in types):
        raise RejectionError(ValidityReason.INPUT_OR_OUTPUT_TYPE_NOT_IN_NUMPY)
    try:
        checker.check_model(serialized_model)
    except checker.ValidationError as error:
        raise RejectionError(ValidityReason.FAILS_THE_ONNX_CHECKER, str(error)) from None
    if program.functions:
        # The validity rules reach the nodes of a function only after it is inlined.
        inlined_program = edits.inline_functions(program)
        validate_program(inlined_program, infer_types(inlined_program)[1])


def cast_non_native_io(program: Program) -> None:
    """Convert inputs and outputs of types such as bfloat16 to float32: runtimes exchange only NumPy's own dtypes."""
    edits.insert_io_casts(program, infer_types(program)[1])


def infer_types(program: Program, *, strict: bool = False) -> tuple[onnx.ModelProto, Types]:
    """Return the model after ONNX shape inference, and the type of each value by name.

    With `strict`, an inference failure raises InferenceError. Otherwise the affected types are left out.
    """
    model = to_model(program)
    if program.type_hints:
        _declare_custom_operator_types(program, model)
    graphs = program.get_graphs()
    try:
        if any(map(_has_outputs_without_inferred_type, graphs[1:])):
            model = shape_inference.infer_shapes(model)
            _declare_subgraph_output_types(model.graph)
        model = shape_inference.infer_shapes(model, check_type=strict, strict_mode=strict)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError) as error:
        if strict:
            raise shape_inference.InferenceError(str(error)) from None
    types = {name: TensorType(value.dtype, value.shape) for graph in graphs for name, value in graph.weights.items()}
    for name, value in program.inputs.items():
        types[name] = TensorType(value.dtype, program.symbolic_dims.get(name, value.shape))
    _collect_types(model.graph, types, has_subgraphs=len(graphs) > 1)
    if not strict and (untyped_names := program.type_hints.keys() - types.keys()):
        # Inference stops at a node that ONNX rejects and onnxruntime runs.
        results = (name for node in program.nodes for name in node.outputs)
        types |= {name: program.type_hints[name] for name in results if name in untyped_names}
    return model, types


def _declare_custom_operator_types(program: Program, model: onnx.ModelProto) -> None:
    """Declare the hinted result types of custom-domain nodes, so that inference continues past those nodes."""
    outputs = {output.name: output for output in model.graph.output}
    for name in (name for node in program.nodes if node.domain for name in node.outputs):
        if name in program.type_hints:
            set_value_type(outputs.get(name) or model.graph.value_info.add(name=name), program.type_hints[name])


def _has_outputs_without_inferred_type(subgraph: Graph) -> bool:
    """ONNX infers no type for a subgraph output that is an initializer or that repeats another output."""
    return len(set(subgraph.outputs) - subgraph.weights.keys()) < len(subgraph.outputs)


def _declare_subgraph_output_types(graph: onnx.GraphProto) -> None:
    """Give each untyped output of the subgraphs of `graph` the type of the initializer or output with its name."""
    for subgraph in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        _declare_subgraph_output_types(subgraph)
        known_types = {output.name: output.type for output in subgraph.output if output.type.WhichOneof("value")}
        for tensor in subgraph.initializer:
            known_types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        for output in subgraph.output:
            if output.name in known_types and not output.type.WhichOneof("value"):
                output.type.CopyFrom(known_types[output.name])


def _collect_types(graph: onnx.GraphProto, types: Types, has_subgraphs: bool) -> None:
    """Add the types that `graph` declares to `types`. Scanning attributes is slow, so it needs `has_subgraphs`."""
    for value_infos in (graph.value_info, graph.output):
        for value_info in value_infos:
            if tensor_type := _parse_type(value_info.type.SerializeToString()):
                types[value_info.name] = tensor_type
    if not has_subgraphs:
        return
    for subgraph in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        for value_info in subgraph.input:
            if tensor_type := get_declared_type(value_info):
                types[value_info.name] = tensor_type
        _collect_types(subgraph, types, has_subgraphs)


@lru_cache(maxsize=TYPE_CACHE_SIZE)
def _parse_type(serialized_type: bytes) -> TensorType | None:
    return get_declared_type(onnx.ValueInfoProto(type=onnx.TypeProto.FromString(serialized_type)))


def serialize_unvalidated(program: Program) -> bytes | Path:
    """Serialize `program` without inference or validation, for an instrumented copy of a valid program."""
    return create_model_source(program, to_model(program).SerializeToString())
