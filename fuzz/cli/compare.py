"""`fusefuzz compare`."""

from typing import Any

import click

from ..programs.errors import UsageError
from .check import report_answers
from .input_options import add_input_options
from .options import TargetOptions, add_target_options, fail_on_option, out_option, strict_option
from .parameters import PATH

# By field of `Target`, the options that configure an optimizer.
OPTIMIZER_OPTIONS = {"name": "--target", "level": "--level", "disable": "--disable"}


@click.command("compare")
@click.argument("model_path", type=PATH, metavar="ORIGINAL")
@click.argument("optimized_path", type=PATH, metavar="OPTIMIZED")
@add_input_options
@add_target_options()
@fail_on_option
@strict_option
@out_option
def run_compare_command(target_options: TargetOptions, **options: Any) -> None:
    """Check whether the file OPTIMIZED computes what ORIGINAL does, and find where they diverge."""
    for field, option in OPTIMIZER_OPTIONS.items():
        if field in target_options:
            raise UsageError(f"{option} does not apply to compare, which runs both files without optimization.")
    report_answers(target_options=target_options, **options)


for parameter in run_compare_command.params:
    if isinstance(parameter, click.Option) and parameter.name in OPTIMIZER_OPTIONS:
        parameter.hidden = True
