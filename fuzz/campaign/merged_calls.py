"""Evaluates many programs in one call of a command, whose start costs far more than optimizing a small program.

A program that does not pass in a merged call gets a call of its own. If each passes there, they have a joint failure.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain

import onnx

from ..oracle.evaluator import EvaluationRequest, Evaluator, ProgramEvaluator
from ..oracle.execution import ResultPair
from ..oracle.merged_models import MergedModel, merge_programs
from ..oracle.properties.equivalence import EQUIVALENCE
from ..oracle.properties.repeatability import is_same_result
from ..oracle.verdict import Failed, Verdict, has_symptom, is_acceptable
from ..programs.build import CompiledProgram
from ..programs.random_operators import has_random_operator
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult, UnfusedJob
from ..targets.standalone.structure import hash_outputs
from .joint_failures import evaluate_jointly, minimize_joint_failure

# A failed call is repeated on each half of its members, so a larger model would waste more calls.
MAX_MEMBER_COUNT = 32
# A command may match only whole graphs, or rewrite only one match. One program in this many is called alone.
SEPARATE_CALL_ONE_IN = 128
# A failure costs a call of its own, and is reported when its round ends. This many, or one hang, end the round.
MAX_FAILURE_COUNT = 3


def evaluate_in_merged_calls(evaluator: Evaluator, requests: Sequence[EvaluationRequest]) -> dict[int, Verdict]:
    """Return the verdicts by index. Those of programs behind the deadline or the last allowed failure are missing."""
    verdicts: dict[int, Verdict] = {}
    failure_count = 0
    with contextlib.suppress(DeadlineExceededError):
        for index, verdict in _MergedCallEvaluator(evaluator, requests).generate_verdicts():
            verdicts[index] = verdict
            failure_count += isinstance(verdict, Failed)
            if failure_count == MAX_FAILURE_COUNT or has_symptom(verdict, Symptom.HANG):
                break
    return verdicts


class _MergedCallEvaluator:
    def __init__(self, evaluator: Evaluator, requests: Sequence[EvaluationRequest]) -> None:
        self._evaluator, self._requests = evaluator, requests
        jobs = [UnfusedJob(request.compiled.serialized_model, request.compiled.inputs) for request in requests]
        self._unfused_results = evaluator.runner.run_jobs(jobs)

    def generate_verdicts(self) -> Iterator[tuple[int, Verdict]]:
        """Yield each index with its verdict. A joint failure follows, and replaces the verdict of one member."""
        mergeable = {
            index: request.compiled
            for index, request in enumerate(self._requests)
            # The randomness property needs repeated calls on the program alone.
            if (index + 1) % SEPARATE_CALL_ONE_IN and not has_random_operator(request.compiled.program)
            if MergedModel({index: request.compiled}).is_splittable(self._unfused_results[index])
        }
        merged_models = sorted(merge_programs(mergeable, MAX_MEMBER_COUNT), key=lambda merged: -len(merged.members))
        for merged in merged_models:
            yield from self._evaluate_members(merged.members)
        merged_indices = {index for merged in merged_models for index in merged.members}
        yield from (self._evaluate_alone(index) for index in range(len(self._requests)) if index not in merged_indices)

    def _evaluate_alone(self, index: int) -> tuple[int, Verdict]:
        return index, ProgramEvaluator(self._evaluator, self._requests[index]).evaluate()

    def _evaluate_members(self, members: dict[int, CompiledProgram]) -> Iterator[tuple[int, Verdict]]:
        if len(members) == 1:
            yield from map(self._evaluate_alone, members)
            return
        merged = MergedModel({index: _rename_inferred_dims(compiled, index) for index, compiled in members.items()})
        fused = self._evaluator.runner.run_job(merged.create_job())
        has_model_error = fused.interface_change or fused.output_shape_change or fused.checker_error
        verdicts: Iterator[tuple[int, Verdict]]
        if has_model_error or not merged.is_splittable(fused):
            has_failed = True
            halves = batched(members.items(), (len(members) + 1) // 2, strict=False)
            verdicts = chain.from_iterable(self._evaluate_members(dict(half)) for half in halves)
        else:
            screened = self._classify_members(members, fused)
            has_failed = any(isinstance(verdict, Failed) for _, verdict in screened)
            verdicts = (entry if is_acceptable(entry[1]) else self._evaluate_alone(entry[0]) for entry in screened)
        is_unexplained = has_failed and fused.error != Symptom.HANG
        for index, verdict in verdicts:
            is_unexplained = is_unexplained and is_acceptable(verdict)
            yield index, verdict
        if is_unexplained:
            yield from self._find_joint_failure(members, merged, fused)

    def _classify_members(
        self, members: dict[int, CompiledProgram], fused: ExecutionResult
    ) -> list[tuple[int, Verdict]]:
        optimized_hashes = hash_outputs(onnx.ModelProto.FromString(fused.optimized_model or b""))
        verdicts = []
        for (index, compiled), result in zip(members.items(), MergedModel(members).split_result(fused)):
            if fused.model_changed and not hash_outputs(compiled.model).items() <= optimized_hashes.items():
                result = replace(result, model_changed=True, fired_passes=fused.fired_passes)
            results = ResultPair(self._unfused_results[index], result)
            context = self._evaluator.create_context(compiled, results.unfused.outputs)
            verdicts.append((index, self._evaluator.classify_results(context, results, [EQUIVALENCE])))
        return verdicts

    def _find_joint_failure(
        self, members: dict[int, CompiledProgram], merged: MergedModel, fused: ExecutionResult
    ) -> Iterator[tuple[int, Verdict]]:
        """`merged` may give one symbolic dimension two sizes, so a valid program of its members has to fail too."""
        evaluator, programs = self._evaluator, list(members.values())
        if failure := evaluate_jointly(evaluator, programs):
            yield minimize_joint_failure(evaluator, members, failure)
            return
        # If the failure depends on the run, `fused` is its only evidence.
        is_repeatable = is_same_result(fused, evaluator.runner.run_job(merged.create_job()))
        if (fused.is_intermittent or not is_repeatable) and (failure := evaluate_jointly(evaluator, programs, fused)):
            yield next(iter(members)), failure


def _rename_inferred_dims(compiled: CompiledProgram, index: int) -> CompiledProgram:
    """Shape inference names the unknown sizes of every program unk__0 and so on, which would declare them equal."""
    assert isinstance(compiled.serialized_model, bytes)
    # A prefix of the same length keeps the encoding valid.
    return replace(compiled, serialized_model=compiled.serialized_model.replace(b"unk__", b"d%03x_" % (index % 0x1000)))
