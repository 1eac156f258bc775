"""Renders templates, and escapes users' text so that it is never interpreted as markup."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ..records.finding import Finding
from ..records.issue import get_severity
from ..targets.registry import get_target_spec
from .replay_command import format_replay_command


def render_template(name: str, **variables: Any) -> bytes:
    """Render templates/<name>.jinja."""
    return replace_control_characters(_get_environment().get_template(f"{name}.jinja").render(variables)).encode()


def escape_markdown(text: object) -> str:
    """Return `text` on one line, with every Markdown metacharacter escaped."""
    return re.sub(r"([\\`*_\[\]<>|&#~!@$])", r"\\\1", " ".join(str(text).split()))


def format_code_block(text: str, language: str = "") -> str:
    """Return a Markdown code block whose fence is longer than any run of backticks in `text`."""
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def replace_control_characters(text: str) -> str:
    """Replace the characters that XML forbids or that a terminal would interpret."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def format_workaround(finding: Finding) -> str:
    """Return the setting that avoids the bug, or "" if there is none."""
    spec = get_target_spec(finding.target)
    passes = finding.culprit if finding.workaround is None else finding.workaround
    if not passes or spec.is_user_pass:
        return ""
    if spec.is_baseline_runtime:
        return f"disabled_optimizers={[*finding.disable, *passes]}".replace("'", '"')
    return f"disable {', '.join(passes)}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja", "xml.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"markdown": escape_markdown, "code_block": format_code_block, "python_literal": ascii}
    environment.globals |= {
        function.__name__: function for function in (format_replay_command, format_workaround, get_severity)
    }
    return environment
