"""`fusefuzz replay`."""

import sys
from pathlib import Path

import click

from ..programs.errors import UsageError
from .options import TargetOptions, add_target_options, around_option, family_option, strict_option
from .parameters import PATH


@click.command("replay")
@click.argument("directories", nargs=-1, type=PATH, metavar="[FINDING_DIR|CAMPAIGN_DIR]...")
@click.option(
    "--seed", "program_seed", metavar="PROGRAM_SEED", help="Regenerate this program: the `seed` of a finding."
)
@family_option
@around_option
@add_target_options(multiple_interpreters=True)
@strict_option
def run_replay_command(
    directories: tuple[Path, ...],
    program_seed: str | None,
    family_names: tuple[str, ...],
    seed_model_paths: tuple[Path, ...],
    target_options: TargetOptions,
    strict: bool,
) -> None:
    """Run findings again, and print for each: still fails, fixed, not reproduced, or error."""
    from ..records.replay_result import ReplayResult, ReplayStatus
    from ..replay import replay_finding, replay_generated_program
    from ..reports.readers import list_finding_directories
    from ..reports.terminal import Terminal
    from ..targets.executor import get_executor
    from ..targets.target import Target

    if bool(directories) == bool(program_seed):
        raise UsageError("Specify either directories of findings or campaigns, or one --seed.")
    terminal, interpreters = Terminal(), target_options.pop("python", (None,))
    finding_directories = [directory for path in directories for directory in list_finding_directories(path)]
    versions = [get_executor(Target(python=python)).target_info.version if python else "" for python in interpreters]
    option_sets = [target_options | {"python": python} for python in interpreters]
    columns: list[list[ReplayResult]]
    if program_seed:
        from ..campaign.family_loader import create_family_specs
        from ..campaign.pass_examples import regenerate_campaign_program

        specs = create_family_specs(family_names, seed_model_paths)
        generated = regenerate_campaign_program(program_seed, specs, Target(**option_sets[0]))
        terminal.print_message(repr(generated.compiled.program), "cyan")
        row_names = [program_seed]
        columns = [[replay_generated_program(generated, Target(**options), strict=strict)] for options in option_sets]
    else:
        row_names = [directory.resolve().name for directory in finding_directories]
        columns = [
            [replay_finding(directory, options, strict=strict) for directory in finding_directories]
            for options in option_sets
        ]
    terminal.print_replay_results(row_names, versions, columns)
    statuses = {result.status for column in columns for result in column}
    if ReplayStatus.STILL_FAILS in statuses:
        sys.exit(1)
    sys.exit(0 if all(status.is_conclusive for status in statuses) else 2)
