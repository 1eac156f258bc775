"""The error model of --precision: the target may round each float32 and float64 value to a 16-bit type."""

import numpy as np

from ..programs import dtypes, edits
from ..programs.program import Array, DType
from .perturbation import Perturbation
from .perturbation.rounding import (
    EXACT_OPERATORS,
    MAX_PERTURBED_WEIGHT_ELEMENTS,
    find_discrete_values,
    find_small_integer_results,
)
from .value_ranges import ValueRanges

# Rounding to nearest errs by up to half an ulp. The excess lets noise cross every step that such rounding crosses.
NOISE_ULPS = 0.625
# In place of the envelope's own margin, because this noise is a bound and not an estimate.
PRECISION_MARGIN = 2
# Their results are among their operands, which are already rounded, or do not depend on any element.
VALUE_PRESERVING_OPERATORS = EXACT_OPERATORS | {"If", "Loop", "Scan", "SequenceAt", "OptionalGetElement"}


def get_precision_perturbations(value_ranges: ValueRanges, precision: DType) -> dict[str, Perturbation]:
    """Return the noise by value name. A value that `precision` represents exactly gets none."""
    program, types = value_ranges.compiled.program, value_ranges.compiled.types
    given_values = program.get_constants() | program.inputs
    # As in the rounding model, noise on such a weight is slow. It goes on the results of the weight's consumers.
    large_weights = {
        name for name, value in program.get_constants().items() if value.size > MAX_PERTURBED_WEIGHT_ELEMENTS
    }
    names = {name for name, value in given_values.items() if not _is_representable(value, precision)} - large_weights
    exact_names = find_discrete_values(program) | _find_exact_integers(value_ranges, precision) | given_values.keys()
    for node in program.list_all_nodes():
        if node.op not in VALUE_PRESERVING_OPERATORS or not large_weights.isdisjoint(node.inputs):
            names.update(name for name in node.outputs if name not in exact_names)
    # A pass must not round these, such as the scales of a Resize. Only its region of interest may have a 16-bit type.
    regions = {node.inputs[1] for node in program.list_all_nodes() if node.op == "Resize" and len(node.inputs) > 2}
    names -= edits.get_shape_operands(program).keys() - regions
    ulp, subnormal = dtypes.get_ulp(precision), dtypes.get_smallest_subnormal(precision)
    noise = Perturbation(relative=NOISE_ULPS * ulp, absolute=subnormal, zero_threshold=subnormal / 2)
    return {name: noise for name in sorted(names) if name in types and dtypes.is_wide_float(types[name].dtype)}


def _is_representable(value: Array, precision: DType) -> bool:
    if not dtypes.is_wide_float(value.dtype):
        return True
    return bool(np.array_equal(value.astype(precision).astype(value.dtype), value, equal_nan=True))


def _find_exact_integers(value_ranges: ValueRanges, precision: DType) -> set[str]:
    """Return the results, such as `1 - mask`, that are whole numbers and small enough to be exact in `precision`."""
    names = find_small_integer_results(value_ranges.compiled.program, value_ranges.compiled.types)
    magnitudes = value_ranges.get_float_magnitudes() if names else {}
    return {name for name in names if magnitudes.get(name, 0) <= 2 / dtypes.get_ulp(precision)}
