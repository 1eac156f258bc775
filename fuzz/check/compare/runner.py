"""Compares two model files on each sample, and yields the events of the comparison."""

import dataclasses
import secrets
import tempfile
import time
from collections.abc import Generator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ...oracle.execution import ResultPair
from ...oracle.model_pair import ModelPair, PairEvaluation
from ...oracle.properties.equivalence import EQUIVALENCE
from ...oracle.tolerances.registry import MASKING_REASONS
from ...oracle.verdict import Equivalent, Failed, Rejected, Tolerated, Verdict
from ...records.events import Event
from ...reports.summaries import create_summary
from ...targets.executor import DeadlineExceededError, get_executor
from ...targets.registry import OPTIMIZED_FILE_TARGET
from ..answers import Answer, Outcome
from ..chaotic_outputs import CHAOTIC_EQUIVALENCE
from ..config import CheckConfig, MessageCallback
from ..differences import find_significant_difference
from ..findings import LOCATABLE_SYMPTOMS
from ..model_loader import LoadedModel
from ..partitions import has_partitions
from ..runner import AnswerCallback, CheckReporter
from ..sample_result import (
    DEADLINE_REASON,
    SampleResult,
    create_answer,
    create_unfused_error,
    describe_growth,
    describe_verdict,
)
from ..samples import Sample
from .locator import DivergenceLocator
from .metrics import measure_output_errors
from .pair_finding import create_pair_finding, describe_divergence
from .pair_loader import PairLoader, fix_pair_samples


def stream_comparison(
    config: CheckConfig,
    optimized_path: Path,
    print_message: MessageCallback,
    set_stage: MessageCallback,
    record_answer: AnswerCallback | None = None,
) -> Generator[Event]:
    """Compare `config.model_path` with `optimized_path`. `config.target` must be onnxruntime, which runs both."""
    start_time, executor = time.time(), get_executor(config.target)
    with tempfile.TemporaryDirectory(prefix="fusefuzz-", ignore_cleanup_errors=True) as temporary_directory:
        model = LoadedModel(executor, config, Path(temporary_directory))
        (pair_directory := Path(temporary_directory, "pair")).mkdir()
        comparer = _SampleComparer(config, model, optimized_path, pair_directory, set_stage)
        summary = replace(
            create_summary(config.target, executor.target_info, secrets.token_hex(8)),
            target=OPTIMIZED_FILE_TARGET,
            target_version=optimized_path.name,
            all_passes=[],
            fail_on=config.fail_on,
        )
        reporter = CheckReporter(summary, start_time, print_message, record_answer)
        yield from reporter.report_results(config, model, comparer.compare_sample, has_search_ended=lambda: True)


class _SampleComparer:
    def __init__(
        self, config: CheckConfig, model: LoadedModel, optimized_path: Path, directory: Path, set_stage: MessageCallback
    ) -> None:
        self._config, self._model, self._directory, self._set_stage = config, model, directory, set_stage
        self._optimized_name, self._loader = optimized_path.name, PairLoader(model, optimized_path, directory)

    def compare_sample(self, sample: Sample) -> SampleResult:
        if sample.unfused_result.error:
            raise create_unfused_error(self._config, self._model, sample, runs_when_optimized=False)
        self._set_stage(f"comparing both models on {sample.label}")
        bound_pair = self._loader.bind_sample(sample)
        pair = fix_pair_samples(bound_pair)
        original_result = sample.unfused_result if pair is bound_pair else None
        evaluation = PairEvaluation(
            self._model.caching_runner, pair, strict=self._config.strict, original_result=original_result
        )
        answer, results = create_answer(sample, evaluation.results), evaluation.results
        locator = DivergenceLocator(self._model.runner, pair, self._set_stage)
        verdict: Verdict = Rejected(DEADLINE_REASON)
        located = None
        with np.errstate(all="ignore"):
            try:
                if self._should_locate_first(pair, results):
                    # A pair of subgraphs that fails makes the envelope of the whole model unnecessary.
                    located = locator.find_failing_pair(includes_compensated=False)
                equivalence = CHAOTIC_EQUIVALENCE if has_partitions(pair.original) else EQUIVALENCE
                verdict = located.failure if located else evaluation.classify_results(equivalence)
                if not located and _may_have_divergence(verdict):
                    # Unless the whole model fails, a tensor whose error is undone later is no evidence of a bug.
                    located = locator.find_failing_pair(includes_compensated=isinstance(verdict, Failed))
            except DeadlineExceededError:
                verdict = verdict if isinstance(verdict, Failed) else Rejected(DEADLINE_REASON)
            if not isinstance(verdict, Equivalent) and not pair.interface_change:
                output_names = pair.original.program.outputs
                errors = measure_output_errors(results.unfused.outputs, results.fused.outputs, output_names)
                answer = replace(answer, output_errors=errors, layer_errors=locator.layer_errors)
        notes = describe_growth(self._model.size_bytes, self._loader.size_bytes)
        if located:
            answer = replace(answer, divergence=describe_divergence(located.tensor, located.pair))
            result = self._create_result(answer, located.pair, located.failure, notes, is_reduced=True)
        elif isinstance(verdict, Failed):
            result = self._create_result(answer, pair, verdict, notes, is_reduced=False)
        else:
            result = SampleResult(describe_verdict(answer, verdict), notes=notes)
        return dataclasses.replace(result, node_counts=results.node_counts)

    def _should_locate_first(self, pair: ModelPair, results: ResultPair) -> bool:
        if self._model.is_small or pair.interface_change:
            return False
        return find_significant_difference(pair.original, results, self._config.target) is not None

    def _create_result(
        self, answer: Answer, pair: ModelPair, failure: Failed, notes: list[str], *, is_reduced: bool
    ) -> SampleResult:
        runner, name = self._model.runner, self._optimized_name
        finding, directory = create_pair_finding(runner, pair, failure, name, self._directory, is_reduced=is_reduced)
        answer = replace(answer, outcome=Outcome.BUG, detail=str(failure.symptom), findings=[finding.id])
        return SampleResult(answer, [(finding, directory)], notes=notes)


def _may_have_divergence(verdict: Verdict) -> bool:
    """The envelope of a deep model can be wide enough to mask a difference that a part of it reveals."""
    match verdict:
        case Failed(symptom):
            return symptom in LOCATABLE_SYMPTOMS
        case Tolerated(reason):
            return reason in MASKING_REASONS
    return isinstance(verdict, Rejected)
