"""Options that several commands share."""

import functools
import os
import shutil
from collections.abc import Callable
from typing import Any

import click

from ..targets.registry import LEVELS, PRECISIONS
from .parameters import DURATION, PATH

Command = Callable[..., None]
# The fields of `Target` that the user gave on the command line.
TargetOptions = dict[str, Any]

TARGET_FIELDS = (
    "name",
    "python",
    "level",
    "session_config",
    "disable",
    "atol",
    "rtol",
    "timeout",
    "precision",
    "custom_op_libraries",
    "provider",
    "provider_options",
    "provider_library",
)


family_option = click.option(
    "--family",
    "family_names",
    multiple=True,
    metavar="NAME",
    help="A family, or file.py:name for your own. Default: all.",
)
around_option = click.option(
    "--around",
    "seed_model_paths",
    multiple=True,
    type=PATH,
    metavar="MODEL",
    help="Mutate this model, or the findings in this directory.",
)
seed_option = click.option("--seed", type=int, help="Generate the same programs again. Default: a random seed.")
known_option = click.option(
    "--known", "known_findings_path", type=PATH, metavar="FILE", help="Findings in this file do not fail the job."
)
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["high", "medium", "low"], case_sensitive=False),
    default="low",
    help="The lowest severity that gives exit status 1. Default: low, which is every new finding.",
)
strict_option = click.option("--strict", is_flag=True, help="Report tolerated differences as findings.")
out_option = click.option(
    "--out", "output_directory", type=PATH, metavar="DIR", help="Default: a new directory under fusefuzz-out/."
)


def parse_key_value_pairs(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    pairs = {}
    for text in values:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise click.BadParameter(f"{text!r} is not of the form {parameter.metavar}.")
        pairs[key] = value
    return tuple(pairs.items())


def add_target_options(*, multiple_interpreters: bool = False) -> Callable[[Command], Command]:
    """Return a decorator that adds an option for each of TARGET_FIELDS.

    The command receives those that were given as the dict `target_options`.
    """
    decorators = [
        click.option("--target", "name", metavar="NAME", help="See `list targets`; or your pass, as file.py:name."),
        click.option(
            "--python",
            metavar="EXE",
            multiple=multiple_interpreters,
            callback=resolve_interpreters,
            help="Test this interpreter's onnxruntime.",
        ),
        click.option("--level", metavar="|".join(LEVELS), type=click.Choice(LEVELS), help="Default: all."),
        click.option(
            "--session-config",
            metavar="KEY=VALUE",
            multiple=True,
            callback=parse_key_value_pairs,
            help="An onnxruntime session configuration entry, for both sides.",
        ),
        click.option("--disable", metavar="PASS", multiple=True, help="Disable a pass."),
        click.option(
            "--atol", metavar="X", type=float, help="With --rtol: a fixed tolerance instead of the rounding envelope."
        ),
        click.option("--rtol", metavar="X", type=float, help="See --atol."),
        click.option(
            "--timeout",
            type=DURATION,
            help="The limit for one program on one side, past which it is a hang. Default: 5s, or 60s for your model.",
        ),
        click.option(
            "--precision",
            metavar="|".join(PRECISIONS),
            type=click.Choice(PRECISIONS),
            help="The target lowers precision on purpose: tolerate rounding to this type.",
        ),
        click.option(
            "--custom-op-library",
            "custom_op_libraries",
            metavar="PATH",
            multiple=True,
            help="A native library of custom operators, which onnxruntime loads on both sides.",
        ),
        click.option("--provider", metavar="NAME", help="The execution provider of both sides. Default: the CPU."),
        click.option(
            "--provider-option",
            "provider_options",
            metavar="KEY=VALUE",
            multiple=True,
            callback=parse_key_value_pairs,
            help="An option of that provider.",
        ),
        click.option("--provider-library", metavar="PATH|MODULE", help="The plugin that contains that provider."),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call_with_target_options(**options: Any) -> None:
            values = {field: options.pop(field) for field in TARGET_FIELDS}
            command(target_options={key: value for key, value in values.items() if value not in (None, ())}, **options)

        decorated: Command = call_with_target_options
        for decorator in reversed(decorators):
            decorated = decorator(decorated)
        return decorated

    return decorate


def resolve_interpreters(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_resolve_interpreter, value))
    return _resolve_interpreter(value) if value else value


def _resolve_interpreter(name: str) -> str:
    """Return an absolute path, so that a printed replay command works in any directory.

    Symbolic links are not resolved, because the location of the link selects the virtual environment.
    """
    path = shutil.which(os.path.expanduser(name))
    return os.path.abspath(path) if path else name
