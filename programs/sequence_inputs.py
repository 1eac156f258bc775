"""Model inputs that are sequences of tensors.

A sample has one tensor for each item: `name[0]`, `name[1]` and so on, or the placeholder `name[]` for an empty
sequence. A Program constructs the sequence from those, so that every edit and analysis sees only tensor inputs.
"""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from . import dtypes
from .program import Array, Node, Program

ITEM_NAME_PATTERN = re.compile(r"(.*)\[\d*\]", re.DOTALL)


def get_input_name(key: str, input_names: Collection[str]) -> str:
    """Return the name of the model input that `key` of a sample belongs to."""
    match = ITEM_NAME_PATTERN.fullmatch(key)
    return match[1] if match and key not in input_names and match[1] in input_names else key


def select_inputs(sample: Mapping[str, Array], input_names: Collection[str]) -> dict[str, Array]:
    """Return the tensors and the sequence items of `sample` that belong to `input_names`."""
    return {key: value for key, value in sample.items() if get_input_name(key, input_names) in input_names}


def name_items(name: str, items: Iterable[Array]) -> dict[str, Array]:
    named_items = {f"{name}[{index}]": np.asarray(item) for index, item in enumerate(items)}
    return named_items or {f"{name}[]": np.zeros(0, dtypes.FLOAT32)}


def bind_sequences(program: Program, sample: Mapping[str, Array]) -> None:
    """Make `program` construct each of its sequence inputs from the items in `sample`."""
    for name, item_type in program.sequence_types.items():
        items = select_inputs(sample, [name]) if name not in sample else {}
        program.inputs |= items
        item_names = [key for key in items if not key.endswith("[]")]
        if item_type.dims and item_type.shape is None:
            program.symbolic_dims |= dict.fromkeys(item_names, item_type.dims)
        if item_names:
            constructor = Node("SequenceConstruct", item_names, [name])
        else:
            constructor = Node("SequenceEmpty", [], [name], {"dtype": dtypes.to_onnx_type(item_type.dtype)})
        program.nodes = [constructor, *(node for node in program.nodes if name not in node.outputs)]
