"""`fusefuzz generate`: writes valid programs as files, with the family weights of an unguided campaign."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..programs.build import CompiledProgram
from ..programs.errors import UsageError
from ..records.finding import Reproducer
from ..reports.atomic_files import convert_write_errors, write_directory_atomically
from ..reports.reproducer import create_test_case_files
from ..targets.executor import get_executor
from ..targets.jobs import ExecutionLimits, UnfusedJob
from .config import CampaignConfig
from .round_generation import generate_round
from .rounds import MAX_EMPTY_ROUNDS
from .scheduler import create_unguided_plan


def generate_valid_programs(config: CampaignConfig) -> Iterator[CompiledProgram]:
    """Yield an endless sequence of programs that pass validation and run unfused."""
    executor, plan = get_executor(config.target), create_unguided_plan(config)
    rejected: Counter[str] = Counter()
    empty_round_count = 0
    for round_index in itertools.count():
        generated_round = generate_round(config, executor.target_info.max_opset, round_index, plan, rejected)
        programs = [program.generated.compiled for program in generated_round]
        jobs = [UnfusedJob(compiled.serialized_model, compiled.inputs) for compiled in programs]
        valid_programs = [
            compiled
            for compiled, result in zip(programs, executor.run_jobs(jobs, ExecutionLimits()))
            if not result.error and compiled.matches_declared_shapes(result.outputs)
        ]
        empty_round_count = 0 if valid_programs else empty_round_count + 1
        if empty_round_count >= MAX_EMPTY_ROUNDS:
            raise UsageError(f"No valid program was generated (rejected: {dict(rejected) or 'none runs unfused'}).")
        yield from valid_programs


def write_programs(config: CampaignConfig, program_count: int, output_directory: Path) -> None:
    with convert_write_errors(output_directory):
        if output_directory.exists() and any(path.name.isdigit() for path in output_directory.iterdir()):
            raise UsageError(
                f"{output_directory} already contains programs, which are never overwritten. Choose another --out."
            )
        for index, compiled in zip(range(program_count), generate_valid_programs(config)):
            files = create_test_case_files(Reproducer(compiled.serialized_model, compiled.inputs))
            write_directory_atomically(output_directory / str(index), files, output_directory)
