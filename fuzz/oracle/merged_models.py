"""Evaluates several programs as one model, because creating a session is most of the cost of a small program.

A program that fails or is rejected within a merged model is evaluated again separately,
unless its failure depends on the run.
"""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..programs.build import CompiledProgram
from ..programs.random_operators import has_random_operator
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult, FusedJob
from .comparison import are_outputs_identical
from .evaluator import Evaluator
from .execution import ExecutionRequest, ResultPair, execute_programs
from .properties.registry import CAMPAIGN_PROPERTIES, get_reproducing_properties
from .properties.repeatability import SCREENING_PLAN
from .verdict import Failed, Verdict, is_acceptable

# A larger merged model saves no more time, and one error invalidates the results of all its members.
MAX_MEMBER_COUNT = 10
# Represents the names of local functions, which are the same in every program and would collide.
FUNCTION_NAME_PLACEHOLDER = ""


@dataclass
class MergedModel:
    # By the caller's index.
    members: dict[int, CompiledProgram] = field(default_factory=dict)
    value_names: set[str] = field(default_factory=set)

    def can_add(self, value_names: set[str], max_member_count: int) -> bool:
        return len(self.members) < max_member_count and self.value_names.isdisjoint(value_names)

    def create_job(self) -> FusedJob:
        # Parsing concatenated protobuf messages merges them, so the graphs become one graph.
        models = [member.serialized_model for member in self.members.values()]
        inputs = {name: value for member in self.members.values() for name, value in member.inputs.items()}
        return FusedJob(b"".join(model for model in models if isinstance(model, bytes)), inputs, traced_passes=None)

    def is_splittable(self, result: ExecutionResult) -> bool:
        """Return whether `result` has exactly one tensor for each output of each member."""
        names = [name for member in self.members.values() for name in member.program.outputs]
        labels = [str(index) for index in range(len(names))]
        return not result.error and list(result.outputs) == labels and result.output_names in (None, names)

    def split_result(self, result: ExecutionResult) -> Iterator[ExecutionResult]:
        """Yield each member's outputs, labelled as if it had run alone."""
        values = iter(result.outputs.values())
        for member in self.members.values():
            names = member.program.outputs
            outputs = {str(index): next(values) for index in range(len(names))}
            yield ExecutionResult(outputs, output_names=result.output_names and names)


def merge_programs(
    programs: Mapping[int, CompiledProgram], max_member_count: int = MAX_MEMBER_COUNT
) -> list[MergedModel]:
    """Group programs that have equal opsets and no name in common. Programs that fit no group are omitted."""
    by_opsets: dict[object, list[MergedModel]] = {}
    for index, compiled in programs.items():
        if not isinstance(compiled.serialized_model, bytes):
            continue
        program, value_names = compiled.program, set(compiled.types)
        if program.functions:
            value_names.add(FUNCTION_NAME_PLACEHOLDER)
        candidates = by_opsets.setdefault((program.opset, *program.domain_versions.items()), [])
        merged = next((candidate for candidate in candidates if candidate.can_add(value_names, max_member_count)), None)
        if not merged:
            merged = MergedModel()
            candidates.append(merged)
        merged.members[index] = compiled
        merged.value_names |= value_names
    return [merged for candidates in by_opsets.values() for merged in candidates if len(merged.members) > 1]


def screen_merged_models(evaluator: Evaluator, programs: Mapping[int, CompiledProgram]) -> dict[int, Verdict]:
    """Return the verdicts of those `programs` that need no evaluation outside a merged model."""
    merged_models = merge_programs(programs)
    requests = [ExecutionRequest(merged.create_job()) for merged in merged_models]
    verdicts: dict[int, Verdict] = {}
    with contextlib.suppress(DeadlineExceededError):
        for merged, results in zip(merged_models, execute_programs(evaluator.runner, requests)):
            verdicts |= _classify_members(evaluator, merged, results)
    return verdicts


def _classify_members(evaluator: Evaluator, merged: MergedModel, results: ResultPair) -> dict[int, Verdict]:
    if not merged.is_splittable(results.unfused):
        return {}
    if not merged.is_splittable(results.fused):
        is_intermittent = results.fused.is_intermittent or not _is_repeatable(evaluator, merged, results.fused)
        return _find_intermittent_member(evaluator, merged, results.fused) if is_intermittent else {}
    verdicts: dict[int, Verdict] = {}
    pairs = map(ResultPair, merged.split_result(results.unfused), merged.split_result(results.fused))
    for (index, compiled), pair in zip(merged.members.items(), pairs):
        context = evaluator.create_context(compiled, pair.unfused.outputs)
        verdict = evaluator.classify_results(context, pair, CAMPAIGN_PROPERTIES)
        # A separate evaluation is unlikely to show a failure again that depends on the run.
        if is_acceptable(verdict) or (isinstance(verdict, Failed) and _depends_on_run(evaluator, merged, index, pair)):
            verdicts[index] = verdict
    return verdicts


def _is_repeatable(evaluator: Evaluator, merged: MergedModel, fused: ExecutionResult) -> bool:
    """An executor has already repeated a crash or a hang."""
    return (
        fused.error in (Symptom.CRASH, Symptom.HANG)
        or evaluator.runner.run_job(merged.create_job()).error == fused.error
    )


def _depends_on_run(evaluator: Evaluator, merged: MergedModel, index: int, pair: ResultPair) -> bool:
    if has_random_operator(merged.members[index].program):
        return False
    result = evaluator.runner.run_job(merged.create_job())
    if not merged.is_splittable(result):
        return True
    return not are_outputs_identical(
        dict(zip(merged.members, merged.split_result(result)))[index].outputs, pair.fused.outputs
    )


def _find_intermittent_member(evaluator: Evaluator, merged: MergedModel, fused: ExecutionResult) -> dict[int, Verdict]:
    """Return the verdict of a member that fails in repeated runs. If none does, the first represents the failure."""
    evaluator = evaluator.replace_options(repetition_plan=SCREENING_PLAN)
    for index, compiled in merged.members.items():
        verdict = evaluator.evaluate_program(compiled, get_reproducing_properties(Symptom.NONDETERMINISTIC))
        if isinstance(verdict, Failed):
            return {index: verdict.observed or verdict}
    symptom = Symptom(fused.error) if fused.error in Symptom else Symptom.LOAD_ERROR
    failure = Failed(symptom, f"{fused.message} (in a model of {len(merged.members)} merged programs)")
    return {next(iter(merged.members)): failure.to_nondeterministic().attach_evidence(fused)}
