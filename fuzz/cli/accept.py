"""`fusefuzz accept`."""

from pathlib import Path

import click

from .parameters import PATH


@click.command("accept")
@click.argument("campaign_directory", type=PATH, metavar="CAMPAIGN_DIR")
@click.option(
    "--known", "known_findings_path", type=PATH, required=True, metavar="FILE", help="Created if it does not exist."
)
def run_accept_command(campaign_directory: Path, known_findings_path: Path) -> None:
    """Add a campaign's findings to a known-findings file."""
    from ..records.summary import format_count
    from ..reports.known_findings import accept_findings, get_reproducers_directory
    from ..reports.terminal import Terminal

    added_ids = accept_findings(campaign_directory, known_findings_path)
    Terminal().print_message(
        f"Added {format_count(len(added_ids), 'finding')} to {known_findings_path}. "
        f"Commit it together with {get_reproducers_directory(known_findings_path)}."
    )
