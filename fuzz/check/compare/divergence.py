"""Finds the tensors at which two models diverge, and extracts the pair of subgraphs that computes one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ...oracle.comparison import get_rounding_tolerance
from ...oracle.execution import JobRunner
from ...oracle.model_pair import ModelPair
from ...oracle.value_ranges import observe_values
from ...programs import dtypes, edits
from ...programs.build import CompiledProgram, compile_program
from ...programs.program import Array, DType, Node, Program, TensorType
from ...targets.jobs import UnfusedJob
from .correspondence import match_tensors
from .metrics import compute_relative_error

# A tensor differs if its relative error exceeds the rounding tolerance of its type, and this share of the largest
# error of an output. A layer can multiply an error, but rarely by more.
MIN_SHARE_OF_OUTPUT_ERROR = 1e-3
# A rewrite may rescale a tensor and undo that later. The error then drops by more than this factor at the next tensor.
COMPENSATION_FACTOR = 4


@dataclass(frozen=True)
class DifferingTensor:
    original_name: str
    optimized_name: str
    # The operator that computes it in the original model.
    operator: str
    error: float
    # `error`, minus the largest error of the matched tensors from which it is computed.
    added_error: float
    is_compensated: bool


class TensorComparison:
    """The intermediate tensors of both models of a pair. They run unoptimized, so observing changes no value."""

    def __init__(self, runner: JobRunner, pair: ModelPair) -> None:
        self._original, self._optimized = pair.original.program, pair.optimized.program
        self._original_values = _observe_tensors(runner, pair.original)
        self._optimized_values = _observe_tensors(runner, pair.optimized)
        # Maps the name of a tensor in the optimized model to that in the original.
        self._matches = match_tensors(self._original_values, self._optimized_values)
        for optimized_name, original_name in zip(self._optimized.outputs, self._original.outputs):
            if optimized_name in self._optimized_values and original_name in self._original_values:
                self._matches[optimized_name] = original_name
        self._errors = {
            name: compute_relative_error(self._original_values[original_name], self._optimized_values[name])
            for name, original_name in self._matches.items()
        }
        self._output_error = max(self._errors.get(name, 0.0) for name in self._optimized.outputs)

    def list_differing_tensors(self) -> list[DifferingTensor]:
        """Return, in execution order, the matched tensors whose difference reaches an output."""
        inherited_errors, remaining_errors = self._propagate_forward(), self._propagate_backward()
        producers = self._original.get_producers()
        return [
            DifferingTensor(
                self._matches[name],
                name,
                producers[self._matches[name]].op if self._matches[name] in producers else "input",
                error=self._errors[name],
                added_error=self._errors[name] - inherited_errors[name],
                is_compensated=remaining_errors[name] * COMPENSATION_FACTOR < self._errors[name],
            )
            for node in self._optimized.nodes
            for name in node.outputs
            if name in self._matches and name in remaining_errors and self._is_differing(name)
        ]

    def extract_pair(self, tensor: DifferingTensor) -> ModelPair:
        """Return the nodes that compute `tensor` from matched tensors. Both sides receive the original's values."""
        optimized = _extract_subgraph(self._optimized, self._optimized_values, self._matches, tensor.optimized_name)
        original = _extract_subgraph(
            self._original, self._original_values, set(self._matches.values()), tensor.original_name
        )
        original_names = edits.get_value_names(original)
        new_names = {name: f"{name}_optimized" for name in edits.get_value_names(optimized) & original_names}
        for name, value in optimized.inputs.items():
            if original_name := self._matches.get(name):
                optimized.inputs[name] = self._original_values[original_name].astype(value.dtype)
                # An input is not shared if the optimized model computes in another type.
                if original_name in original.inputs and value.dtype == original.inputs[original_name].dtype:
                    new_names[name] = original_name
        dtype = self._original_values[tensor.original_name].dtype
        if self._optimized_values[tensor.optimized_name].dtype != dtype:
            _cast_output(optimized, dtype)
        edits.rename_values(optimized, new_names | {optimized.outputs[0]: tensor.original_name})
        return compile_with_shared_inputs(original, optimized)

    def _is_differing(self, name: str) -> bool:
        value, output_error = self._optimized_values[name], self._output_error
        tolerance = get_rounding_tolerance(value.dtype) if value.dtype.kind == "f" else 0.0
        return self._errors[name] > min(max(tolerance, MIN_SHARE_OF_OUTPUT_ERROR * output_error), output_error / 2)

    def _propagate_forward(self) -> dict[str, float]:
        """Return for each tensor the largest error of the nearest matched tensors from which it is computed."""
        inherited_errors: dict[str, float] = {}
        for node in self._optimized.nodes:
            errors = [self._errors.get(name, inherited_errors.get(name, 0.0)) for name in node.get_referenced_names()]
            inherited_errors |= dict.fromkeys(node.outputs, max(errors, default=0.0))
        return inherited_errors

    def _propagate_backward(self) -> dict[str, float]:
        """Return for each tensor the largest error of the next matched tensors that differ up to an output."""
        remaining_errors = {name: self._errors[name] for name in self._optimized.outputs if name in self._errors}
        for node in reversed(self._optimized.nodes):
            errors = [
                self._errors.get(name, remaining_errors[name])
                for name in node.outputs
                if name in remaining_errors and (name not in self._matches or self._is_differing(name))
            ]
            for name in node.get_referenced_names() if errors else ():
                remaining_errors[name] = max(remaining_errors.get(name, 0.0), *errors)
        return remaining_errors


def compile_with_shared_inputs(original: Program, optimized: Program) -> ModelPair:
    """Declare the inputs of each program in both, so that one inputs.npz runs either."""
    inputs = optimized.inputs | original.inputs
    original.inputs, optimized.inputs = dict(inputs), dict(inputs)
    return ModelPair(compile_program(original, strict=False), compile_program(optimized, strict=False))


def _cast_output(program: Program, dtype: DType) -> None:
    (name,), result_name = program.outputs, next(edits.generate_unique_names(program, "cast"))
    program.nodes.append(Node("Cast", [name], [result_name], {"to": dtypes.to_onnx_type(dtype)}))
    program.outputs, program.type_hints[result_name] = [result_name], TensorType(dtype, program.type_hints[name].dims)


def _observe_tensors(runner: JobRunner, compiled: CompiledProgram) -> dict[str, Array]:
    """Return the inputs, the outputs, and the tensors in between that NumPy can hold."""
    program, types = compiled.program, compiled.types
    observed_names = edits.get_dependent_values(program, program.inputs).union(program.outputs)
    live_program = program.copy()
    edits.remove_dead_code(live_program)
    names = [
        name
        for node in live_program.nodes
        for name in node.outputs
        if name in observed_names and (name not in types or dtypes.is_native(types[name].dtype))
    ]
    return program.inputs | observe_values(runner, program, {}, names, UnfusedJob).outputs


def _extract_subgraph(
    program: Program, values: Mapping[str, Array], boundary_names: Collection[str], output_name: str
) -> Program:
    part = program.copy()
    required_names, input_names, nodes = {output_name}, [], []
    for node in reversed(part.nodes):
        if not required_names.isdisjoint(node.outputs):
            nodes.append(node)
            for name in node.get_referenced_names():
                if name in boundary_names or name in program.inputs:
                    input_names.append(name)
                else:
                    required_names.add(name)
    part.nodes, part.outputs, part.symbolic_dims = nodes[::-1], [output_name], {}
    # Another output of a node that is kept may be a boundary, and is then computed.
    computed_names = {name for node in nodes for name in node.outputs}
    part.inputs = {name: values[name] for name in reversed(input_names) if name not in computed_names}
    part.type_hints[output_name] = TensorType(values[output_name].dtype, (None,) * values[output_name].ndim)
    edits.remove_dead_code(part)
    return part
