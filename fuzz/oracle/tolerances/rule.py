"""The type of a tolerance rule, and of its argument."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...programs.program import Array
from ...records.reasons import RejectionReason, ToleranceReason
from ...targets.jobs import ExecutionResult
from ..comparison import OutputComparison
from ..context import EvaluationContext

Reason = ToleranceReason | RejectionReason
# By output label, the mask of the elements that a rule explains. True explains the whole output, and its shape.
Explanation = Mapping[str, Array | bool]


@dataclass(frozen=True)
class Discrepancy:
    """A result that differs from the unfused outputs in `context`, and the part of it that is still unexplained."""

    context: EvaluationContext
    actual: ExecutionResult
    # The passes that were disabled when `actual` was computed.
    disabled_passes: Sequence[str] = ()
    # The outputs that have mismatched elements.
    comparisons: Sequence[OutputComparison] = ()
    # The labels of the outputs that have the expected element type, but another shape.
    reshaped_labels: Sequence[str] = ()
    # `actual` is the result of a reference. The target did not compute it, so no experiment runs the target.
    is_reference: bool = False

    @property
    def labels(self) -> list[str]:
        return [*self.reshaped_labels, *(comparison.label for comparison in self.comparisons)]

    def has_expected_rank(self, label: str) -> bool:
        return self.context.unfused_outputs[label].ndim == self.actual.outputs[label].ndim

    @property
    def expected_shapes(self) -> dict[str, tuple[int, ...]]:
        return {label: self.context.unfused_outputs[label].shape for label in self.labels}


class ToleranceRule(NamedTuple):
    reason: Reason
    # It may also raise the tolerances of `Discrepancy.comparisons`, which a finding then reports.
    explain: Callable[[Discrepancy], Explanation]
    # Whether the rule applies under --atol and --rtol too, because the unfused value is not defined.
    applies_with_fixed_tolerance: bool = False


class ErrorRule(NamedTuple):
    """A rule for a fused side that fails to load or run."""

    reason: Reason
    applies_to: Callable[[Discrepancy], bool]
