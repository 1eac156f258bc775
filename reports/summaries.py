"""Constructs the initial summary of a campaign or a check."""

from ..records.summary import Summary
from ..targets.target import Target, TargetInfo
from ..version import VERSION


def create_summary(target: Target, target_info: TargetInfo, campaign_token: str, seed: int | None = None) -> Summary:
    return Summary(
        target=target.label,
        target_version=target_info.version,
        runtime_version=target_info.runtime_version,
        provider=target_info.provider,
        seed=seed,
        all_passes=target.select_enabled_passes(target_info.passes),
        campaigns=[campaign_token],
        fusefuzz_version=VERSION,
    )
