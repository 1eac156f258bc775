"""Evaluates two models against each other. The second is treated as the fused side."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..programs import model_io
from ..programs.build import CompiledProgram
from ..programs.input_files import get_required_inputs
from ..programs.sequence_inputs import select_inputs
from ..records.reasons import Symptom
from ..targets.jobs import ExecutionResult, FusedJob, Job, UnfusedJob
from ..targets.standalone.model_checks import describe_interface_change
from .context import EvaluationOptions
from .evaluator import Evaluator
from .execution import ExecutionRequest, JobRunner, ResultPair, execute_programs
from .properties.equivalence import EQUIVALENCE
from .properties.property import Property
from .verdict import Failed, Verdict

OPTIMIZED_FILE_NAME = "optimized.onnx"


@dataclass(frozen=True)
class ModelPair:
    # Each has the input values that it runs on.
    original: CompiledProgram
    optimized: CompiledProgram
    # How the declared inputs and outputs differ, or "".
    interface_change: str = ""


@dataclass(frozen=True)
class _PairRunner(JobRunner):
    """Answers a fused job with a run of the optimized model."""

    pair: ModelPair = field(kw_only=True)

    def run_jobs(self, jobs: Sequence[Job]) -> list[ExecutionResult]:
        return [self._run_optimized(job) if isinstance(job, FusedJob) else self._run_other(job) for job in jobs]

    def _run_other(self, job: Job) -> ExecutionResult:
        return self.executor.run_jobs([job], self.limits)[0]

    def _run_optimized(self, job: FusedJob) -> ExecutionResult:
        if job.model != self.pair.original.serialized_model:
            # An experiment that needs the optimizer then confirms nothing, so it tolerates nothing.
            return ExecutionResult(error=Symptom.LOAD_ERROR, message="an edited model has no optimized file")
        optimized = self.pair.optimized
        result = self._run_other(UnfusedJob(optimized.serialized_model, optimized.inputs, run_count=job.run_count))
        return replace(result, model_changed=True)


class PairEvaluation:
    """Runs both models of `pair` on construction, except for the original if `original_result` is given."""

    def __init__(
        self, runner: JobRunner, pair: ModelPair, *, strict: bool, original_result: ExecutionResult | None = None
    ) -> None:
        self._pair, pair_runner = pair, _PairRunner(runner.executor, runner.limits, pair=pair)
        self._evaluator = Evaluator(pair_runner, EvaluationOptions(strict=strict, thorough=True))
        request = ExecutionRequest(self._evaluator.create_fused_job(pair.original), unfused_result=original_result)
        self.results: ResultPair = next(execute_programs(pair_runner, [request]))

    def classify_results(self, equivalence: Property = EQUIVALENCE) -> Verdict:
        if self._pair.interface_change:
            return Failed(Symptom.WRONG_INTERFACE, self._pair.interface_change)
        context = self._evaluator.create_context(self._pair.original, self.results.unfused.outputs)
        return self._evaluator.classify_results(context, self.results, [equivalence])


def evaluate_stored_pair(runner: JobRunner, directory: Path, *, strict: bool) -> tuple[CompiledProgram, Verdict]:
    """Return the original model and the verdict for the finding of `compare` in `directory`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        pair = _read_stored_pair(directory, Path(temporary_directory))
        return pair.original, PairEvaluation(runner, pair, strict=strict).classify_results()


def _read_stored_pair(directory: Path, temporary_directory: Path) -> ModelPair:
    original = model_io.read_test_case(directory, temporary_directory)
    optimized_path = directory / OPTIMIZED_FILE_NAME
    model = model_io.read_model(optimized_path)
    interface_change = describe_interface_change(model_io.read_model(directory / "model.onnx").graph, model.graph, True)
    if interface_change:
        return ModelPair(original, original, interface_change)
    inputs = select_inputs(original.inputs, get_required_inputs(model))
    (optimized_directory := temporary_directory / "optimized").mkdir()
    return ModelPair(original, model_io.load_compiled_program(model, optimized_path, inputs, optimized_directory))
