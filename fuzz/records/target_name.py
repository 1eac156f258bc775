"""The text of `--target`, as a finding stores it."""

import re
from pathlib import PureWindowsPath

COMMAND_PREFIX = "command:"
# A word of a command line, which may be quoted.
WORD_PATTERN = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
# A command is named after the script or module that one of these runs.
LAUNCHER_PATTERN = re.compile(r"python[\d.]*|py|uv|run|node|java|sh|bash|env")


def is_command(target_name: str) -> bool:
    return target_name.startswith(COMMAND_PREFIX)


def get_target_label(target_name: str) -> str:
    """Return the name without a file path, a module or arguments, which is the same on every machine."""
    if not is_command(target_name):
        return target_name.rpartition(":")[2]
    words = [word.strip("\"'") for word in WORD_PATTERN.findall(target_name.removeprefix(COMMAND_PREFIX))]
    # A Windows path accepts both separators.
    stems = [PureWindowsPath(word).stem for word in words if not word.startswith("-")]
    programs = (stem for stem in stems if re.fullmatch(r"[\w.+ -]+", stem) and not LAUNCHER_PATTERN.fullmatch(stem))
    return next(programs, "command")
