"""Examples of valid programs that crash the runtime without optimization: bugs of a kernel, and not findings."""

import contextlib
import zlib
from dataclasses import dataclass
from typing import Any

from ..oracle.execution import JobRunner
from ..programs import edits
from ..programs.build import CompiledProgram
from ..programs.errors import RejectionError
from ..records.finding import Reproducer
from ..records.reasons import Symptom
from ..strategies.generation import compile_generated_program
from ..strategies.program_seed import ProgramSeed
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import UnfusedJob
from ..triage.failure_key import normalize_message


@dataclass(frozen=True)
class CrashExample:
    # The directory name. Two crashes have the same one if their operators and normalized messages are equal.
    name: str
    reproducer: Reproducer
    # The content of example.json.
    metadata: dict[str, Any]


def create_crash_example(runner: JobRunner, compiled: CompiledProgram, seed: ProgramSeed, message: str) -> CrashExample:
    operator, smallest = _find_crashing_node(runner, compiled) or ("program", compiled)
    # A local function may have any name, and the result must be a directory name.
    prefix = operator if operator.isalnum() else "function"
    name = f"{prefix}-{zlib.crc32(normalize_message(message).encode()):08x}"
    metadata = {"operator": operator, "detail": message, "seed": str(seed)}
    return CrashExample(name, Reproducer(smallest.serialized_model, smallest.inputs), metadata)


def _find_crashing_node(runner: JobRunner, compiled: CompiledProgram) -> tuple[str, CompiledProgram] | None:
    """Return the operator of the first node that crashes with only its ancestors, and the program of those nodes."""
    with contextlib.suppress(DeadlineExceededError):
        for node in compiled.program.nodes:
            program = compiled.program.copy()
            program.outputs = [name for name in node.outputs if name]
            edits.remove_dead_code(program)
            with contextlib.suppress(RejectionError):
                candidate = compile_generated_program(program)
                if runner.run_job(UnfusedJob(candidate.serialized_model, candidate.inputs)).error == Symptom.CRASH:
                    return node.op, candidate
    return None
