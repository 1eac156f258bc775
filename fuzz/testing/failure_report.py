"""Saves the finding of a failed assertion, and composes the assertion's message."""

import secrets
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import onnx
from msgspec.structs import replace

from ..check.findings import TriagedFinding
from ..oracle.evaluator import Evaluator
from ..records.events import Event, FindingReported, Finished, Started
from ..records.finding import Finding
from ..records.summary import Counts
from ..reports.output_directory import OutputDirectory
from ..reports.summaries import create_summary
from ..targets.jobs import FusedJob

MAX_PRINTED_NODES = 60
# A node may hold a whole tensor.
MAX_NODE_LENGTH = 200


def create_events(evaluator: Evaluator, findings: Sequence[TriagedFinding]) -> list[Event]:
    """Return the events of a check that has found `findings` in one program."""
    summary = create_summary(evaluator.target, evaluator.runner.executor.target_info, secrets.token_hex(8))
    events: list[Event] = [Started(summary)]
    for finding, reproducer in findings:
        summary = replace(summary, findings=[*summary.findings, finding])
        events.append(FindingReported(summary, finding, reproducer))
    return [*events, Finished(replace(summary.add_counts(Counts(programs=1)), complete=True))]


def save_events(events: Iterable[Event]) -> Path:
    """Write `events` to a new directory under fusefuzz-out, and return the directory of its findings."""
    with closing(OutputDirectory(None)) as output_directory:
        for event in events:
            output_directory.handle_event(event)
    return output_directory.path / "findings"


def format_failure(evaluator: Evaluator, finding: Finding, directory: Path) -> str:
    """Describe `finding`, whose test case is in `directory`."""
    lines = [f"{finding.symptom} from {evaluator.target.label}: {finding.detail}"]
    lines.append(f"culprit: {finding.culprit_description}")
    if finding.conditions:
        lines.append(f"fails only when: {'; '.join(finding.conditions)}")
    blocks = {"traceback": finding.traceback, "program": finding.program}
    if not finding.symptom.terminates_process:
        nodes = list_optimized_nodes(evaluator, directory / "model.onnx") or ()
        blocks["rewritten graph"] = "\n".join(map(_format_node, nodes[:MAX_PRINTED_NODES]))
    lines += [f"{title}:\n{textwrap.indent(text.rstrip(), '  ')}" for title, text in blocks.items() if text]
    return "\n".join([*lines, f"finding: {directory}"])


def list_optimized_nodes(evaluator: Evaluator, model: bytes | Path) -> Sequence[onnx.NodeProto] | None:
    """Return None if the target fails to optimize `model`, or does not expose the result."""
    # The server may have been started in another working directory.
    model = model.resolve() if isinstance(model, Path) else model
    # The graph is returned even though the run fails for lack of inputs.
    result = evaluator.runner.run_job(FusedJob(model, {}, return_optimized_model=True))
    return None if result.optimized_model is None else onnx.ModelProto.FromString(result.optimized_model).graph.node[:]


def _format_node(node: onnx.NodeProto) -> str:
    return textwrap.shorten(onnx.printer.to_text(node), MAX_NODE_LENGTH, placeholder=" ...")
