"""`fusefuzz generate`."""

from pathlib import Path

import click

from .options import around_option, family_option, seed_option
from .parameters import COUNT, PATH


@click.command("generate")
@family_option
@around_option
@click.option("--count", "program_count", type=COUNT, required=True, metavar="N", help="The number of programs.")
@seed_option
@click.option("--out", "output_directory", type=PATH, required=True, metavar="DIR", help="Program n goes in DIR/<n>/.")
def run_generate_command(
    family_names: tuple[str, ...],
    seed_model_paths: tuple[Path, ...],
    program_count: int,
    seed: int | None,
    output_directory: Path,
) -> None:
    """Write valid programs as files."""
    from ..campaign.config import CampaignConfig, choose_seed
    from ..campaign.family_loader import create_family_specs
    from ..campaign.generate import write_programs
    from ..reports.terminal import Terminal

    config = CampaignConfig(seed=choose_seed(seed), family_specs=create_family_specs(family_names, seed_model_paths))
    write_programs(config, program_count, output_directory)
    Terminal().print_message(f"Wrote {program_count} programs to {output_directory}, with seed {config.seed}.")
