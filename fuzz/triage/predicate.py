"""Decides whether a program reproduces a given failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..oracle.comparison import are_outputs_identical, describe_shape_mismatch
from ..oracle.evaluator import EvaluationRequest, Evaluator, ProgramEvaluator
from ..oracle.properties.registry import get_reproducing_properties
from ..oracle.verdict import Failed, Verdict
from ..programs.build import CompiledProgram
from ..programs.random_operators import has_random_operator
from ..records.reasons import Symptom
from ..targets.jobs import TracedPasses
from .bisection import bisect_passes
from .failure_key import get_failure_key, normalize_message

# Receives a program and its failure.
Constraint = Callable[[CompiledProgram, Failed], bool]


@dataclass(frozen=True)
class FailurePredicate:
    """A program satisfies it if it has the symptom and error of `failure`, and passes with `culprit` disabled.

    `dataclasses.replace` gives a new predicate with an empty cache.
    """

    evaluator: Evaluator
    failure: Failed
    culprit: Sequence[str] = ()
    # Passes that only produced the culprit's input. The program must also fail with these disabled.
    enabling_passes: Sequence[str] = ()
    # A further requirement, which is checked last.
    constraint: Constraint | None = None
    _cache: dict[int, Failed | None] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def evaluation_count(self) -> int:
        return len(self._cache)

    def reproduces_failure(self, compiled: CompiledProgram) -> bool:
        return self.get_matching_failure(compiled) is not None

    def has_any_failure(self, compiled: CompiledProgram | None) -> bool:
        return compiled is not None and isinstance(self.create_program_evaluator(compiled).evaluate(), Failed)

    def get_matching_failure(self, compiled: CompiledProgram) -> Failed | None:
        """Return the verdict of `compiled` if it satisfies the predicate."""
        fingerprint = compute_fingerprint(compiled)
        if fingerprint not in self._cache:
            self._cache[fingerprint] = self._evaluate(compiled)
        return self._cache[fingerprint]

    def create_program_evaluator(
        self, compiled: CompiledProgram, traced_passes: TracedPasses = None
    ) -> ProgramEvaluator:
        """Return an evaluator that checks the property which `failure` violates."""
        request = EvaluationRequest(compiled, get_reproducing_properties(self.failure.symptom), traced_passes)
        return ProgramEvaluator(self.evaluator, request)

    def find_culprit(self, compiled: CompiledProgram, failure: Failed, likely_passes: Sequence[str] = ()) -> list[str]:
        """Bisect the passes for `failure` of `compiled`. Bisection repeats jobs on purpose, so it reuses no result."""
        predicate = replace(self, evaluator=self.evaluator.set_result_reuse(False))
        evaluate = predicate.create_program_evaluator(compiled).evaluate
        return bisect_passes(evaluate, failure, self.evaluator.enabled_passes, likely_passes)

    def _evaluate(self, compiled: CompiledProgram) -> Failed | None:
        program_evaluator = self.create_program_evaluator(compiled)
        if not self._may_reproduce_failure(compiled, program_evaluator):
            return None
        evaluate = program_evaluator.evaluate
        verdict = evaluate(())
        if not (isinstance(verdict, Failed) and is_same_failure(self.failure, verdict)):
            return None
        if self.enabling_passes and not verdict.is_reproduced_by(evaluate(self.enabling_passes)):
            return None
        if self.culprit and isinstance(evaluate(self.culprit), Failed):
            return None
        return verdict if not self.constraint or self.constraint(compiled, verdict) else None

    def _may_reproduce_failure(self, compiled: CompiledProgram, program_evaluator: ProgramEvaluator) -> bool:
        """Most edits eliminate the failure, and the results usually show that without the runs that a verdict takes."""
        symptom = self.failure.symptom
        if symptom.is_error or symptom == Symptom.CRASH:
            fused = program_evaluator.run_fused()
            has_same_message = normalize_message(fused.message) == normalize_message(self.failure.detail)
            return bool(fused.error) and (has_same_message or not symptom.is_error)
        if symptom in (Symptom.WRONG_VALUE, Symptom.WRONG_SHAPE) and not has_random_operator(compiled.program):
            results = program_evaluator.run_both_sides()
            if results.unfused.error or results.fused.error:
                return False
            if symptom == Symptom.WRONG_SHAPE:
                return bool(describe_shape_mismatch(results.unfused.outputs, results.fused.outputs))
            return not are_outputs_identical(results.unfused.outputs, results.fused.outputs)
        return True


def is_same_failure(failure: Failed, verdict: Verdict) -> bool:
    return failure.is_reproduced_by(verdict) and get_failure_key(failure) == get_failure_key(verdict)


def compute_fingerprint(compiled: CompiledProgram) -> int:
    """Return a hash of the model and its inputs, valid within this process."""
    model = compiled.serialized_model
    inputs = [str(value) if value.dtype.kind == "O" else value.tobytes() for value in compiled.inputs.values()]
    return hash((model if isinstance(model, bytes) else model.read_bytes(), *inputs))
