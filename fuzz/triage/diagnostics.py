"""Collects information about a triaged failure that only its reports need."""

from dataclasses import dataclass, replace

import numpy as np
import onnx

from ..oracle.evaluator import Evaluator
from ..oracle.execution import ExecutionRequest, execute_programs
from ..oracle.reference_evaluation import find_agreeing_side, find_correct_side, run_cpu_reference
from ..records.finding import NodeRecord, ReferenceSide
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from .pipeline import TriageResult

# Reports draw at most this many nodes of a graph.
MAX_REPORTED_NODES = 60


@dataclass(frozen=True)
class Diagnostics:
    optimized_graph: list[NodeRecord] | None = None
    correct_side: ReferenceSide | None = None


def collect_diagnostics(evaluator: Evaluator, result: TriageResult) -> Diagnostics:
    """Run both sides again, to obtain the optimized graph and to compare the outputs with a reference."""
    compiled, symptom = result.compiled, result.failure.symptom
    if symptom.terminates_process or len(compiled.program.nodes) > MAX_REPORTED_NODES:
        return Diagnostics()
    request = ExecutionRequest(replace(evaluator.create_fused_job(compiled), return_optimized_model=True))
    try:
        (results,) = execute_programs(evaluator.runner, [request], single_round_trip=True)
        cpu_outputs = run_cpu_reference(evaluator.runner, compiled) if evaluator.target.provider else None
    except DeadlineExceededError:
        return Diagnostics()
    optimized_graph = None
    if results.fused.optimized_model:
        nodes = onnx.ModelProto.FromString(results.fused.optimized_model).graph.node[:MAX_REPORTED_NODES]
        optimized_graph = [(node.op_type, list(node.input), list(node.output)) for node in nodes]
    if symptom == Symptom.REFERENCE_MISMATCH:
        return Diagnostics(optimized_graph, "neither")
    if results.unfused.error:
        return Diagnostics(optimized_graph)
    if evaluator.target.provider:
        with np.errstate(all="ignore"):
            side = (
                find_agreeing_side(cpu_outputs, results.unfused.outputs, results.fused.outputs) if cpu_outputs else None
            )
        return Diagnostics(optimized_graph, side)
    # The reference must not receive initializer overrides that neither side received.
    effective = evaluator.create_context(compiled, results.unfused.outputs).effective_program
    with np.errstate(all="ignore"):
        correct_side = find_correct_side(effective, results.unfused.outputs, results.fused.outputs)
    return Diagnostics(optimized_graph, correct_side)
