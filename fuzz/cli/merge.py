"""`fusefuzz merge`."""

import sys
from pathlib import Path

import click

from .options import fail_on_option, out_option
from .parameters import PATH


@click.command("merge")
@click.argument("campaign_directories", nargs=-1, required=True, type=PATH, metavar="CAMPAIGN_DIR...")
@fail_on_option
@out_option
def run_merge_command(campaign_directories: tuple[Path, ...], fail_on: str, output_directory: Path | None) -> None:
    """Merge campaigns into one report."""
    from ..records.issue import Severity
    from ..reports.merge import stream_merge
    from ..reports.output_directory import OutputDirectory
    from ..reports.terminal import Terminal
    from .reporting import report_events

    events = stream_merge(campaign_directories, Severity(fail_on))
    sys.exit(report_events(events, OutputDirectory(output_directory), Terminal(is_campaign=False), fail_on))
