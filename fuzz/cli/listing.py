"""`fusefuzz list`."""

import importlib.util

import click

from ..targets.registry import COMMAND_SPEC, TARGET_SPECS, USER_PASS_SPEC
from .options import TargetOptions, add_target_options


@click.command("list")
@click.argument("subject", type=click.Choice(["families", "passes", "targets"]))
@add_target_options()
def run_list_command(subject: str, target_options: TargetOptions) -> None:
    """List the families, the passes of a target, or the targets."""
    from ..reports.terminal import Terminal
    from ..targets.executor import get_executor
    from ..targets.target import Target

    terminal = Terminal()
    if subject == "families":
        from ..strategies.registry import FAMILIES

        descriptions = {name: family.description for name, family in FAMILIES.items()}
    elif subject == "targets":
        descriptions = _describe_targets()
    else:
        descriptions = dict.fromkeys(get_executor(Target(**target_options)).target_info.passes, "")
        if not descriptions:
            terminal.print_message("This target has no passes that can be disabled individually.")
    name_width = max(map(len, descriptions), default=0)
    for name, description in descriptions.items():
        terminal.print_message(f"{name:{name_width}}  {description}".rstrip())


def _describe_targets() -> dict[str, str]:
    descriptions = {}
    for name, spec in TARGET_SPECS.items():
        is_installed = importlib.util.find_spec(spec.required_module)
        descriptions[name] = spec.description + ("" if is_installed else f' (pip install "fusefuzz[{spec.extra}]")')
    return descriptions | {"file.py:name": USER_PASS_SPEC.description, "command:...": COMMAND_SPEC.description}
