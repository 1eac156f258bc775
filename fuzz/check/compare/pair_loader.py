"""Loads the optimized model of a comparison, and binds each sample to both models."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...oracle.execution import JobRunner
from ...oracle.fixed_samples import FixedSamples, fix_random_samples
from ...oracle.model_pair import ModelPair
from ...programs import edits, model_io
from ...programs.build import CompiledProgram, compile_program
from ...programs.errors import UsageError
from ...programs.input_files import get_required_inputs
from ...programs.program import Node
from ...programs.random_operators import find_random_nodes, has_random_function, has_random_operator
from ...programs.sequence_inputs import select_inputs
from ...targets.jobs import FusedJob
from ...targets.standalone.interface_casts import restore_interface_types
from ...targets.standalone.model_checks import describe_interface_change
from ..model_loader import LoadedModel, bind_inputs, cast_non_native_io, check_model_limits
from ..samples import Sample
from .divergence import compile_with_shared_inputs

# The attributes that determine the distribution of a random operator, with their defaults.
DISTRIBUTION_ATTRIBUTES = {"mean": 0.0, "scale": 1.0, "low": 0.0, "high": 1.0}


class PairLoader:
    def __init__(self, original: LoadedModel, optimized_path: Path, temporary_directory: Path) -> None:
        self._original = original
        if model_io.is_ort_format(optimized_path):
            optimized_path = _convert_ort_format(original.runner, optimized_path, temporary_directory)
        model = model_io.read_model(optimized_path)
        check_model_limits(original.runner.executor, model, optimized_path)
        self.size_bytes = model_io.get_size_on_disk(model, optimized_path)
        precision = original.runner.target.precision
        has_new_casts = precision and restore_interface_types(original.interface, model.graph, precision)
        self._interface_change = describe_interface_change(original.interface, model.graph, True)
        self._input_names = {value_info.name for value_info in model.graph.input}
        # Each sample replaces these values.
        placeholders = {
            name: np.zeros(tensor_type.shape or (), tensor_type.dtype)
            for name, tensor_type in get_required_inputs(model).items()
        }
        compiled = model_io.load_compiled_program(model, optimized_path, placeholders, temporary_directory)
        if has_new_casts and isinstance(compiled.serialized_model, Path):
            # That is the user's file, which lacks the Casts.
            compiled = compile_program(compiled.program, strict=False)
        self._optimized = cast_non_native_io(compiled)

    def bind_sample(self, sample: Sample) -> ModelPair:
        original = self._original.bind_sample(sample)
        if self._interface_change:
            return ModelPair(original, self._optimized, self._interface_change)
        inputs = select_inputs(sample.inputs, self._input_names)
        return ModelPair(original, bind_inputs(self._optimized, inputs))


def _convert_ort_format(runner: JobRunner, path: Path, directory: Path) -> Path:
    """Return an ONNX file in `directory` with the graph that onnxruntime loads from the ORT-format file `path`."""
    # Without inputs the job ends in an error, but only after it has saved the model.
    job = FusedJob(path.read_bytes(), {}, runner.executor.enabled_passes, None, return_optimized_model=True)
    result = runner.run_job(job)
    if not result.optimized_model:
        raise UsageError(f"{path} is in ORT format, and onnxruntime cannot load it: {result.message}")
    (converted_path := directory / f"{path.name}.onnx").write_bytes(result.optimized_model)
    return converted_path


def fix_pair_samples(pair: ModelPair) -> ModelPair:
    """Replace the random operators of both models by inputs. Corresponding operators receive equal samples."""
    if pair.interface_change or not has_random_operator(pair.original.program):
        return pair
    # Another seed makes an operator without a counterpart independent of the original's.
    original, optimized = fix_random_samples(pair.original), fix_random_samples(pair.optimized, seed=1)
    optimized_program = optimized.compiled.program
    original_nodes, optimized_nodes = (
        _list_random_nodes(pair.original, original),
        _list_random_nodes(pair.optimized, optimized),
    )
    for optimized_node, original_node in _match_random_nodes(list(optimized_nodes), list(original_nodes)):
        for name, original_name in zip(optimized_nodes[optimized_node], original_nodes[original_node]):
            samples = original.compiled.inputs[original_name]
            optimized_program.inputs[name] = np.resize(samples, optimized_program.inputs[name].shape)
    new_inputs = optimized_program.inputs.keys() - pair.optimized.inputs.keys()
    edits.rename_values(optimized_program, {name: f"{name}_optimized" for name in new_inputs})
    return compile_with_shared_inputs(original.compiled.program, optimized_program)


def _list_random_nodes(compiled: CompiledProgram, fixed: FixedSamples) -> dict[Node, list[str]]:
    """Map each random operator to the inputs that replace it."""
    program = edits.inline_functions(compiled.program) if has_random_function(compiled.program) else compiled.program
    return dict(zip(find_random_nodes(program), fixed.input_names))


def _match_random_nodes(nodes: list[Node], unmatched_nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Pair operators of one distribution: first those whose results have one name, and then the others in order."""
    result_names = {node.outputs[0] for node in unmatched_nodes}
    for node in sorted(nodes, key=lambda node: node.outputs[0] not in result_names):
        candidates = [other for other in unmatched_nodes if _get_distribution(other) == _get_distribution(node)]
        named_candidates = [other for other in candidates if other.outputs[0] == node.outputs[0]]
        if counterpart := next(iter(named_candidates or candidates), None):
            unmatched_nodes.remove(counterpart)
            yield node, counterpart


def _get_distribution(node: Node) -> tuple[object, ...]:
    parameters = (node.attrs.get(name, default) for name, default in DISTRIBUTION_ATTRIBUTES.items())
    return node.op.removesuffix("Like"), *parameters
