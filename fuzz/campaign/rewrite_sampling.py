"""Observes which operators a pass removes and creates, on a sample of the programs that fired it."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..oracle.evaluator import Evaluator
from ..oracle.verdict import Failed, Verdict, is_acceptable
from ..targets.executor import DeadlineExceededError
from ..triage.rewrite import RewriteObserver
from .round_generation import RoundProgram

# An observation optimizes the program twice more, so a round makes one for every this many programs.
PROGRAMS_PER_OBSERVATION = 24


class RewriteSample(NamedTuple):
    pass_name: str
    # Such as "GemmActivationFusion: Gemm Relu -> FusedGemm". None if the target returned no optimized model.
    rewrite: str | None
    # A crash that occurred only when the program was optimized again.
    failure: Failed | None = None


def sample_rewrites(
    evaluator: Evaluator,
    programs: Sequence[RoundProgram],
    verdicts: Mapping[int, Verdict],
    sample_counts: Mapping[tuple[str, str], int],
) -> dict[int, RewriteSample]:
    """Return samples by index in `programs`. `sample_counts` has the earlier ones, by pass and family."""
    enabled_passes = set(evaluator.enabled_passes)
    fired_passes = {
        index: [name for name in verdicts[index].fired_passes if name in enabled_passes]
        for index in sorted(verdicts)
        if is_acceptable(verdicts[index])
    }
    family_names = [program.seed.family for program in programs]
    # An observation calls a command as often as dozens of merged programs do, so a command gets only the first.
    selected = list(select_samples(fired_passes, family_names, sample_counts).items())
    samples = {}
    with contextlib.suppress(DeadlineExceededError):
        for index, pass_name in selected[:1] if evaluator.target.spec.starts_process else selected:
            compiled, log_index = programs[index].generated.compiled, evaluator.runner.crash_log.end_index
            rewrite = RewriteObserver(evaluator, compiled).get_rewrite([pass_name])
            failure = evaluator.find_rerun_failure(log_index, compiled)
            samples[index] = RewriteSample(pass_name, f"{pass_name}: {rewrite}" if rewrite else None, failure)
    return samples


def select_samples(
    fired_passes: Mapping[int, Sequence[str]], family_names: Sequence[str], sample_counts: Mapping[tuple[str, str], int]
) -> dict[int, str]:
    """Return a pass by program index. The passes with the fewest samples come first, and then their rarest families."""
    pair_counts, pass_counts = Counter(sample_counts), Counter[str]()
    for (pass_name, _), count in sample_counts.items():
        pass_counts[pass_name] += count

    def get_sample_counts(index: int, pass_name: str) -> tuple[int, int]:
        return pass_counts[pass_name], pair_counts[pass_name, family_names[index]]

    selected: dict[int, str] = {}
    for _ in range(len(family_names) // PROGRAMS_PER_OBSERVATION):
        options = [(index, name) for index, names in fired_passes.items() if index not in selected for name in names]
        if not options:
            break
        index, name = min(options, key=lambda option: get_sample_counts(*option))
        selected[index] = name
        pass_counts[name] += 1
        pair_counts[name, family_names[index]] += 1
    return selected
