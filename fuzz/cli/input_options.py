"""The options that select the samples of `check` and `compare`."""

import math
from collections.abc import Callable
from pathlib import Path

import click

from .options import Command
from .parameters import DURATION


def _parse_ranges[T: (int, float)](
    parameter: click.Parameter, texts: tuple[str, ...], parse_bound: Callable[[str], T]
) -> dict[str, tuple[T, T]]:
    """A name may contain `:`, as TensorFlow's do, and `=`, which a number cannot."""
    ranges = {}
    for text in texts:
        name, _, bounds = (part.strip() for part in text.rpartition("="))
        low_text, separator, high_text = bounds.partition(":")
        if not name or not bounds:
            raise click.BadParameter(f"{text!r} is not of the form {parameter.metavar}.")
        try:
            low, high = parse_bound(low_text), parse_bound(high_text if separator else low_text)
        except ValueError as error:
            raise click.BadParameter(f"{text!r}: {error}") from None
        if low > high:
            raise click.BadParameter(f"{text!r}: the lower bound is greater than the upper bound.")
        ranges[name] = (low, high)
    return ranges


def _parse_size(text: str) -> int:
    # A dimension of ONNX is an int64, which has up to 19 digits.
    if not text.strip().isdecimal() or len(text.strip()) > 18:
        raise ValueError("the size must be a non-negative integer, or a range such as 1:512.")
    return int(text)


def _parse_value(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("the value must be a finite number, or a range such as -1:1.")
    # A float cannot represent every int64.
    return int(text) if text.strip().lstrip("+-").isdecimal() else value


INPUT_OPTIONS = (
    click.option(
        "--inputs",
        "input_paths",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="One sample: .npz, .npy or a test_data_set_N directory. Default: generated samples.",
    ),
    click.option(
        "--dim",
        "size_ranges",
        multiple=True,
        metavar="NAME=N|LOW:HIGH",
        callback=lambda context, parameter, texts: _parse_ranges(parameter, texts, _parse_size),
        help="The size of a symbolic dimension, or its inclusive range.",
    ),
    click.option(
        "--range",
        "value_ranges",
        multiple=True,
        metavar="INPUT=LOW:HIGH",
        callback=lambda context, parameter, texts: _parse_ranges(parameter, texts, _parse_value),
        help="The inclusive range of an input's generated values, or one value.",
    ),
    click.option(
        "--samples",
        "sample_count",
        type=click.IntRange(min=1),
        metavar="N",
        help="The number of generated samples. Default: one for each variation that applies to the model.",
    ),
    click.option("--seed", type=click.IntRange(min=0), metavar="N", help="The seed of generated samples. Default: 0."),
    click.option(
        "--max-time", "max_seconds", type=DURATION, help="End with the best answer so far. Such as 90s or 2m."
    ),
    click.option("--json", "prints_json", is_flag=True, help="Print one JSON document, and nothing else, on stdout."),
)


def add_input_options(command: Command) -> Command:
    for option in reversed(INPUT_OPTIONS):
        command = option(command)
    return command
