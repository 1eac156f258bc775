"""Decides when a model with random operators is evaluated only on its copy with fixed samples."""

from ..oracle.evaluator import Evaluator
from ..oracle.execution import ExecutionRequest, ResultPair, execute_programs
from ..oracle.fixed_samples import fix_random_samples
from ..programs.build import CompiledProgram
from ..programs.random_operators import find_random_nodes


def run_with_fixed_samples(evaluator: Evaluator, compiled: CompiledProgram) -> tuple[CompiledProgram, ResultPair]:
    """Return the copy of `compiled` whose random samples are inputs, and its results on both sides."""
    fixed = fix_random_samples(compiled).compiled
    (results,) = execute_programs(evaluator.runner, [ExecutionRequest(evaluator.create_fused_job(fixed))])
    return fixed, results


class RandomOutputHistory:
    """Showing that an output's distribution is kept, or that its shape is random, takes many runs of the model.

    Without control flow, every sample executes the same random operators, so each of the two is shown once.
    """

    def __init__(self) -> None:
        # By label, the outputs whose two shapes differed in an accepted sample. None until a sample is accepted.
        self._reshaped_labels: set[str] | None = None

    def record_accepted_results(self, results: ResultPair) -> None:
        self._reshaped_labels = (self._reshaped_labels or set()) | _find_reshaped_labels(results)

    def is_copy_sufficient(self, compiled: CompiledProgram, results: ResultPair) -> bool:
        """Return whether `results` of the model itself can show nothing new that its fixed copy would not show."""
        program = compiled.program
        if self._reshaped_labels is None or results.fused.error or program.functions or len(program.get_graphs()) > 1:
            return False
        # With seeds, the values of the model itself are compared.
        has_seed = any("seed" in node.attrs for node in find_random_nodes(program))
        return not has_seed and _find_reshaped_labels(results) <= self._reshaped_labels


def _find_reshaped_labels(results: ResultPair) -> set[str]:
    expected, actual = (
        {(label, value.shape) for label, value in side.outputs.items()} for side in (results.unfused, results.fused)
    )
    return {label for label, _ in expected ^ actual}
