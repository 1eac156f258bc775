"""Finds the passes that cause a failure."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

from ..oracle.verdict import Failed, Tolerated, Verdict, has_symptom, is_acceptable
from ..records.reasons import Symptom, ToleranceReason

# Substrings of the names of cleanup passes. These often expose a pattern to another pass, so disabling one
# eliminates failures that it does not cause.
CLEANUP_PASS_KEYWORDS = ("elimin", "constant", "subexpression", "weight_tying", "fp16initializer")
# Disabling the culprit must reduce the maximum error to less than this fraction.
MAX_RESIDUAL_ERROR_FRACTION = 0.5
# A pass that reads uninitialized memory fails intermittently, so disabling any pass can appear to eliminate the
# failure. The result is therefore confirmed, and if that fails, the search is repeated with more runs for each step.
CONFIRMATION_RUN_COUNT = 3
INTERMITTENT_RUN_COUNT = 12


def bisect_passes(
    evaluate: Callable[[Sequence[str]], Verdict],
    verdict: Failed | Tolerated,
    passes: Sequence[str],
    likely_passes: Sequence[str] = (),
) -> list[str]:
    """Return a minimal set of `passes` whose disabling eliminates `verdict`, or [] if there is none.

    `evaluate` takes the passes to disable. Among several such sets, the passes that run last are preferred, because
    the earlier ones only produced their input. The most preferred of `likely_passes` is tested before the search.
    """

    def eliminates_failure(run_count: int, disabled_passes: Sequence[str]) -> bool:
        return bool(disabled_passes) and all(_is_resolved(verdict, evaluate(disabled_passes)) for _ in range(run_count))

    if has_symptom(verdict, Symptom.REFERENCE_MISMATCH):
        return []
    last_pass_first = passes[::-1]
    candidate_passes = sorted(last_pass_first, key=_is_cleanup_pass)
    culprit = _search_culprit(partial(eliminates_failure, 1), candidate_passes, likely_passes)
    if culprit and not eliminates_failure(CONFIRMATION_RUN_COUNT, culprit):
        culprit = _search_culprit(partial(eliminates_failure, INTERMITTENT_RUN_COUNT), candidate_passes, ())
    return [name for name in passes if name in culprit]


def _is_cleanup_pass(name: str) -> bool:
    return any(keyword in name.lower() for keyword in CLEANUP_PASS_KEYWORDS)


def _search_culprit(
    eliminates_failure: Callable[[Sequence[str]], bool], candidates: list[str], likely_passes: Sequence[str]
) -> list[str]:
    guess = next((name for name in candidates if name in likely_passes), None)
    if guess and eliminates_failure([guess]) and not eliminates_failure(candidates[: candidates.index(guess)]):
        return [guess]
    if not eliminates_failure(candidates):
        return []
    culprit: list[str] = []
    while candidates and not eliminates_failure(culprit):
        # The last pass of the shortest sufficient prefix is necessary.
        prefix_lengths = range(1, len(candidates))
        last_index = bisect_left(prefix_lengths, True, key=lambda size: eliminates_failure(culprit + candidates[:size]))
        culprit.append(candidates[last_index])
        candidates = candidates[:last_index]
    return culprit


def _is_resolved(original: Failed | Tolerated, verdict: Verdict) -> bool:
    """Return whether `verdict` is acceptable, and not merely the same error reclassified as amplified rounding."""
    match verdict:
        case Tolerated(ToleranceReason.AMPLIFIED_ROUNDING, difference=residual) if residual and original.difference:
            return float(residual.largest) < MAX_RESIDUAL_ERROR_FRACTION * float(original.difference.largest)
        case _:
            return is_acceptable(verdict)
