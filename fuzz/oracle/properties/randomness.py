"""A random output keeps its distribution: it still varies between runs, and independent samples stay independent."""

from collections.abc import Sequence

import onnx
import onnx.inliner

from ...programs.build import CompiledProgram
from ...programs.operators import RANDOM
from ...programs.random_operators import find_random_nodes, has_random_operator
from ...records.reasons import Symptom
from ...targets.jobs import ExecutionResult, FusedJob, UnfusedJob
from ...targets.standalone.randomness import RANDOMNESS_RUN_COUNT, describe_lost_randomness
from ..comparison import Outputs, compare_output, compute_absolute_error, describe_shape_mismatch
from ..context import EvaluationContext
from ..envelope import ROUNDING_MARGIN
from ..fixed_samples import add_random_seeds, fix_random_samples
from ..verdict import Equivalent, Failed, Verdict, has_symptom
from .property import Property

# The run count is this budget divided by the size of the program, which keeps the runs to about a second.
ELEMENT_BUDGET = 50_000_000
# Dispatching a node costs about as much as computing this many elements.
ELEMENTS_PER_NODE = 1000
# Every output element of every run is sent to the client, which costs more than computing it.
OUTPUT_ELEMENT_COST = 10
# Enough to show that an output no longer varies.
MIN_RUN_COUNT = 8


def check_randomness(context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]) -> Verdict:
    if fused.error or not has_random_operator(context.compiled.program):
        return Equivalent()
    if not find_random_nodes(context.inlined_program.program):
        return Equivalent()
    detail, optimized_model = _compare_distributions(context, context.effective_program, disabled_passes)
    # onnxruntime's Dropout reseeds a linear generator with consecutive numbers, so its masks are correlated in a way
    # that drifts from run to run. With seeds, both sides have the same drift.
    if detail and (seeded := add_random_seeds(context.effective_program, {"Dropout"})) is not context.effective_program:
        detail = _compare_distributions(context, seeded, disabled_passes)[0]
    detail = detail or _describe_removed_operators(context, fused.optimized_model or optimized_model)
    return Failed(Symptom.RANDOMNESS_LOST, detail) if detail else _compare_with_added_seeds(context, disabled_passes)


def _compare_distributions(
    context: EvaluationContext, compiled: CompiledProgram, disabled_passes: Sequence[str]
) -> tuple[str, bytes | None]:
    """Return how the distributions of the two sides differ or "", and the optimized model."""
    model, inputs, run_count = compiled.serialized_model, compiled.inputs, _select_run_count(context)
    fused_job = FusedJob(model, inputs, disabled_passes, None, return_optimized_model=True, run_count=run_count)
    unfused, fused = context.runner.run_jobs([UnfusedJob(model, inputs, run_count=run_count), fused_job])
    runs = [[result.outputs, *result.later_outputs] for result in (unfused, fused)]
    # A later sample can be invalid for the model, such as an index that is out of range.
    if unfused.error or fused.error or not describe_lost_randomness(*runs):
        return "", fused.optimized_model
    return describe_lost_randomness(
        runs[0], runs[1], _measure_tolerances(context, disabled_passes)
    ), fused.optimized_model


def _compare_with_added_seeds(context: EvaluationContext, disabled_passes: Sequence[str]) -> Verdict:
    """Detect a rewrite of a random operator that changes its distribution too little for the statistical tests."""
    if context.target.spec.is_runtime:
        return Equivalent()
    seeded = add_random_seeds(context.effective_program)
    if seeded is context.effective_program:
        return Equivalent()
    result = context.runner.run_job(FusedJob(seeded.serialized_model, seeded.inputs, disabled_passes, None))
    if not result.optimized_model:
        return Equivalent()
    # A rewriter may drop a seed that the user's model never had, and the samples then say nothing.
    optimized_nodes = _find_random_nodes(result.optimized_model)
    if not all(any(attribute.name == "seed" for attribute in node.attribute) for node in optimized_nodes):
        return Equivalent()
    verdict = context.evaluate_variant(seeded, context.options, disabled_passes)
    return verdict if has_symptom(verdict, Symptom.WRONG_VALUE) else Equivalent()


def _select_run_count(context: EvaluationContext) -> int:
    program = context.inlined_program.program
    cost = ELEMENTS_PER_NODE * len(program.list_all_nodes())
    cost += sum(value.size for value in program.get_inputs_and_weights().values())
    cost += OUTPUT_ELEMENT_COST * sum(value.size for value in context.unfused_outputs.values())
    return max(MIN_RUN_COUNT, min(RANDOMNESS_RUN_COUNT, ELEMENT_BUDGET // cost))


def _measure_tolerances(context: EvaluationContext, disabled_passes: Sequence[str]) -> dict[str, float]:
    """Return the error of each output with equal samples. The equivalence property has accepted that error."""
    compiled = context.fixed_samples.compiled
    model, inputs = compiled.serialized_model, context.target.select_inputs(compiled.program)
    unfused, fused = context.runner.run_jobs([UnfusedJob(model, inputs), FusedJob(model, inputs, disabled_passes)])
    return {
        label: ROUNDING_MARGIN * float(compute_absolute_error(value, fused.outputs[label]).max(initial=0))
        for label, value in unfused.outputs.items()
        if label in fused.outputs and value.shape == fused.outputs[label].shape
    }


def _describe_removed_operators(context: EvaluationContext, optimized_model: bytes | None) -> str:
    """Detect the loss of one random operator among several, which a few runs or a larger noise would hide."""
    if not optimized_model:
        return ""
    remaining_count = len(_find_random_nodes(optimized_model))
    if remaining_count >= len(find_random_nodes(context.inlined_program.program)):
        return ""
    effective_count = _count_effective_samples(context)
    if remaining_count >= effective_count:
        return ""
    return f"the outputs depend on {effective_count} random operators, but the optimized model has {remaining_count}"


def _find_random_nodes(serialized_model: bytes) -> list[onnx.NodeProto]:
    model = onnx.ModelProto.FromString(serialized_model)
    nodes = list((onnx.inliner.inline_local_functions(model) if model.functions else model).graph.node)
    for node in nodes:
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
    return [node for node in nodes if node.op_type in RANDOM or (node.op_type == "Dropout" and len(node.input) > 2)]


def _count_effective_samples(context: EvaluationContext) -> int:
    """Return how many random operators change an output by more than rounding when only their samples change."""
    compiled, input_names = context.fixed_samples
    # Operators with one seed draw equal samples, so a target may merge them.
    seeds = [node.attrs.get("seed", node) for node in find_random_nodes(context.inlined_program.program)]
    inputs = context.target.select_inputs(compiled.program)
    expected = context.runner.run_job(UnfusedJob(compiled.serialized_model, inputs)).outputs
    effective_seeds = set()
    other_inputs = fix_random_samples(context.effective_program, seed=1).compiled.inputs
    for names, seed in zip(input_names, seeds):
        changed_inputs = inputs | {name: other_inputs[name] for name in names}
        result = context.runner.run_job(UnfusedJob(compiled.serialized_model, changed_inputs))
        if not result.error and _differ_beyond_rounding(context, expected, result.outputs):
            effective_seeds.add(seed)
    return len(effective_seeds)


def _differ_beyond_rounding(context: EvaluationContext, expected: Outputs, actual: Outputs) -> bool:
    return bool(describe_shape_mismatch(expected, actual)) or any(
        compare_output(label, value, actual[label], context.target, thorough=False).mismatch_mask.any()
        for label, value in expected.items()
    )


RANDOMNESS = Property("randomness", frozenset({Symptom.RANDOMNESS_LOST}), check_randomness)
