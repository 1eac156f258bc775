"""The experiments on a whole failing model that verify a workaround, and that show that no other bug remains."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..oracle.evaluator import Evaluator
from ..oracle.execution import ExecutionRequest, execute_programs
from ..oracle.properties.registry import get_reproducing_properties
from ..oracle.verdict import Failed, Tolerated, Verdict, is_acceptable
from ..programs.build import CompiledProgram
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult
from ..triage.bisection import MAX_RESIDUAL_ERROR_FRACTION
from ..triage.predicate import FailurePredicate
from ..triage.reducer.nodes import cut_nodes
from ..triage.reduction_state import ReductionState


@dataclass
class ModelFailure:
    """Each experiment loads the whole model, so none is repeated."""

    evaluator: Evaluator
    compiled: CompiledProgram
    failure: Failed
    unfused_result: ExecutionResult | None = None
    # Given if `failure` is only a difference, to which no tolerance rule has been applied. It returns the verdict.
    classify_model: Callable[[], Verdict] | None = None
    # The time that both sides took in the latest experiment.
    evaluation_seconds: float = 0.0
    _is_fixed_by_passes: dict[frozenset[str], bool] = field(default_factory=dict)
    _verdicts_by_removed_names: dict[frozenset[str], Verdict | None] = field(default_factory=dict)

    def confirm_failure(self) -> ModelFailure | None:
        """Return the failure that remains after the tolerance rules, if there is one."""
        if not self.classify_model:
            return self
        verdict = self.classify_model()
        if not isinstance(verdict, Failed):
            return None
        return ModelFailure(self.evaluator, self.compiled, verdict, self.unfused_result)

    def is_fixed_by(self, passes: Sequence[str]) -> bool:
        """Return whether disabling `passes` eliminates the failure, or False at the deadline."""
        key = frozenset(passes)
        try:
            if passes and key not in self._is_fixed_by_passes:
                self._is_fixed_by_passes[key] = self._is_resolved(self._evaluate_without_passes(passes))
        except DeadlineExceededError:
            return False
        return self._is_fixed_by_passes.get(key, False)

    def evaluate_without_nodes(self, result_names: Collection[str]) -> Verdict | None:
        """Return the verdict of the model without the producers of `result_names`, or None if they cannot be cut."""
        key = frozenset(result_names)
        if key not in self._verdicts_by_removed_names:
            state = ReductionState(self.compiled, FailurePredicate(self.evaluator, self.failure))
            nodes = self.compiled.program.nodes
            indices = [index for index, node in enumerate(nodes) if not key.isdisjoint(node.outputs)]
            remainder = state.apply_edit(partial(cut_nodes, state, indices))
            self._verdicts_by_removed_names[key] = self.evaluator.evaluate_program(remainder) if remainder else None
        return self._verdicts_by_removed_names[key]

    def _evaluate_without_passes(self, passes: Sequence[str]) -> Verdict:
        evaluator, properties = self.evaluator, get_reproducing_properties(self.failure.symptom)
        request = ExecutionRequest(evaluator.create_fused_job(self.compiled, passes), self.unfused_result)
        (results,) = execute_programs(evaluator.runner, [request])
        self.evaluation_seconds = results.unfused.seconds + results.fused.seconds
        context = evaluator.create_context(self.compiled, results.unfused.outputs)
        return evaluator.classify_results(context, results, properties, passes)

    def _is_resolved(self, verdict: Verdict) -> bool:
        """A difference that is tolerated with and without the passes verifies no workaround."""
        if not (self.classify_model and isinstance(verdict, Tolerated)):
            return is_acceptable(verdict)
        residual, original = verdict.difference, self.failure.difference
        if residual and original and float(residual.largest) < MAX_RESIDUAL_ERROR_FRACTION * float(original.largest):
            return True
        return self.confirm_failure() is not None
