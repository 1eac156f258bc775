"""Observes the intermediate values of a program on the unfused side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..programs import dtypes, edits
from ..programs.build import CompiledProgram, Types, serialize_unvalidated
from ..programs.errors import RejectionError
from ..programs.program import Array, Node, Program, Subgraph
from ..records.reasons import RejectionReason
from ..targets.jobs import ExecutionResult, UnfusedJob, ValueRangeJob
from .execution import JobRunner

# By value name, the minimum and maximum element.
Ranges = dict[str, tuple[float, float]]


def observe_values(
    runner: JobRunner,
    program: Program,
    types: Types,
    names: Sequence[str],
    job_type: type[ValueRangeJob | UnfusedJob] = ValueRangeJob,
) -> ExecutionResult:
    """Run a job with `names` as the model's outputs. The result's `outputs` and `shapes` are keyed by name.

    A value whose entry in `types` has no NumPy equivalent is cast to float.
    """
    if not names:
        return ExecutionResult()
    instrumented = program.copy()
    instrumented.outputs = list(names)
    edits.remove_dead_code(instrumented)
    edits.insert_io_casts(instrumented, types)
    result = runner.run_job(job_type(serialize_unvalidated(instrumented), runner.target.select_inputs(instrumented)))
    return replace(result, outputs=_key_by_name(names, result.outputs), shapes=_key_by_name(names, result.shapes))


def _key_by_name[T](names: Sequence[str], by_label: Mapping[str, T]) -> dict[str, T]:
    return {name: by_label[str(index)] for index, name in enumerate(names) if str(index) in by_label}


def compute_tensor_values(runner: JobRunner, compiled: CompiledProgram, names: Sequence[str]) -> dict[str, Array]:
    """Return the values of `names` in their own types. Raise RejectionError if one cannot be fetched as a tensor."""
    values = observe_values(runner, compiled.program, {}, names, UnfusedJob).outputs
    if len(values) < len(names):
        raise RejectionError(RejectionReason.NOT_A_TENSOR)
    return values


@dataclass
class ValueRanges:
    """The range of each numeric value, measured on first use.

    In subgraphs it covers the branches that are taken and the first iteration of each loop.
    """

    runner: JobRunner
    compiled: CompiledProgram

    @property
    def flattened_program(self) -> Program:
        """The program, with a copy of each executed subgraph appended to the top-level graph."""
        return self._measurement[0]

    @property
    def ranges(self) -> Ranges:
        return self._measurement[1]

    @cached_property
    def loop_nodes(self) -> set[Node]:
        """The nodes in the body of a Loop or Scan, whose values may leave the measured ranges."""
        loops = [node for node in self.compiled.program.list_all_nodes() if node.op != "If"]
        return {node for loop in loops for body in loop.get_subgraphs() for node in body.list_all_nodes()}

    def get_float_magnitudes(self) -> dict[str, float]:
        """Return the maximum magnitude of each floating-point value. It is NaN if the value contains a NaN."""
        types = self.compiled.types
        return {
            name: float(np.abs(value_range).max())
            for name, value_range in self.ranges.items()
            if name in types and dtypes.is_float(types[name].dtype)
        }

    @cached_property
    def _measurement(self) -> tuple[Program, Ranges]:
        program, types = self.compiled.program.copy(), dict(self.compiled.types)
        ranges = _measure_ranges(self.runner, program, types)
        original_names: dict[str, str] = {}
        new_nodes = program.nodes[:]
        while subgraphs := [(node, graph) for node in new_nodes if (graph := get_executed_subgraph(node, ranges))]:
            node_count = len(program.nodes)
            for node, subgraph in subgraphs:
                for old_name, new_name in _append_subgraph_copy(program, node, subgraph).items():
                    original_names[new_name] = original_names.get(old_name, old_name)
                    if old_name in types:
                        types[new_name] = types[old_name]
            ranges |= _measure_ranges(self.runner, program, types)
            new_nodes = program.nodes[node_count:]
        return program, {original_names.get(name, name): value_range for name, value_range in ranges.items()}


def get_executed_subgraph(node: Node, ranges: Ranges) -> Subgraph | None:
    """Return the subgraph that `node` is known to execute, given the ranges of its inputs."""
    if node.op == "If" and node.inputs[0] in ranges:
        return node.attrs.get("then_branch" if ranges[node.inputs[0]][0] else "else_branch")
    has_iterations = node.op == "Loop" and all(ranges.get(name, (0,))[0] > 0 for name in node.inputs[:2] if name)
    return node.attrs.get("body") if has_iterations else None


def _measure_ranges(runner: JobRunner, program: Program, types: Types) -> Ranges:
    names = [name for node in program.nodes for name in node.outputs if name in types and types[name].dtype.kind != "O"]
    extremes = dict(observe_values(runner, program, types, names).outputs)
    for name, value in (program.get_constants() | program.inputs).items():
        if value.size and value.dtype.kind in "fiub":
            extremes[name] = np.array([value.min(), value.max()])
    return {name: (float(minimum), float(maximum)) for name, (minimum, maximum) in extremes.items()}


def _append_subgraph_copy(program: Program, node: Node, subgraph: Subgraph) -> dict[str, str]:
    """Append a renamed copy of `subgraph` to the top-level graph, where it can be observed. Return the new names."""
    copy, unique_names = subgraph.copy(), edits.generate_unique_names(program, "inner")
    local_names = [name for graph in copy.get_graphs() for name in (*graph.weights, *graph.get_producers())]
    new_names = {name: next(unique_names) for name in dict.fromkeys(local_names)}
    edits.rename_values(copy, new_names | edits.bind_first_iteration(program, node, subgraph))
    program.nodes += copy.nodes
    program.weights |= copy.weights
    return new_names
