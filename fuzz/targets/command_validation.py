"""Validates the text of a `command:` target."""

from ..programs.errors import UsageError
from .standalone.user_pass.command import split_command

SHELL_OPERATORS = frozenset({"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"})
COMMAND_FORM = '"command:PROGRAM {input} {output}"'


def validate_command(target_name: str) -> None:
    try:
        arguments = split_command(target_name)
    except ValueError as error:
        raise UsageError(f"Cannot split the target {target_name}: {error}. The form is {COMMAND_FORM}.") from None
    for placeholder in ("{input}", "{output}"):
        if not any(placeholder in argument for argument in arguments[1:]):
            raise UsageError(f"The target {target_name} has no {placeholder} argument. The form is {COMMAND_FORM}.")
    if operators := [argument for argument in arguments if argument in SHELL_OPERATORS]:
        raise UsageError(f"The target {target_name} runs without a shell, so it cannot use {operators[0]}.")
