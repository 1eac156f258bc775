"""The tolerance rules for a target that computes 64-bit types in 32 bits."""

import numpy as np

from ...programs import dtypes, edits
from ...programs.program import Array, DType, Node
from ...records.reasons import Symptom
from ..perturbation.substitution import SubstitutionBuilder
from . import experiments
from .rule import Discrepancy, Explanation

# By dtype kind, the type in which a target with `narrows_types` computes 64-bit values and uint32.
NARROWED_TYPES = {"f": dtypes.FLOAT32, "i": np.dtype("int32"), "u": np.dtype("int32")}
# The product of two values below this fits in int32.
MAX_NARROW_MAGNITUDE = 1 << 15


def explain_narrowed_types(discrepancy: Discrepancy) -> Explanation:
    """The target computes in 32 bits, and the element depends on a value that does not fit."""
    wide_names = _find_wide_values(discrepancy)

    def substitute(builder: SubstitutionBuilder, node: Node) -> None:
        def select_wide(name: str, x: str) -> str:
            return builder.select_outside(x, *_get_narrowed_limits(builder.types[name].dtype))

        experiments.replace_values(builder, node, wide_names, select_wide)

    nodes = experiments.find_adjacent_nodes(discrepancy, wide_names) if wide_names else []
    return experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, substitute))


def fails_on_narrowed_types(discrepancy: Discrepancy) -> bool:
    """The target fails to run, and no longer does once the inputs and constants fit in 32 bits."""
    wide_names = _find_wide_values(discrepancy)
    if not wide_names or discrepancy.actual.error != Symptom.RUN_ERROR:
        return False
    variant = experiments.edit_tensors(discrepancy, _make_narrow)
    return variant is not None and experiments.passes_without_cause(discrepancy, "narrowed-type", variant)


def _make_narrow(name: str, value: Array) -> Array:
    return np.fmod(value, MAX_NARROW_MAGNITUDE) if _is_narrowed(value.dtype) else value


def _is_narrowed(dtype: DType) -> bool:
    return dtype.kind in NARROWED_TYPES and (dtype.itemsize == 8 or dtype == np.uint32)


def _get_narrowed_limits(dtype: DType) -> tuple[float, float]:
    """Return the exclusive limits of the narrowed type."""
    low, high = dtypes.get_limits(NARROWED_TYPES[dtype.kind])
    return low - 1, high + 1


def _find_wide_values(discrepancy: Discrepancy) -> set[str]:
    if not discrepancy.context.target.spec.narrows_types:
        return set()
    value_ranges = discrepancy.context.value_ranges
    program, types = value_ranges.compiled.program, value_ranges.compiled.types
    # A constant bound such as INT64_MAX is clamped before it is narrowed.
    clamped_names = edits.get_shape_operands(program).keys() & program.get_constants().keys()
    wide_names = set()
    for name, (minimum, maximum) in value_ranges.ranges.items():
        if name in types and name not in clamped_names and _is_narrowed(types[name].dtype):
            low, high = _get_narrowed_limits(types[name].dtype)
            if minimum <= low or maximum >= high:
                wide_names.add(name)
    return wide_names
