"""Runs failing programs on the build of --baseline-python, to separate regressions from failures that it shares."""

import contextlib
import filecmp
from dataclasses import dataclass, replace
from functools import cache

from ..oracle.evaluator import CLASSIFICATION_GRACE_SECONDS, Evaluator, create_evaluator
from ..oracle.properties.registry import get_reproducing_properties
from ..oracle.verdict import Failed, Verdict, is_acceptable
from ..programs.build import CompiledProgram
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError, Executor, get_executor
from ..targets.jobs import ExecutionLimits
from ..targets.target import Target, TargetInfo
from .config import CampaignConfig

# A bug that reads uninitialized memory can pass, or show another symptom, in one process and not in the next. A
# reproducer is therefore a regression only if the baseline shares its failure in none of this many new processes.
CONFIRMATION_RUN_COUNT = 5


@dataclass(frozen=True)
class BaselineBuild:
    evaluator: Evaluator
    # The build under test.
    candidate: Target

    def shares_failure(self, compiled: CompiledProgram, failure: Failed) -> bool:
        return is_shared(failure, self._evaluate(compiled, failure))

    def passes(self, compiled: CompiledProgram, failure: Failed) -> bool:
        """Return False if the baseline fails in any way, or cannot run `compiled`."""
        return is_acceptable(self._evaluate(compiled, failure))

    def describe_difference(self, compiled: CompiledProgram, failure: Failed) -> str | None:
        """Return the value of `Finding.baseline` for a reproducer, or None if the baseline shares its `failure`."""
        if failure.symptom == Symptom.NONDETERMINISTIC and self._is_candidate_build():
            # A rare failure need not occur again on the baseline, which has it all the same.
            return None
        outcome = "was not compared in time"
        # The evaluation of a nondeterministic failure is itself repeated.
        run_count = 1 if failure.symptom == Symptom.NONDETERMINISTIC else CONFIRMATION_RUN_COUNT
        with contextlib.suppress(DeadlineExceededError):
            for run_index in range(run_count):
                # Campaigns run without the memory arena, and users with it.
                build = replace(self, evaluator=self.evaluator.replace_options(use_memory_arena=run_index % 2 == 1))
                verdict = build._evaluate(compiled, failure)
                if is_shared(failure, verdict):
                    return None
                outcome = _describe_verdict(verdict)
                self.evaluator.runner.executor.restart()
        return "neither build repeats the failure" if failure.was_seen_once else f"the baseline {outcome}"

    def _is_candidate_build(self) -> bool:
        executors = self.evaluator.runner.executor, get_executor(self.candidate)
        baseline_path, candidate_path = (executor.target_info.build_path for executor in executors)
        return baseline_path == candidate_path or filecmp.cmp(baseline_path, candidate_path, shallow=False)

    def _evaluate(self, compiled: CompiledProgram, failure: Failed) -> Verdict:
        properties = get_reproducing_properties(failure.symptom)
        return self.evaluator.evaluate_program(compiled, properties, traced_passes=None)


def create_baseline_build(config: CampaignConfig, deadline: float) -> BaselineBuild | None:
    """Return None without --baseline-python."""
    if not config.baseline_python:
        return None
    limits = ExecutionLimits(deadline=deadline + CLASSIFICATION_GRACE_SECONDS)
    target = _create_baseline_target(config.target, config.baseline_python)
    return BaselineBuild(create_evaluator(target, limits, strict=config.strict), config.target)


def get_baseline_info(target: Target, baseline_python: str) -> TargetInfo:
    """Runs on a worker."""
    return get_executor(_create_baseline_target(target, baseline_python)).target_info


def is_shared(failure: Failed, baseline_verdict: Verdict) -> bool:
    """Return whether the baseline has the same symptom. Error messages are not compared, since releases reword them."""
    if not isinstance(baseline_verdict, Failed):
        return False
    symptoms = {failure.symptom, baseline_verdict.symptom}
    # Whether an unstable failure repeats within a few runs, and with which symptom, is chance.
    return failure.is_reproduced_by(baseline_verdict) or Symptom.NONDETERMINISTIC in symptoms


@cache
def _create_baseline_target(target: Target, baseline_python: str) -> Target:
    """--disable may name a pass that the baseline does not have yet."""
    baseline = replace(target, python=baseline_python, disable=())
    if not target.disable:
        return baseline
    with contextlib.closing(Executor(baseline)) as executor:
        passes = executor.target_info.passes
    return replace(baseline, disable=[name for name in target.disable if name in passes])


def _describe_verdict(verdict: Verdict) -> str:
    if isinstance(verdict, Failed):
        return f"has the symptom {verdict.symptom}"
    return "passes" if is_acceptable(verdict) else "cannot run the model"
