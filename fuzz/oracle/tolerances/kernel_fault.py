"""The tolerance rule for a defect of a kernel, which is no defect of the pass whose result uses that kernel."""

from collections.abc import Iterator

import numpy as np
import onnx

from ...programs.convert import get_opset
from ...programs.program import Array
from ...programs.schemas import get_schema
from ...targets.jobs import UnfusedJob
from ..comparison import OutputComparison, Outputs, are_outputs_identical, compute_absolute_error
from ..reference_evaluation import AGREEMENT_RATIO, run_float64_reference, run_onnx_reference
from .experiments import explains_anything
from .rule import Discrepancy, Explanation

# Each operand costs a run of onnxruntime and of onnx.reference. A model with more is not cleared.
MAX_TESTED_OPERANDS = 200


def explain_kernel_fault(discrepancy: Discrepancy) -> Explanation:
    """Explain the elements on which a reference shows that onnxruntime, and not the target, is wrong."""
    context, spec = discrepancy.context, discrepancy.context.target.spec
    if spec.is_baseline_runtime:
        return {}
    compiled, actual = context.effective_program, discrepancy.actual
    # The float64 reference refuses what it does not implement, so it can also overrule the unfused side.
    explanation = _find_agreement(discrepancy, run_float64_reference(compiled), actual.outputs)
    if explains_anything(discrepancy, explanation) or not isinstance(compiled.serialized_model, bytes):
        return explanation
    original_outputs = run_onnx_reference(compiled)
    if spec.is_runtime:
        # Two independent implementations agree with each other, against onnxruntime.
        explanation = _find_agreement(discrepancy, original_outputs, actual.outputs)
        return _confirm_kernel_fault(discrepancy, explanation, compiled.serialized_model, context.unfused_outputs)
    original = _find_agreement(discrepancy, original_outputs, context.unfused_outputs)
    if not actual.optimized_model or not explains_anything(discrepancy, original):
        return {}
    rewritten_outputs = run_onnx_reference(compiled, actual.optimized_model)
    rewritten = _find_agreement(discrepancy, rewritten_outputs, context.unfused_outputs)
    explanation = {label: original[label] & rewritten[label] for label in original.keys() & rewritten.keys()}
    return _confirm_kernel_fault(discrepancy, explanation, actual.optimized_model, actual.outputs)


def _find_agreement(discrepancy: Discrepancy, reference_outputs: Outputs | None, outputs: Outputs) -> Explanation:
    """Return the elements of `outputs` that are far nearer to the reference than the two sides are to each other."""
    comparisons = {comparison.label: comparison for comparison in discrepancy.comparisons}
    explanation: dict[str, Array | bool] = {}
    for label in discrepancy.labels:
        reference_value, value = (reference_outputs or {}).get(label), outputs[label]
        if reference_value is None or reference_value.shape != value.shape:
            continue
        reference_value = reference_value.astype(value.dtype)
        error = compute_absolute_error(reference_value, value)
        if label in comparisons:
            explanation[label] = np.asarray(error <= _get_agreement_threshold(comparisons[label]))
        elif not error.any() or (value.dtype.kind == "f" and np.allclose(reference_value, value, 1e-3, 1e-5, True)):
            explanation[label] = True
    return explanation


def _get_agreement_threshold(comparison: OutputComparison) -> Array:
    finite_error = np.where(np.isfinite(comparison.absolute_error), comparison.absolute_error, 0)
    return np.asarray(np.maximum(finite_error / AGREEMENT_RATIO, comparison.tolerance))


def _confirm_kernel_fault(
    discrepancy: Discrepancy, explanation: Explanation, model: bytes, outputs: Outputs
) -> Explanation:
    """Keep `explanation` if onnxruntime repeats `outputs` for `model`, and the reference reads all that it reads."""
    if not explains_anything(discrepancy, explanation):
        return {}
    context, proto = discrepancy.context, onnx.ModelProto.FromString(model)
    input_names = {info.name for info in proto.graph.input}
    inputs = {name: value for name, value in context.inputs.items() if name in input_names}
    if not are_outputs_identical(outputs, context.runner.run_job(UnfusedJob(model, inputs)).outputs):
        return {}
    reference_outputs = run_onnx_reference(context.effective_program, model) or {}
    for index, variant in enumerate(_remove_each_operand(proto)):
        if index == MAX_TESTED_OPERANDS:
            return {}
        result = context.runner.run_job(UnfusedJob(variant, inputs))
        if not result.error and not are_outputs_identical(outputs, result.outputs):
            variant_outputs = run_onnx_reference(context.effective_program, variant)
            if variant_outputs and are_outputs_identical(reference_outputs, variant_outputs):
                return {}
    return explanation


def _remove_each_operand(model: onnx.ModelProto) -> Iterator[bytes]:
    """Yield `model` without each attribute in turn, and without each optional input."""
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    for node in nodes:
        original = node.SerializeToString()
        subgraphs = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        if subgraphs:
            nodes += [inner for subgraph in subgraphs for inner in subgraph.node]
            continue
        for index in range(len(node.attribute)):
            del node.attribute[index]
            yield model.SerializeToString()
            node.ParseFromString(original)
        for index in _find_optional_inputs(model, node):
            node.input[index] = ""
            yield model.SerializeToString()
            node.ParseFromString(original)


def _find_optional_inputs(model: onnx.ModelProto, node: onnx.NodeProto) -> list[int]:
    optional_indices = get_schema(node.op_type, get_opset(model), node.domain).optional_inputs
    return [index for index, name in enumerate(node.input) if name and index in optional_indices]
