"""Constructs findings and their reproducers."""

import dataclasses

from msgspec.structs import replace

from ..oracle.comparison import get_output_name
from ..oracle.fixed_samples import add_random_seeds, fix_random_samples
from ..oracle.verdict import Failed
from ..programs.build import CompiledProgram
from ..programs.program import Program
from ..records.finding import Finding, Reproducer
from ..records.reasons import Symptom
from ..strategies.program_seed import ProgramSeed
from ..targets.cpu_features import get_instruction_sets
from ..targets.target import Target, TargetInfo
from .diagnostics import MAX_REPORTED_NODES, Diagnostics
from .pipeline import TriageResult
from .rewrite import list_operators
from .signature import Signature, compute_finding_id, create_profile

# The text of a program has about one line each for a node, its input and its weight.
MAX_PROGRAM_LINES = 3 * MAX_REPORTED_NODES
# Hashed into the id of an unreduced finding, which has no rewrite or conditions yet.
UNREDUCED_PART = "unreduced"


def create_finding(
    target: Target,
    target_info: TargetInfo,
    result: TriageResult,
    diagnostics: Diagnostics,
    *,
    seed: ProgramSeed | None = None,
    workaround: list[str] | None = None,
) -> Finding:
    """`seed` is given for a generated program, and `workaround` for a user's model."""
    program, failure = result.compiled.program, result.failure
    signature = result.signature or Signature(create_profile(result.compiled, failure))
    culprit = result.culprit
    if not culprit and failure.symptom != Symptom.REFERENCE_MISMATCH and _has_one_pass(target, target_info):
        culprit = list(target_info.passes)
    if not signature.passes:
        signature = dataclasses.replace(signature, passes=tuple(target.spec.normalize_pass_names(culprit)))
    return Finding(
        id=compute_finding_id(target, signature, () if result.is_reduced else [UNREDUCED_PART]),
        symptom=failure.symptom,
        culprit=culprit,
        operators=list_operators(program),
        conditions=[condition.text for condition in signature.conditions],
        detail=failure.detail,
        difference=failure.difference,
        excuse=failure.tolerance_reason,
        reference=diagnostics.correct_side,
        seed=str(seed) if seed else None,
        family=seed.family if seed else None,
        shrunk=result.is_reduced,
        program=_format_program(program),
        nodes=len(program.list_all_nodes()),
        graph=[(node.op, node.get_referenced_names(), node.outputs) for node in program.nodes[:MAX_REPORTED_NODES]],
        optimized_graph=diagnostics.optimized_graph,
        target=target.absolute_name,
        target_version=target_info.version,
        level=target.level,
        session_config=dict(target.session_config),
        disable=list(target.disable),
        atol=target.atol,
        rtol=target.rtol,
        python=target.python,
        timeout=target.timeout,
        provider=target_info.provider,
        provider_library=str(target.provider_library) if target.provider_library else None,
        provider_options=dict(target.provider_options),
        precision=target.precision,
        custom_op_libraries=list(map(str, target.custom_op_libraries)),
        traceback=failure.traceback,
        seen_once=failure.was_seen_once,
        environment={
            "onnxruntime": target_info.runtime_version,
            "python": target_info.python_version,
            "platform": target_info.platform,
            "machine": target_info.machine,
            "processor": " ".join(get_instruction_sets()),
        },
        workaround=workaround,
        traits=signature.list_parts(),
    )


def refresh_known_finding(
    stored: Finding, target: Target, target_info: TargetInfo, compiled: CompiledProgram, failure: Failed
) -> Finding:
    """Return a finding with the identity of `stored`, and the failure and environment of a new run."""
    result = TriageResult(compiled, failure, stored.culprit)
    return replace(
        create_finding(target, target_info, result, Diagnostics(stored.optimized_graph, stored.reference)),
        id=stored.id,
        conditions=stored.conditions,
        traits=stored.traits,
        seed=stored.seed,
        family=stored.family,
        shrunk=stored.shrunk,
        known=True,
    )


def apply_signature(finding: Finding, signature: Signature) -> Finding:
    """Return `finding` with the culprit and conditions of its recomputed `signature`."""
    return replace(
        finding,
        culprit=list(signature.culprit) or finding.culprit,
        conditions=[condition.text for condition in signature.conditions],
        traits=signature.list_parts(),
    )


def create_reproducer(target: Target, compiled: CompiledProgram, failure: Failed | None = None) -> Reproducer:
    if failure and failure.has_fixed_samples:
        compiled = fix_random_samples(compiled).compiled
    elif failure and failure.difference:
        compiled = add_random_seeds(compiled)
    reproducer = Reproducer(compiled.serialized_model, target.select_inputs(compiled.program))
    if not (failure and failure.symptom == Symptom.NONDETERMINISTIC and failure.evidence):
        return reproducer
    names = compiled.program.outputs
    outputs = {get_output_name(label, names): value for label, value in failure.evidence.outputs.items()}
    reproducer = replace(reproducer, preceding_models=failure.recurrence.preceding_models if failure.recurrence else ())
    return replace(reproducer, observed_outputs=outputs, observed_model=failure.evidence.optimized_model)


def _has_one_pass(target: Target, target_info: TargetInfo) -> bool:
    """The two sides then differ in nothing else, so that pass is the culprit even if bisection did not finish."""
    return target.spec.is_user_pass and len(target_info.passes) == 1


def _format_program(program: Program) -> str:
    lines = repr(program).splitlines()
    return "\n".join(lines if len(lines) <= MAX_PROGRAM_LINES else [*lines[:MAX_PROGRAM_LINES], "..."])
