"""A finding: one bug, and the test case that reproduces it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from ..programs.program import Array
from .difference import Difference
from .reasons import Symptom
from .target_name import get_target_label

# The `format` key of finding.json and summary.json.
FORMAT_VERSION = 2

# The operator, input names and output names of one node.
NodeRecord = tuple[str, list[str], list[str]]
ReferenceSide = Literal["unfused", "fused", "neither"]


class Finding(msgspec.Struct, frozen=True):
    """One bug. The field names are the keys of finding.json."""

    id: str
    symptom: Symptom
    # The smallest set of passes whose disabling eliminates the failure.
    culprit: list[str]
    # The operators of the reduced program, and the features that the failure requires.
    operators: list[str] = []
    conditions: list[str] = []
    detail: str = ""
    difference: Difference | None = None
    # The reason for which the difference is tolerated without --strict, or "".
    excuse: str = ""
    # The side that a reference implementation agrees with, or None if no reference can run the program.
    # With `provider`, the reference is the unoptimized model on the CPU.
    reference: ReferenceSide | None = None
    # Both are None for a user's model.
    seed: str | None = None
    family: str | None = None
    # Whether reduction finished.
    shrunk: bool = True
    # Whether it is an entry of the known-findings file.
    known: bool = False
    # The number of failing programs attributed to this finding.
    hits: int = 1
    # The time from the start of the campaign to the first hit.
    seconds: float = 0.0
    # The reduced program as text, and its node count.
    program: str = ""
    nodes: int = 0
    graph: list[NodeRecord] = []
    optimized_graph: list[NodeRecord] | None = None
    target: str = "onnxruntime"
    target_version: str = ""
    level: str = "all"
    session_config: dict[str, str] = {}
    disable: list[str] = []
    atol: float | None = None
    rtol: float | None = None
    # The interpreter given with --python.
    python: str | None = None
    environment: dict[str, str] = {}
    # The passes to disable, verified on the user's original model.
    workaround: list[str] | None = None
    # The parts of the signature, for the reader. Matching recomputes the signature from the reproducer.
    traits: list[str] = []
    # "high", "medium" or "low".
    severity: str = ""
    # The key of the group of findings that probably share a root cause.
    issue: str = ""
    # The value of --timeout in seconds, or None for the default.
    timeout: float | None = None
    # onnxruntime's name for the execution provider, or "" for the CPU.
    provider: str = ""
    # The value of --precision.
    precision: str | None = None
    # For the reader and the printed command. These can run code, so `replay` takes them only from the user.
    custom_op_libraries: list[str] = []
    provider_library: str | None = None
    provider_options: dict[str, str] = {}
    # Of the exception that a pass raised, with its causes.
    traceback: str = ""
    # With --baseline-python, what that build does with the reproducer, such as "the baseline passes".
    baseline: str = ""
    # The failure never recurred, so a run that passes does not show that it is fixed.
    seen_once: bool = False
    format: int = FORMAT_VERSION

    @property
    def is_from_user_model(self) -> bool:
        return self.seed is None

    @property
    def is_kernel_bug(self) -> bool:
        """Whether both sides are wrong, so that the defect is in a kernel and not in a pass."""
        return self.symptom == Symptom.REFERENCE_MISMATCH

    @property
    def target_label(self) -> str:
        """The target's name without the file path or module of a user pass."""
        return get_target_label(self.target)

    @property
    def culprit_description(self) -> str:
        if self.is_kernel_bug:
            return "a kernel"
        return " + ".join(self.culprit) or ("no pass could be blamed" if self.shrunk else "unknown culprit")

    @property
    def title(self) -> str:
        """One line that distinguishes this finding from the others."""
        operators = f" on {', '.join(self.operators)}" if self.operators else ""
        conditions = f" when {'; '.join(self.conditions)}" if self.conditions else ""
        return f"{self.culprit_description}: {self.symptom}{operators}{conditions}"

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.to_builtins(self)
        return document


class Reproducer(msgspec.Struct, frozen=True):
    """A model and the inputs to run it on."""

    # The serialized model or the path of its file. None omits the model from the files that are written.
    model: bytes | Path | None
    inputs: Mapping[str, Array]
    # Of a nondeterministic failure, which may not recur: the wrong outputs by name, and the optimized model.
    observed_outputs: Mapping[str, Array] = {}
    observed_model: bytes | None = None
    # The models that the target must optimize first, in the same process, for the failure to occur.
    preceding_models: tuple[bytes, ...] = ()
