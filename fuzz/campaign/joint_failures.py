"""Failures that need several programs in one graph, such as a name that a pass generates once for each match."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..oracle.evaluator import EvaluationRequest, Evaluator, ProgramEvaluator
from ..oracle.verdict import Failed, Verdict
from ..programs.build import CompiledProgram, compile_program
from ..programs.errors import RejectionError
from ..programs.program import Program
from ..records.reasons import Symptom
from ..targets.jobs import ExecutionResult


@dataclass(frozen=True)
class JointFailure(Failed):
    """The failure of `compiled`, which joins programs that each pass alone. No program seed generates it."""

    compiled: CompiledProgram = field(kw_only=True, repr=False, compare=False)


def get_failing_program(verdict: Verdict, generated: CompiledProgram) -> CompiledProgram:
    """Return the program that `verdict` describes, given the `generated` program that it was recorded for."""
    return verdict.compiled if isinstance(verdict, JointFailure) else generated


def evaluate_jointly(
    evaluator: Evaluator, programs: Sequence[CompiledProgram], fused: ExecutionResult | None = None
) -> JointFailure | None:
    """Return the failure of `programs` as one graph, or None. `fused` is its fused result, if the caller has it."""
    try:
        compiled = compile_program(_join_programs([entry.program for entry in programs]))
    except RejectionError:
        return None
    verdict = ProgramEvaluator(evaluator, EvaluationRequest(compiled), fused).evaluate()
    # The timeout is that of one program, so a slow target may exceed it on several without a defect.
    if not isinstance(verdict, Failed) or verdict.symptom == Symptom.HANG:
        return None
    return JointFailure(**vars(verdict), compiled=compiled)


def minimize_joint_failure(
    evaluator: Evaluator, programs: dict[int, CompiledProgram], failure: JointFailure
) -> tuple[int, JointFailure]:
    """Remove the programs that `failure` does not need. Return the index of one that remains, and the new failure."""
    indices = list(programs)
    chunk_size = len(indices) // 2
    while chunk_size:
        for start in reversed(range(0, len(indices), chunk_size)):
            remaining = indices[:start] + indices[start + chunk_size :]
            smaller = evaluate_jointly(evaluator, [programs[index] for index in remaining]) if remaining[1:] else None
            if smaller:
                indices, failure = remaining, smaller
        chunk_size //= 2
    return indices[0], failure


def _join_programs(programs: Sequence[Program]) -> Program:
    """The programs have equal opsets and distinct value names, and at most one has functions."""
    joined = programs[0].copy()
    for index, program in enumerate(programs[1:], start=1):
        joined.nodes += [node.copy() for node in program.nodes]
        joined.weights |= program.weights
        joined.inputs |= program.inputs
        joined.outputs += program.outputs
        joined.type_hints |= program.type_hints
        joined.functions += program.functions
        joined.has_value_info |= program.has_value_info
        # A name such as "batch" has another size in each program.
        joined.symbolic_dims |= {
            name: tuple(f"{size}_{index}" if isinstance(size, str) else size for size in dims)
            for name, dims in program.symbolic_dims.items()
        }
    return joined
