"""The answer for one sample. The field names are keys of the document that --json prints."""

import json
import textwrap
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import msgspec

from ..records.summary import Summary

# A decoder has dozens of cache outputs. --json lists them all.
MAX_PRINTED_OUTPUTS = 8


class Outcome(StrEnum):
    EQUIVALENT = "equivalent"
    TOLERATED = "tolerated"
    BUG = "bug"
    KNOWN_BUG = "known-bug"
    # The two sides differ, and the difference could be neither explained nor shown to be a bug.
    UNEXPLAINED = "unexplained"


OUTCOME_TEXTS = {
    Outcome.EQUIVALENT: "equivalent",
    Outcome.TOLERATED: "differs, but tolerated",
    Outcome.BUG: "a bug",
    Outcome.KNOWN_BUG: "a known bug",
    Outcome.UNEXPLAINED: "differs, and is unexplained",
}


class OutputError(msgspec.Struct, frozen=True):
    """How one output differs. A field is None if it is not finite, or does not apply."""

    output: str
    largest_difference: float | None
    cosine_similarity: float | None
    # The share of rows whose largest element along the last axis has the same index.
    top1_agreement: float | None

    def __str__(self) -> str:
        largest = "not finite" if self.largest_difference is None else f"{self.largest_difference:.3g}"
        parts = [f"largest difference {largest}"]
        if self.cosine_similarity is not None:
            parts.append(f"cosine similarity {self.cosine_similarity:.6f}")
        if self.top1_agreement is not None:
            parts.append(f"top-1 agreement {self.top1_agreement:.1%}")
        return f"output {self.output}: {', '.join(parts)}"


class LayerError(msgspec.Struct, frozen=True):
    tensor: str
    operator: str
    # By how much the relative error of the tensor exceeds that of the tensors from which it is computed.
    added_error: float

    def __str__(self) -> str:
        return f"{self.operator} adds a relative error of {self.added_error:.2g} at {self.tensor}"


class Divergence(msgspec.Struct, frozen=True):
    """The first tensor that differs on equal inputs, and the nodes that compute it on each side."""

    tensor: str
    optimized_tensor: str
    original_nodes: list[str]
    optimized_nodes: list[str]

    def __str__(self) -> str:
        lines = [f"  original:  {node}" for node in self.original_nodes]
        lines += [f"  optimized: {node}" for node in self.optimized_nodes]
        return "\n".join([f"first divergence at {self.tensor}", *lines])


class Answer(msgspec.Struct, frozen=True):
    sample: str
    # The sizes and the kind of values of a generated sample.
    description: str
    shapes: dict[str, list[int]]
    outcome: Outcome = Outcome.EQUIVALENT
    detail: str = ""
    # The largest absolute difference between two finite elements, or None if the outputs cannot be compared.
    largest_difference: float | None = None
    tolerance_reason: str = ""
    # The ids of the findings.
    findings: list[str] = []
    # Only `compare` sets these, if the two sides differ.
    divergence: Divergence | None = None
    output_errors: list[OutputError] = []
    layer_errors: list[LayerError] = []

    def __str__(self) -> str:
        separator = ": " if self.outcome in (Outcome.TOLERATED, Outcome.UNEXPLAINED) else ", "
        text = separator.join(filter(None, [OUTCOME_TEXTS[self.outcome], self.detail]))
        headline = f"{self.sample}: {text}" + (f" ({self.description})" if self.description else "")
        details = filter(None, [self.divergence, *self.output_errors[:MAX_PRINTED_OUTPUTS], *self.layer_errors])
        return "\n".join([headline, *(textwrap.indent(str(detail), "  ") for detail in details)])


def format_json(summary: Summary, answers: Sequence[Answer], output_directory: Path) -> str:
    document = {
        "exit_status": summary.exit_status,
        "output_directory": str(output_directory),
        "samples": msgspec.to_builtins(answers),
        "findings": [finding.to_json() for finding in summary.findings],
        "summary": summary.to_json(),
    }
    return json.dumps(document, indent=1)
