"""Loads a user's model, and reads or generates the samples to check it on."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import onnx

from ..oracle.execution import JobRunner
from ..oracle.value_ranges import observe_values
from ..programs import dtypes, edits, model_io
from ..programs.build import CompiledProgram, compile_program, infer_types
from ..programs.convert import get_opset, get_sequence_types
from ..programs.errors import UsageError
from ..programs.input_files import get_required_inputs, read_inputs
from ..programs.input_generation import InputGenerator
from ..programs.program import Array, TensorType
from ..programs.sequence_inputs import bind_sequences, get_input_name
from ..targets.executor import Executor
from ..targets.jobs import ExecutionLimits, ExecutionResult, UnfusedJob
from .config import CheckConfig
from .sample_plan import choose_max_long_size
from .samples import Sample, SampleSearch

TIMEOUT_SECONDS_PER_NODE = 0.05
# A model of up to this many nodes is cheap to run, so it gets more samples, and each pass is traced.
MAX_SMALL_MODEL_NODES = 100
MAX_CHECKER_MESSAGE_LENGTH = 300
# Exported models nest a few levels. Beyond this, explaining a difference takes exponentially longer with each level.
MAX_SUBGRAPH_DEPTH = 12
# A check uses three to eight sessions for each sample. This holds them all for a model of a few hundred megabytes.
SESSION_CACHE_BYTES = 3 << 30


class LoadedModel:
    """A user's model with its samples. It may refer to files in `temporary_directory`."""

    def __init__(self, executor: Executor, config: CheckConfig, temporary_directory: Path) -> None:
        self.start_time, deadline = time.monotonic(), time.time() + (config.max_seconds or math.inf)
        # An earlier check in this process may have left sessions of files that have changed since.
        executor.restart()
        self._config, path = config, config.model_path
        model = model_io.read_model(path)
        self.size_bytes, node_count = model_io.get_size_on_disk(model, path), len(model.graph.node)
        self.is_small = node_count <= MAX_SMALL_MODEL_NODES and self.size_bytes <= model_io.MAX_IN_MEMORY_BYTES
        self._file_inputs = [read_inputs(input_path, model) for input_path in config.input_paths]
        self._search = None
        if self._file_inputs:
            initial_inputs = self._file_inputs[0]
        else:
            generator = InputGenerator(model, config.input_ranges)
            max_long_size = choose_max_long_size(model, self.size_bytes, is_small_model=self.is_small)
            self._search = SampleSearch(generator, self._run_unfused, self.is_small, max_long_size, config.seed or 0)
            initial_inputs = self._search.create_initial_inputs()
        check_model_limits(executor, model, path)
        compiled = model_io.load_compiled_program(model, path, initial_inputs, temporary_directory)
        self.interface, self.overridable_names = _copy_interface(model), compiled.program.get_overridden_initializers()
        # Release the weights, which the program now stores on disk.
        del model
        self.checker_error = _find_checker_error(compiled)
        input_bytes = max(
            sum(value.nbytes for value in inputs.values()) for inputs in (initial_inputs, *self._file_inputs)
        )
        limits = ExecutionLimits.for_user_model(self.size_bytes + input_bytes, node_count * TIMEOUT_SECONDS_PER_NODE)
        self.runner = JobRunner(executor, replace(limits, deadline=deadline))
        # For the jobs that each sample repeats. The limit applies before a session is added, so it leaves room for one.
        self.caching_runner = self.runner.set_session_cache(max(SESSION_CACHE_BYTES - self.size_bytes, 1))
        self._compiled, self._has_observed_types = cast_non_native_io(compiled), False

    @property
    def rejected_descriptions(self) -> list[str]:
        """The generated samples so far on which the model did not run."""
        return list(self._search.rejected_descriptions) if self._search else []

    def generate_samples(self) -> Iterator[Sample]:
        if self._search:
            yield from self._search.generate_samples(self._config.sample_count)
        for path, inputs in zip(self._config.input_paths, self._file_inputs):
            yield Sample(str(path), inputs, self._run_unfused(inputs, None))

    def bind_sample(self, sample: Sample) -> CompiledProgram:
        """Return the program with the inputs of `sample`, and with a type for every value that can be observed."""
        compiled = bind_inputs(self._compiled, sample.inputs)
        if sample.unfused_result.error or self._has_observed_types:
            return compiled
        self._has_observed_types = True
        if type_hints := _observe_missing_types(self.runner, compiled):
            self._compiled.program.type_hints |= type_hints
            self._compiled.types = infer_types(self._compiled.program)[1]
            return bind_inputs(self._compiled, sample.inputs)
        return compiled

    def _run_unfused(self, inputs: dict[str, Array], timeout_seconds: float | None) -> ExecutionResult:
        compiled, limits = bind_inputs(self._compiled, inputs), self.caching_runner.limits
        limits = replace(limits, timeout_seconds=min(limits.timeout_seconds, timeout_seconds or math.inf))
        job = UnfusedJob(compiled.serialized_model, self.runner.target.select_inputs(compiled.program))
        return replace(self.runner, limits=limits).run_job(job)


def check_model_limits(executor: Executor, model: onnx.ModelProto, path: Path) -> None:
    if _compute_subgraph_depth(model.graph) > MAX_SUBGRAPH_DEPTH:
        raise UsageError(f"{path} nests subgraphs deeper than the limit of {MAX_SUBGRAPH_DEPTH} levels.")
    if executor.target.spec.is_independent_runtime and get_sequence_types(model.graph):
        raise UsageError(f"{path} has a sequence input, which {executor.target.name} cannot be given.")
    target_info = executor.target_info
    if get_opset(model) > target_info.max_opset:
        raise UsageError(
            f"{path} has opset {get_opset(model)}, but onnxruntime {target_info.runtime_version} "
            f"supports up to opset {target_info.max_opset}."
        )


def _compute_subgraph_depth(graph: onnx.GraphProto) -> int:
    subgraphs = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return max((1 + _compute_subgraph_depth(subgraph) for subgraph in subgraphs), default=0)


def bind_inputs(compiled: CompiledProgram, inputs: Mapping[str, Array]) -> CompiledProgram:
    """An initializer that is not in `inputs` is not fed, because that would hide a change to its default value."""
    program, types = compiled.program.copy(), compiled.types
    program.inputs = {
        name: value.astype(types[name].dtype, copy=False)
        for name, value in inputs.items()
        if get_input_name(name, program.sequence_types) == name
    }
    bind_sequences(program, inputs)
    # Sequence items, and inputs with no declared shape, are typed by their values.
    if program.sequence_types or any(types[name].shape not in (None, value.shape) for name, value in inputs.items()):
        types = infer_types(program)[1]
    return CompiledProgram(program, compiled.serialized_model, types)


def _copy_interface(model: onnx.ModelProto) -> onnx.GraphProto:
    """Return the inputs and outputs of the model, and the names of the inputs that have a default value."""
    optional_names = {info.name for info in model.graph.input} - get_required_inputs(model).keys()
    initializers = [onnx.TensorProto(name=name) for name in optional_names]
    return onnx.GraphProto(input=model.graph.input, output=model.graph.output, initializer=initializers)


def _find_checker_error(compiled: CompiledProgram) -> str:
    try:
        if isinstance(compiled.serialized_model, bytes):
            onnx.checker.check_model(compiled.serialized_model, full_check=True)
        else:
            # Strict inference on the program leaves the weights of a large model on disk.
            infer_types(compiled.program, strict=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return " ".join(str(error).split())[:MAX_CHECKER_MESSAGE_LENGTH]
    return ""


def _observe_missing_types(runner: JobRunner, compiled: CompiledProgram) -> dict[str, TensorType]:
    """Return the result types that ONNX cannot infer, such as a vendor operator's. The envelope requires them."""
    program = compiled.program
    untyped_nodes = {
        name: node for node in program.nodes for name in node.outputs if name and name not in compiled.types
    }
    observed = observe_values(runner, program, compiled.types, list(untyped_nodes))
    if observed.error:
        # One result that cannot be an output fails the whole run.
        vendor_names = [name for name, node in untyped_nodes.items() if node.domain]
        observed = observe_values(runner, program, compiled.types, vendor_names)
    return {
        name: TensorType(value_range.dtype, (None,) * len(observed.shapes[name]))
        for name, value_range in observed.outputs.items()
    }


def cast_non_native_io(compiled: CompiledProgram) -> CompiledProgram:
    """Insert Casts for inputs and outputs whose type NumPy lacks, because those cannot be passed to onnxruntime."""
    program, types = compiled.program, compiled.types
    if all(dtypes.is_native(types[name].dtype) for name in (*program.inputs, *program.outputs) if name in types):
        return compiled
    if program.sequence_types:
        raise UsageError("A model with a sequence input must have only input and output types that NumPy has.")
    edits.insert_io_casts(program, types)
    return compile_program(program, strict=False)
