"""Detects a campaign that tested too little for exit status 0 to be meaningful."""

from ..records.summary import Summary
from .config import CampaignConfig

REPORTED_REJECTION_REASON_COUNT = 3


def describe_inadequacy(config: CampaignConfig, summary: Summary) -> str:
    """Return the value of `Summary.problem`."""
    if not summary.programs:
        rejections = summary.rejected.most_common(REPORTED_REJECTION_REASON_COUNT)
        reasons = ", ".join(f"{reason} {count}" for reason, count in rejections)
        suffix = f" (rejected: {reasons})" if reasons else ""
        return f"Nothing was tested: no program was compared{suffix}."
    if summary.provider_problem:
        return summary.provider_problem
    fired_counts = {name: summary.passes[name] for name in config.target_passes}
    # A pass that crashes is not reported as fired, but its finding shows that it was exercised.
    if config.target.spec.is_user_pass and not fired_counts and not (summary.findings or summary.shared_failures):
        fired_counts = {config.target.label: max(summary.passes.values(), default=0)}
    if not (config.target.spec.is_runtime or fired_counts or summary.findings or summary.rewritten):
        return f"Nothing was tested: {config.target.label} rewrote none of the programs."
    for name, count in fired_counts.items():
        if count < config.min_fired:
            outcome = f"fired on {count} programs, and min_fired is {config.min_fired}" if count else "never fired"
            return f"Too little was tested: the pass {name} {outcome}."
    return ""
