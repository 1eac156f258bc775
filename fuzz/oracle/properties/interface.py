"""The optimized model has the inputs and outputs of the original: the same names, order and declared types."""

from collections.abc import Sequence

from ...records.reasons import Symptom
from ...targets.jobs import ExecutionResult
from ...targets.standalone.model_checks import describe_name_change
from ..comparison import describe_shape_mismatch
from ..context import EvaluationContext
from ..verdict import Equivalent, Failed, Verdict
from .property import Property


def check_interface(context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]) -> Verdict:
    change = fused.interface_change
    if not change and fused.output_names is not None:
        change = describe_name_change("outputs", list(context.compiled.program.outputs), fused.output_names)
    # A declared shape that changed along with the actual shape is left to the equivalence property.
    if not change and fused.output_shape_change and not describe_shape_mismatch(context.unfused_outputs, fused.outputs):
        change = fused.output_shape_change
    return Failed(Symptom.WRONG_INTERFACE, change) if change else Equivalent()


INTERFACE = Property("interface", frozenset({Symptom.WRONG_INTERFACE}), check_interface)
