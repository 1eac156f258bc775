"""Reduction stages that change the sizes and values of inputs and weights."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.edits import Edit
from ...programs.operators import QUANTIZERS
from ...programs.program import Array, Program
from ...records.reasons import Symptom
from ..experiments import fails_after_edit
from ..features import Specificity, apply_edits, extract_features
from ..reduction_state import ReductionState

# A failure in a few elements survives most shuffles of the inputs, so a few shuffles show that a feature is incidental.
SHUFFLE_COUNT = 4
# The sizes to try for a dimension, in addition to half of its size.
SMALL_SIZES = (2, 3, 4, 16)
# An axis of a single tensor that is longer than these is cut to two elements, and in half.
MAX_UNSLICED_SIZE = 4
MAX_UNHALVED_SIZE = 8


def propose_smaller_sizes(state: ReductionState) -> Iterator[Edit]:
    """Shrink all dimensions of one size together, and then single axes of single tensors."""
    tensors = edits.get_data_tensors(state.current_program)
    for size in sorted({size for value in tensors.values() for size in value.shape}, reverse=True):
        for new_size in dict.fromkeys((*SMALL_SIZES, size // 2)):
            if 1 < new_size < size:
                yield partial(_resize_dimension, size, new_size)
    for name, value in tensors.items():
        for axis in range(value.ndim):
            for sliced_value in _generate_slices(value, axis):
                yield partial(_set_tensor_value, name, sliced_value)


def propose_unshared_quantization_parameters(state: ReductionState) -> Iterator[Edit]:
    """Replace a computed scale or zero point with an input. While it has other consumers, no cut removes it."""
    program = state.current_program
    producers, consumers = program.get_producers(), program.get_consumers()
    for node_index, node in enumerate(program.nodes):
        if node.op in QUANTIZERS:
            for input_index, name in enumerate(node.inputs[1:], start=1):
                if name in producers and len(consumers[name]) > 1:
                    yield partial(_replace_operand_with_input, state, node_index, input_index)


def propose_normalizations_with_shuffled_inputs(state: ReductionState) -> Iterator[Edit]:
    """Normalize a feature on other input values. It may only have caused a wrong element to reach an output."""
    if state.failure.symptom != Symptom.WRONG_VALUE:
        return
    for feature in extract_features(state.compiled):
        is_candidate = feature.text and feature.is_simplification and feature.specificity == Specificity.MEDIUM
        # An edit that keeps the failure has already been refused, because it leads to another bug.
        if is_candidate and not fails_after_edit(state, feature.normalizing_edit):
            for seed in range(SHUFFLE_COUNT):
                yield partial(apply_edits, [feature.normalizing_edit, partial(_shuffle_inputs, seed)])


def _generate_slices(value: Array, axis: int) -> Iterator[Array]:
    size = value.shape[axis]
    is_batch_axis = axis == 0 and size > 1 and value.ndim > 2
    if size > MAX_UNSLICED_SIZE or is_batch_axis:
        length = 2 if size > MAX_UNSLICED_SIZE else 1
        for start in (0, size - length):
            yield value.take(range(start, start + length), axis)
    if size > MAX_UNHALVED_SIZE:
        yield from map(np.array, np.array_split(value, 2, axis))


def _resize_dimension(old_size: int, new_size: int, program: Program) -> None:
    edits.resize_dimension(program, old_size, new_size)


def _set_tensor_value(name: str, value: Array, program: Program) -> None:
    edits.set_tensor_value(program, name, value)


def _replace_operand_with_input(state: ReductionState, node_index: int, input_index: int, program: Program) -> None:
    node, source = program.nodes[node_index], next(edits.generate_unique_names(program, "source"))
    operand = node.inputs[input_index]
    program.inputs[source] = state.get_values([operand])[operand]
    node.inputs[input_index] = source


def _shuffle_inputs(seed: int, program: Program) -> None:
    rng, shape_operands = np.random.default_rng(seed), edits.get_shape_operands(program)
    for name, value in program.inputs.items():
        if name not in shape_operands:
            program.inputs[name] = rng.permutation(value.ravel()).reshape(value.shape)
