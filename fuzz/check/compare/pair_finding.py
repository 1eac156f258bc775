"""Creates the finding for a pair of models that differ, and the files that reproduce it."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from ...oracle.execution import JobRunner
from ...oracle.model_pair import ModelPair
from ...oracle.verdict import Failed
from ...programs.program import MAX_PRINTED_ELEMENTS, Node, Program
from ...records.finding import Reproducer
from ...reports.atomic_files import write_directory_atomically
from ...reports.reproducer import create_finding_files, create_test_case_files
from ...targets.registry import OPTIMIZED_FILE_TARGET
from ...triage.diagnostics import MAX_REPORTED_NODES, Diagnostics
from ...triage.finding_factory import create_finding
from ...triage.pipeline import TriageResult
from ..answers import Divergence
from ..findings import TriagedFinding
from .divergence import DifferingTensor

ID_HASH_LENGTH = 8
# The nodes nearest to the differing tensor are printed. The finding has them all.
MAX_PRINTED_NODES = 6


def create_pair_finding(
    runner: JobRunner,
    pair: ModelPair,
    failure: Failed,
    optimized_name: str,
    parent_directory: Path,
    *,
    is_reduced: bool,
) -> TriagedFinding:
    """Write the files of the finding to a directory in `parent_directory`, unless it has been found before."""
    optimized_nodes = pair.optimized.program.nodes[:MAX_REPORTED_NODES]
    diagnostics = Diagnostics([(node.op, node.get_referenced_names(), node.outputs) for node in optimized_nodes])
    result = TriageResult(pair.original, failure, [OPTIMIZED_FILE_TARGET])
    finding = create_finding(runner.target, runner.executor.target_info, result, diagnostics, workaround=[])
    digest = hashlib.sha256(repr((pair.original.program.outputs, finding.operators)).encode()).hexdigest()
    finding_id = f"{OPTIMIZED_FILE_TARGET}-{failure.symptom}-{digest[:ID_HASH_LENGTH]}"
    finding = replace(
        finding, id=finding_id, target=OPTIMIZED_FILE_TARGET, target_version=optimized_name, shrunk=is_reduced
    )
    directory = parent_directory / finding_id
    if not directory.exists():
        files = create_finding_files(finding, Reproducer(pair.original.serialized_model, pair.original.inputs))
        optimized_files = create_test_case_files(Reproducer(pair.optimized.serialized_model, {}))
        files |= {f"optimized{suffix}": optimized_files[f"model{suffix}"] for suffix in (".onnx", ".onnxtxt")}
        # External data that is too large to inline keeps its name, unless the original's has the same one.
        files = optimized_files | files
        write_directory_atomically(directory, files, parent_directory)
    return finding, directory


def describe_divergence(tensor: DifferingTensor, pair: ModelPair) -> Divergence:
    original_nodes, optimized_nodes = (_format_nodes(side.program) for side in (pair.original, pair.optimized))
    return Divergence(tensor.original_name, tensor.optimized_name, original_nodes, optimized_nodes)


def _format_nodes(program: Program) -> list[str]:
    lines = [_format_node(node) for node in program.nodes if node.op != "Constant" or node is program.nodes[-1]]
    omitted_count = len(lines) - MAX_PRINTED_NODES
    return [f"({omitted_count} earlier nodes)", *lines[omitted_count:]] if omitted_count > 0 else lines


def _format_node(node: Node) -> str:
    attributes = [
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in node.attrs.items()
        if isinstance(value, int | float | str) or (isinstance(value, list) and len(value) <= MAX_PRINTED_ELEMENTS)
    ]
    return f"{', '.join(node.outputs)} = {node.op}({', '.join(node.inputs + attributes)})"
