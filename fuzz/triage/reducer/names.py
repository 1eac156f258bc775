"""The last step of reduction: short names and short numbers, for the reader of a report."""

from functools import partial

import numpy as np

from ...programs import edits
from ...programs.edits import Edit
from ...programs.program import Program
from ..features import apply_edits
from ..reduction_state import ReductionState

# Nobody reads a larger tensor, and rounding a weight that is stored on disk would load it.
MAX_ROUNDED_ELEMENTS = 4096
# Values are rounded to multiples of 1/8, which print exactly. A tensor of smaller values would lose too much.
ROUNDING_DENOMINATOR = 8
MIN_ROUNDED_MAGNITUDE = 0.5


def improve_readability(state: ReductionState) -> None:
    """Apply all steps at once, or else each step that keeps the failure."""
    steps: list[Edit] = [round_values, shorten_names, remove_value_info]
    if not state.try_edit(partial(apply_edits, steps)):
        for step in steps:
            state.try_edit(step)


def round_values(program: Program) -> None:
    for name, value in program.get_inputs_and_weights().items():
        is_small_float_tensor = value.dtype.kind == "f" and 1 < value.size <= MAX_ROUNDED_ELEMENTS
        if is_small_float_tensor and np.abs(value).max() > MIN_ROUNDED_MAGNITUDE:
            # Adding zero turns -0.0 into 0.0.
            edits.set_tensor_value(program, name, np.round(value * ROUNDING_DENOMINATOR) / ROUNDING_DENOMINATOR + 0.0)


def shorten_names(program: Program) -> None:
    intermediates = [name for node in program.list_all_nodes() for name in node.outputs if name]
    names_by_prefix = {"x": program.inputs, "w": program.weights, "y": program.outputs, "t": intermediates}
    new_names: dict[str, str] = {}
    for prefix, names in names_by_prefix.items():
        remaining = [name for name in names if name not in new_names]
        new_names |= {name: f"{prefix}{index or ''}" for index, name in enumerate(remaining)}
    subgraph_names = sorted(edits.get_value_names(program) - set(new_names) - {""})
    edits.rename_values(program, new_names | {name: f"v{index}" for index, name in enumerate(subgraph_names)})


def remove_value_info(program: Program) -> None:
    program.has_value_info = False
