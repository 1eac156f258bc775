"""Features of axes, masks and sizes, which have no simplest value. Each edit tries one other value."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.program import Program
from .attributes import create_option_feature
from .feature import Feature, GraphIndex, Specificity, create_value_edit, set_option
from .keys import FeatureKey
from .tensors import MAX_INSPECTED_ELEMENTS

# The reducer shrinks a larger dimension, unless the failure needs it.
MAX_TYPICAL_SIZE = 64
SMALL_SIZE = 4


def extract_axis_features(graph_index: GraphIndex) -> Iterator[Feature]:
    for node_index, node in enumerate(graph_index.nodes):
        attribute, rank = graph_index.get_schema(node).attributes.get("axis"), graph_index.get_rank(node.get_input(0))
        axis = node.attrs.get("axis", attribute.default) if attribute else None
        if not rank or not isinstance(axis, int):
            continue
        for other_axis in reversed(range(rank)):
            if other_axis != axis % rank:
                edit = partial(set_option, node_index, "axis", other_axis)
                yield create_option_feature(node, "axis", axis, edit, Specificity.MEDIUM)


def extract_mask_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Any input of zeros and ones may be a mask."""
    for name, value in graph_index.program.inputs.items():
        is_inspected = name in graph_index.data_tensors and value.size <= MAX_INSPECTED_ELEMENTS
        if is_inspected and value.dtype.kind in "fiub" and set(value.flat) == {0, 1}:
            yield Feature(FeatureKey.MASK_HAS_ZEROS, create_value_edit(name, np.ones_like(value)), Specificity.MEDIUM)


def extract_size_features(graph_index: GraphIndex) -> Iterator[Feature]:
    sizes = sorted({size for value in graph_index.data_tensors.values() for size in value.shape if size > 1})
    for size in sizes:
        if size > MAX_TYPICAL_SIZE:
            edit = partial(edits.resize_dimension, old=size, new=SMALL_SIZE)
            yield Feature(FeatureKey.LARGE_DIMENSION, edit, Specificity.LOW, value=size)
    for name, value in graph_index.program.inputs.items():
        if name not in graph_index.data_tensors or name in graph_index.program.symbolic_dims:
            continue
        for axis in (axis for axis, size in enumerate(value.shape) if size == 1):
            # An operand that is broadcast can take the size of another tensor.
            for size in (size for size in sizes if size <= MAX_TYPICAL_SIZE):
                edit = partial(_repeat_axis, name, axis, size)
                yield Feature(FeatureKey.UNIT_DIMENSION, edit, Specificity.LOW, value=axis)


def _repeat_axis(name: str, axis: int, count: int, program: Program) -> None:
    edits.set_tensor_value(program, name, program.inputs[name].repeat(count, axis))
