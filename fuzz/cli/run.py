"""`fusefuzz run`."""

import sys
from pathlib import Path
from typing import Any

import click

from ..programs.errors import UsageError
from .options import (
    TargetOptions,
    add_target_options,
    around_option,
    fail_on_option,
    family_option,
    known_option,
    out_option,
    resolve_interpreters,
    seed_option,
    strict_option,
)
from .parameters import COUNT, DURATION
from .signals import SIGNAL_EXIT_STATUS_BASE, capture_signals

MAX_WORKER_COUNT = 512


@click.command("run")
@family_option
@click.option(
    "--pass", "target_passes", multiple=True, metavar="NAME", help="Focus on this pass; exit 2 if it never fires."
)
@around_option
@add_target_options()
@seed_option
@click.option("--max-time", type=DURATION, help="Such as 90s, 10m or 2h. Default: 30s, unless --max-programs is given.")
@click.option("--max-programs", type=COUNT, metavar="N", help="Stop after exactly N programs.")
@click.option("--max-findings", type=COUNT, metavar="N", help="Stop after N findings that fail the job.")
@click.option(
    "--jobs",
    "worker_count",
    type=click.IntRange(1, MAX_WORKER_COUNT),
    metavar="N",
    help="The number of workers, up to two per core. Default: one per core.",
)
@click.option("--scheduler", "dask_address", metavar="ADDRESS", help="Run on this Dask cluster.")
@known_option
@click.option(
    "--baseline-python",
    metavar="EXE",
    callback=resolve_interpreters,
    help="Report only the failures that this interpreter's build does not share.",
)
@fail_on_option
@strict_option
@out_option
def run_campaign_command(
    target_options: TargetOptions,
    family_names: tuple[str, ...],
    seed_model_paths: tuple[Path, ...],
    seed: int | None,
    fail_on: str,
    output_directory: Path | None,
    **config_fields: Any,
) -> None:
    """Run a campaign."""
    with capture_signals() as received_signals:
        from ..campaign.config import CampaignConfig, choose_seed
        from ..campaign.coordinator import stream_campaign
        from ..campaign.family_loader import create_family_specs
        from ..records.issue import Severity
        from ..reports.output_directory import OutputDirectory
        from ..reports.terminal import Terminal
        from ..targets.target import Target
        from .reporting import report_events

        config = CampaignConfig(
            seed=choose_seed(seed),
            target=Target(**target_options),
            family_specs=create_family_specs(family_names, seed_model_paths),
            fail_on=Severity(fail_on),
            **config_fields,
        )
        try:
            events = stream_campaign(config, is_interrupted=lambda: bool(received_signals))
            terminal = Terminal(config.time_limit_seconds, config.max_programs)
            exit_status = report_events(events, OutputDirectory(output_directory), terminal, fail_on)
        except UsageError:
            if not received_signals:
                raise
    sys.exit(SIGNAL_EXIT_STATUS_BASE + received_signals[0] if received_signals else exit_status)
