"""The worker tasks that match failures with signatures, and that turn a failure into findings."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import msgspec

from ..oracle.evaluator import Evaluator, create_evaluator
from ..programs.build import CompiledProgram
from ..strategies.hypothesis_bridge import create_program_strategy
from ..strategies.registry import FAMILIES
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionLimits
from ..targets.target import TargetInfo
from ..triage.diagnostics import Diagnostics, collect_diagnostics
from ..triage.features import get_feature_identities
from ..triage.finding_factory import create_finding, create_reproducer
from ..triage.matching import FailureMatcher
from ..triage.multiple_bugs import triage_all_failures
from ..triage.pipeline import REDUCTION_ENVELOPE_RUN_COUNT, TriageOptions, TriageResult
from ..triage.reduction_state import ReductionState
from ..triage.rewrite import list_operators
from ..triage.signature import Signature
from .baseline_build import BaselineBuild, create_baseline_build
from .config import CampaignConfig
from .failures import Failure, TriageOutcome
from .joint_failures import get_failing_program
from .pass_guidance import load_campaign_families

# A generated program has at most two patterns. More results are repetitions of one bug.
MAX_BUGS_PER_PROGRAM = 4


def match_failures(
    config: CampaignConfig, requests: Sequence[tuple[Failure, Sequence[Signature]]], deadline: float
) -> list[int | None]:
    """Return for each failure the index of its first signature that experiments confirm, or None."""
    evaluator = _create_evaluator(config, deadline).replace_options(envelope_run_count=REDUCTION_ENVELOPE_RUN_COUNT)
    indices: list[int | None] = [None] * len(requests)
    with contextlib.suppress(DeadlineExceededError):
        for request_index, (failure, signatures) in enumerate(requests):
            matcher = FailureMatcher(evaluator, _regenerate_program(config, failure), failure.verdict)
            matching = (index for index, signature in enumerate(signatures) if matcher.matches(signature))
            indices[request_index] = next(matching, None)
    return indices


def run_triage(
    config: CampaignConfig, target_info: TargetInfo, failure: Failure, deadline: float
) -> list[TriageOutcome]:
    """Return an outcome for each bug of the program, or none if the failure does not recur."""
    target, seed, evaluator = config.target, failure.seed, _create_evaluator(config, deadline)
    family = load_campaign_families(config)[seed.family]
    generated = seed.regenerate(family)
    compiled = get_failing_program(failure.verdict, generated.compiled)

    def shrink_generated_program(state: ReductionState) -> None:
        # For a built-in family the graph reducer alone gives as small a result, and is faster.
        if state.compiled is generated.compiled and FAMILIES.get(family.name) is not family:
            # Imported on use, because importing Hypothesis is slow.
            from ..triage.shrinker import shrink_choices

            strategy = create_program_strategy(family, seed.max_opset, compose=seed.compose, is_replayed=True)
            shrink_choices(state, strategy, seed.create_choice_source(), generated.mutations)

    options = TriageOptions(prepare=shrink_generated_program, find_root_cause=True)
    baseline = create_baseline_build(config, deadline)
    with contextlib.suppress(DeadlineExceededError):
        # A regression must not be reduced to a bug of both builds. Any other failure is compared once it is reduced.
        if baseline and baseline.passes(compiled, failure.verdict):
            options = replace(options, find_root_cause=False, constraint=baseline.passes)
    all_results = triage_all_failures(evaluator, compiled, failure.verdict, options)
    results = list(islice(all_results, MAX_BUGS_PER_PROGRAM))
    outcomes = [
        TriageOutcome(
            create_finding(target, target_info, result, collect_diagnostics(evaluator, result), seed=seed),
            create_reproducer(target, result.compiled, result.failure),
            result.signature,
        )
        for result in results
    ]
    if baseline:
        outcomes = [_compare_with_baseline(baseline, *pair) for pair in zip(outcomes, results)]
    if len({outcome.finding.id for outcome in outcomes}) == 1:
        with contextlib.suppress(DeadlineExceededError):
            signature = _compute_unreduced_signature(evaluator, compiled, failure, results[0])
            return [replace(outcomes[0], unreduced_signature=signature)]
    return outcomes


def create_unreduced_outcomes(config: CampaignConfig, target_info: TargetInfo, failure: Failure) -> list[TriageOutcome]:
    """Create a finding from the failure as it was generated, without running anything."""
    compiled = _regenerate_program(config, failure)
    result = TriageResult(compiled, failure.verdict)
    finding = create_finding(config.target, target_info, result, Diagnostics(), seed=failure.seed)
    return [TriageOutcome(finding, create_reproducer(config.target, compiled, failure.verdict))]


def _compare_with_baseline(baseline: BaselineBuild, outcome: TriageOutcome, result: TriageResult) -> TriageOutcome:
    difference = baseline.describe_difference(result.compiled, result.failure)
    if difference is None:
        return replace(outcome, is_shared=True)
    return replace(outcome, finding=msgspec.structs.replace(outcome.finding, baseline=difference))


def _create_evaluator(config: CampaignConfig, deadline: float) -> Evaluator:
    limits = ExecutionLimits(deadline=deadline, shorten_timeout_after_hang=True)
    return create_evaluator(config.target, limits, strict=config.strict)


def _regenerate_program(config: CampaignConfig, failure: Failure) -> CompiledProgram:
    generated = failure.seed.regenerate(load_campaign_families(config)[failure.seed.family])
    return get_failing_program(failure.verdict, generated.compiled)


def _compute_unreduced_signature(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failure, result: TriageResult
) -> Signature | None:
    """Return a signature for the failures that are like `failure`, which triage has just reduced to `result`."""
    if not (result.signature and result.first_reduced):
        return None
    reduced, own, culprit = result.signature.profile, failure.profile, result.original_culprit
    matcher = FailureMatcher(evaluator, compiled, failure.verdict)
    conditions = tuple(
        condition for condition in result.signature.conditions if matcher.has_conditions(culprit, [condition])
    )
    first_reduced = result.first_reduced
    profile = replace(
        own,
        operators=own.operators.intersection(list_operators(first_reduced.program)),
        features=reduced.features | get_feature_identities(first_reduced),
        parameters=own.parameters & reduced.parameters,
    )
    rewrite = matcher.get_rewrite(culprit, conditions)
    signature = Signature(profile, tuple(culprit), result.signature.passes, rewrite, conditions)
    # Reduction may have replaced an operator that the failure needs.
    return signature if matcher.matches(signature) else replace(signature, profile=own)
