"""`fusefuzz check`."""

import sys
from pathlib import Path
from typing import Any

import click

from .input_options import add_input_options
from .options import TargetOptions, add_target_options, fail_on_option, known_option, out_option, strict_option
from .parameters import PATH


@click.command("check")
@click.argument("model_path", type=PATH, metavar="MODEL")
@add_input_options
@add_target_options()
@known_option
@fail_on_option
@strict_option
@out_option
def run_check_command(**options: Any) -> None:
    """Check whether the target changes what MODEL computes."""
    report_answers(**options)


def report_answers(
    size_ranges: dict[str, tuple[int, int]],
    value_ranges: dict[str, tuple[float, float]],
    target_options: TargetOptions,
    fail_on: str,
    output_directory: Path | None,
    prints_json: bool,
    optimized_path: Path | None = None,
    **config_fields: Any,
) -> None:
    """Run a check, or a comparison with `optimized_path`, and exit with its status."""
    from ..reports.output_directory import OutputDirectory
    from ..reports.terminal import Terminal
    from ..targets.executor import get_executor
    from ..targets.target import Target
    from .reporting import report_events

    target, output = Target(**target_options), OutputDirectory(output_directory)
    terminal = Terminal(is_campaign=False, use_stderr=prints_json)
    # The server process starts while this one imports the oracle.
    get_executor(target)
    from ..check.answers import Answer, format_json
    from ..check.compare.runner import stream_comparison
    from ..check.config import CheckConfig
    from ..check.runner import stream_check
    from ..programs.input_generation import InputRanges
    from ..records.issue import Severity

    input_ranges = InputRanges(size_ranges, value_ranges)
    config = CheckConfig(input_ranges=input_ranges, target=target, fail_on=Severity(fail_on), **config_fields)
    answers: list[Answer] = []
    try:
        with terminal.show_stages() as set_stage:
            if optimized_path:
                events = stream_comparison(config, optimized_path, terminal.print_message, set_stage, answers.append)
            else:
                events = stream_check(config, terminal.print_message, set_stage, answers.append)
            sys.exit(report_events(events, output, terminal, fail_on))
    finally:
        if prints_json and output.summary and output.summary.complete:
            click.echo(format_json(output.summary, answers, output.path))
