"""Detects a failure that is caused by a shape annotation of the model itself, which an optimizer may rely on."""

from pathlib import Path

import onnx

from ..oracle.value_ranges import observe_values
from ..oracle.verdict import is_acceptable
from ..programs.build import CompiledProgram, compile_program
from ..programs.convert import get_declared_type
from ..programs.program import Dims
from .reduction_state import ReductionState

STALE_ANNOTATION_IDENTITY = "the model's shape annotation is stale"


def describe_stale_annotation(state: ReductionState) -> str:
    """Name an annotation that contradicts its value, if the model passes without those that do. Else return ""."""
    compiled = state.compiled
    source = compiled.serialized_model
    if isinstance(source, Path):
        model = onnx.load(source, "protobuf", load_external_data=False)
    else:
        model = onnx.ModelProto.FromString(source)
    computed_names = {name for node in compiled.program.nodes for name in node.outputs}
    annotations = [
        (info, tensor_type.dims)
        for info in (*model.graph.value_info, *model.graph.output)
        if info.name in computed_names and (tensor_type := get_declared_type(info)) and tensor_type.dims is not None
    ]
    names = list(dict.fromkeys(info.name for info, _ in annotations))
    shapes = observe_values(state.evaluator.runner, compiled.program, compiled.types, names).shapes
    stale = [
        (info, dims) for info, dims in annotations if info.name in shapes and _contradicts(dims, shapes[info.name])
    ]
    if not stale:
        return ""
    for info, _ in stale:
        info.type.tensor_type.ClearField("shape")
    if isinstance(source, Path):
        # The weights are next to the user's file, so the model is written again, with inferred annotations.
        corrected = compile_program(compiled.program, strict=False)
    else:
        corrected = CompiledProgram(compiled.program, model.SerializeToString(), compiled.types)
    if not is_acceptable(state.predicate.create_program_evaluator(corrected).evaluate()):
        return ""
    info, dims = stale[0]
    return (
        f"{STALE_ANNOTATION_IDENTITY}: it declares {info.name!r} as {list(dims)}, but the shape is {shapes[info.name]}"
    )


def _contradicts(declared: Dims, actual: list[int]) -> bool:
    if len(declared) != len(actual):
        return True
    return any(isinstance(size, int) and size != actual_size for size, actual_size in zip(declared, actual))
