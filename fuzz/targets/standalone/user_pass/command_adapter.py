"""The adapter for a `command:` target."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from ..protocol import CRASH, LOAD_ERROR, ExecutionError, Job, Reply
from ..rewriter import RewriterAdapter
from ..runtime import Runtime
from ..structure import has_structure_changed
from .code_scan import select_operator_names
from .command import CommandCrashError, CommandError, probe_command, run_command, split_command

# A capitalized word between quotes in a script, or between null bytes in an executable.
STRING_LITERAL_PATTERN = re.compile(rb"""["'\0]([A-Z]\w{1,40})(?=["'\0])""")


class CommandAdapter(RewriterAdapter):
    def __init__(self, runtime: Runtime, settings: dict[str, Any]) -> None:
        self._name: str = settings["attribute"]
        self._arguments = split_command(settings["name"])
        executable = shutil.which(self._arguments[0])
        if not executable:
            raise FileNotFoundError(f"{self._arguments[0]} is not an executable file, and is not on PATH")
        self._arguments[0] = executable
        probe_command(self._arguments, settings["timeout"])
        # A command has no version number, so a hash of its executable and scripts is used.
        contents = [Path(path).read_bytes() for path in self._arguments if os.path.isfile(path)]
        version = hashlib.sha256(b"".join(contents)).hexdigest()[:10]
        # The executable of a command with a script is an interpreter.
        strings = STRING_LITERAL_PATTERN.findall(b"".join(contents[1:] or contents))
        self._operators = select_operator_names(text.decode() for text in strings)
        super().__init__(runtime, self, version, settings)

    def describe_target(self) -> Reply:
        hints = json.dumps({"operators": self._operators})
        return {**super().describe_target(), "referenced_operators": self._operators, "pass_hints": hints}

    def list_passes(self) -> list[str]:
        return [self._name]

    def optimize_model(self, model: onnx.ModelProto, disabled_passes: Sequence[str]) -> onnx.ModelProto:
        try:
            return model if disabled_passes else run_command(self._arguments, model)
        except CommandCrashError as error:
            raise ExecutionError(CRASH, str(error)) from None
        except CommandError as error:
            raise ExecutionError(LOAD_ERROR, str(error)) from None

    def run_fused(self, job: Job, reply: Reply) -> None:
        try:
            super().run_fused(job, reply)
        except ExecutionError:
            reply["fired_passes"] = [] if job["disabled_passes"] else [self._name]
            raise

    def _trace_passes(self, job: Job, original: onnx.ModelProto, optimized: onnx.ModelProto) -> tuple[bool, list[str]]:
        has_changed = has_structure_changed(original, optimized)
        return has_changed, [self._name] if has_changed else []


create_adapter = CommandAdapter
