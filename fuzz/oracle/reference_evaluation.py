"""Runs a reference implementation, and determines which side agrees with it."""

import contextlib
import warnings

import numpy as np
import onnx

from ..programs import dtypes, reference
from ..programs.build import CompiledProgram
from ..programs.convert import get_opset
from ..programs.operators import QUANTIZERS, SOFTMAXES
from ..records.finding import ReferenceSide
from ..targets.jobs import UnfusedJob
from .comparison import Outputs, compute_absolute_error, get_finite_magnitude
from .execution import JobRunner

# onnx.reference loops over elements in Python, so a program with more elements would take minutes.
MAX_ONNX_REFERENCE_ELEMENTS = 200_000
# A reference agrees with a side if its distance to that side is this many times smaller than that between the sides.
AGREEMENT_RATIO = 4


def run_float64_reference(compiled: CompiledProgram) -> Outputs | None:
    """Return the outputs of fusefuzz's own reference, rounded to the output types, or None if it cannot run."""
    try:
        outputs = compiled.program.expected_outputs or reference.evaluate_reference(compiled.program)
    except NotImplementedError, ValueError:
        return None
    return {
        str(index): np.asarray(value).astype(compiled.types[name].dtype)
        for index, (value, name) in enumerate(zip(outputs, compiled.program.outputs))
    }


def run_cpu_reference(runner: JobRunner, compiled: CompiledProgram) -> Outputs | None:
    """Return the unoptimized outputs on the CPU provider, or None if the model does not run there."""
    job = UnfusedJob(compiled.serialized_model, runner.target.select_inputs(compiled.program), use_cpu=True)
    result = runner.run_job(job)
    return None if result.error else result.outputs


def run_onnx_reference(compiled: CompiledProgram, rewritten_model: bytes | None = None) -> Outputs | None:
    """Return the outputs of onnx.reference for `compiled`, or for `rewritten_model` on the same inputs, or None."""
    if sum(np.prod(tensor_type.shape or ()) for tensor_type in compiled.types.values()) > MAX_ONNX_REFERENCE_ELEMENTS:
        return None
    # It applies the opset 13 semantics of these operators at every opset, and would agree with a pass that does too.
    if compiled.program.opset < 13 and any(node.op in SOFTMAXES for node in compiled.program.list_all_nodes()):
        return None
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.ops import load_op

    # It lacks many operators and has defects of its own, so any exception means that there is no result.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"), np.errstate(invalid="warn"):
        # Its QuantizeLinear converts to int32 before it saturates, and is wrong outside that range.
        warnings.filterwarnings("error", "invalid value encountered in cast")
        model = onnx.ModelProto.FromString(rewritten_model) if rewritten_model else compiled.model
        input_names = {info.name for info in model.graph.input}
        inputs = {name: value.copy() for name, value in compiled.inputs.items() if name in input_names}
        # It implements the quantization operators only from opset 19, whose semantics include the earlier ones.
        missing_operators = QUANTIZERS if get_opset(model) < 19 else ()
        backports = [type(name, (load_op("", name),), {"op_domain": ""}) for name in missing_operators]
        outputs = ReferenceEvaluator(model, new_ops=backports).run(None, inputs)
        return {str(index): np.asarray(value) for index, value in enumerate(outputs)}
    return None


def find_correct_side(compiled: CompiledProgram, unfused: Outputs, fused: Outputs) -> ReferenceSide | None:
    """Return the side that a reference agrees with, or None if no reference can run the program."""
    reference_outputs = _run_any_reference(compiled)
    return None if reference_outputs is None else find_agreeing_side(reference_outputs, unfused, fused)


def compute_relative_error(expected: Outputs, actual: Outputs) -> float:
    """Return the maximum error relative to the largest element of its output, or infinity if the shapes differ."""
    if expected.keys() != actual.keys() or any(expected[label].shape != actual[label].shape for label in expected):
        return np.inf
    max_error = 0.0
    for label, expected_value in expected.items():
        is_string = expected_value.dtype.kind == "O"
        actual_value = actual[label].astype(object) if is_string else actual[label]
        if expected_value.size and (is_string or actual_value.dtype.kind in "fiub"):
            scale = get_finite_magnitude(expected_value).max() if dtypes.is_float(expected_value.dtype) else 1.0
            error = compute_absolute_error(expected_value, actual_value).max() / (scale or 1.0)
            max_error = max(max_error, float(error))
    return max_error


def _run_any_reference(compiled: CompiledProgram) -> Outputs | None:
    return run_float64_reference(compiled) or run_onnx_reference(compiled)


def _get_agreement_threshold(unfused: Outputs, fused: Outputs) -> float:
    return min(compute_relative_error(unfused, fused), 1.0) / AGREEMENT_RATIO


def find_agreeing_side(reference_outputs: Outputs, unfused: Outputs, fused: Outputs) -> ReferenceSide:
    threshold = _get_agreement_threshold(unfused, fused)
    if compute_relative_error(unfused, reference_outputs) <= threshold:
        return "unfused"
    return "fused" if compute_relative_error(fused, reference_outputs) <= threshold else "neither"
