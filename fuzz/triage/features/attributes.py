"""Features of a node's options. An option is an attribute or an optional input, which can differ by opset."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.edits import Edit
from ...programs.errors import NotApplicableError
from ...programs.operators import ARG_REDUCTIONS, QUANTIZERS, REDUCTIONS, SOFTMAXES
from ...programs.program import MAX_PRINTED_ELEMENTS, Node, Program
from ...programs.validity.rule import NEGATIVE_INDEX_OPSET
from .feature import (
    Feature,
    GraphIndex,
    Specificity,
    apply_edits,
    create_value_edit,
    get_operator_kind,
    round_for_display,
    set_option,
)
from .keys import FeatureKey

# These options are optional in the schema, but they define what the operator does, so setting one is not reported.
DEFINING_OPTIONS = {"perm", "kernel_shape", "num_outputs", "split", "scales", "sizes", "roi", "value", "M", "cond"}
# The defining options that often only repeat what other operands imply, so the reducer tries to remove them.
REDUNDANT_OPTIONS = {"kernel_shape", "roi"}
# Most programs set these, so they have low specificity.
COMMON_OPTIONS = {"B", "C", "min", "max", "mode", "coordinate_transformation_mode", "nearest_mode", "strides", "axes"}
# These hold data, whose type decides whether it looks like a list of integers.
DATA_OPTIONS = {"B", "C", "min", "max", "constant_value"}
# These operands have an entry for each axis in `axes`, so removing `axes` has to expand them.
PER_AXIS_OPERANDS = {"Pad": ("pads",), "Resize": ("scales", "sizes")}


def extract_option_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each option that a node sets.

    If several nodes set the same option, first yield a feature whose edit changes all of them, because a pattern may
    require them to agree.
    """
    groups: dict[str, list[Feature]] = {}
    for node_index, node in enumerate(graph_index.nodes):
        for feature in _extract_set_options(graph_index, node_index, node):
            groups.setdefault(feature.identity, []).append(feature)
    for identity, features in groups.items():
        if identity and len(features) > 1:
            steps = [feature.normalizing_edit for feature in features]
            yield replace(features[0], normalizing_edit=partial(apply_edits, steps))
        yield from features


def _extract_set_options(graph_index: GraphIndex, node_index: int, node: Node) -> Iterator[Feature]:
    for key in _get_set_option_names(graph_index, node):
        edit = partial(set_option, node_index, key, None)
        if key in REDUNDANT_OPTIONS:
            yield Feature(FeatureKey.REDUNDANT_OPTION, edit, Specificity.MEDIUM)
        elif _is_reported_option(node, key):
            specificity = Specificity.LOW if key in COMMON_OPTIONS else Specificity.MEDIUM
            yield create_option_feature(node, key, graph_index.get_option(node, key), edit, specificity)
    rank = graph_index.get_rank(node.get_input(0)) if node.op in REDUCTIONS else None
    if rank is not None and (axes := graph_index.get_option(node, "axes")) not in ([-1], [rank - 1]):
        edit = partial(set_option, node_index, "axes", [rank - 1])
        yield Feature(FeatureKey.REDUCTION_NOT_ON_LAST_AXIS, edit, Specificity.MEDIUM, value=axes or "all axes")


def create_option_feature(node: Node, key: str, value: object, edit: Edit, specificity: Specificity) -> Feature:
    """Return a feature that gives the option's `value`, unless that is a data tensor or is not constant."""
    arguments = (get_operator_kind(node.op), key)
    if isinstance(value, str):
        # Each value of an enumeration has its own code in a pass, so it is part of the identity.
        return Feature(FeatureKey.OPTION_NAME, edit, specificity, arguments=(*arguments, value))
    if isinstance(value, float) and key in node.attrs:
        value = round_for_display(value)
    elif not _is_integer_option(value) or key in DATA_OPTIONS:
        return Feature(FeatureKey.OPTION_SET, edit, specificity, arguments=arguments)
    return Feature(FeatureKey.OPTION_VALUE, edit, specificity, arguments=arguments, value=value)


def _is_integer_option(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return len(items) <= MAX_PRINTED_ELEMENTS and all(isinstance(item, int) for item in items)


def _get_set_option_names(graph_index: GraphIndex, node: Node) -> list[str]:
    schema = graph_index.get_schema(node)
    names = [key for key in node.attrs if key in schema.attributes and not schema.attributes[key].required]
    return names + [schema.inputs[index] for index in sorted(schema.optional_inputs) if node.get_input(index)]


def _is_reported_option(node: Node, key: str) -> bool:
    if node.op in QUANTIZERS:
        # The quantization extractors cover the other options.
        return key == "output_dtype"
    if key == "axes":
        return node.op not in (*REDUCTIONS, "Squeeze", *PER_AXIS_OPERANDS)
    return node.op != "Constant" and key not in DEFINING_OPTIONS and not key.startswith(("keys_", "values_"))


def extract_node_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield the features that depend on the value of an option."""
    for node_index, node in enumerate(graph_index.nodes):
        rank = graph_index.get_rank(node.get_input(0))
        axes = graph_index.get_option(node, "axes") if node.op in PER_AXIS_OPERANDS else None
        if axes and rank is not None:
            edit = partial(_expand_per_axis_operands, graph_index, node_index)
            yield create_option_feature(node, "axes", axes, edit, Specificity.MEDIUM)
        if node.inputs and not node.inputs[-1]:
            yield Feature(FeatureKey.TRAILING_EMPTY_INPUT, partial(_remove_last_input, node_index))
        if rank is None:
            continue
        yield from _extract_axis_features(graph_index, node_index, rank)
        yield from _extract_axes_features(graph_index, node_index, rank)
        if node.op in OPERATOR_EXTRACTORS:
            yield from OPERATOR_EXTRACTORS[node.op](graph_index, node_index, rank)


def _extract_axis_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    axis = graph_index.get_option(node, "axis")
    if not isinstance(axis, int):
        return
    if axis < 0 and node.op not in ("Flatten", "OneHot"):
        edit = partial(set_option, node_index, "axis", axis + rank)
        # -1 is the usual way to name the last axis.
        yield Feature(FeatureKey.NEGATIVE_AXIS, edit, Specificity.MEDIUM, value=axis, is_simplification=axis != -1)
    # Transposing the data keeps the meaning only if no operator but a quantizer comes between.
    source = graph_index.producers.get(node.inputs[0])
    if node.op in (*ARG_REDUCTIONS, *SOFTMAXES) and rank > 1 and (not source or source.op in QUANTIZERS):
        yield Feature(FeatureKey.EXPLICIT_AXIS, partial(_move_to_default_axis, graph_index, node_index, rank))


def _extract_axes_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    axes = graph_index.get_option(node, "axes")
    if not (isinstance(axes, list) and axes and isinstance(axes[0], int)):
        return
    if node.op == "Unsqueeze":
        rank += len(axes)
    is_reduction = node.op in REDUCTIONS
    if is_reduction and axes == [rank - 1] and graph_index.program.opset >= NEGATIVE_INDEX_OPSET:
        # -1 stays valid when a later edit changes the rank.
        yield Feature(FeatureKey.NON_NEGATIVE_LAST_AXIS, partial(set_option, node_index, "axes", [-1]))
    elif min(axes) < 0 and not (is_reduction and axes == [-1]):
        edit = partial(set_option, node_index, "axes", [axis + rank if axis < 0 else axis for axis in axes])
        yield Feature(FeatureKey.NEGATIVE_AXIS, edit, Specificity.MEDIUM, value=axes)


def _extract_gemm_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    if graph_index.nodes[node_index].attrs.get("transB"):
        yield Feature(FeatureKey.TRANSPOSED_WEIGHT, partial(_fold_weight_transpose, graph_index, node_index))


def _extract_gather_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    name = graph_index.nodes[node_index].get_input(1)
    indices = graph_index.inputs_and_weights.get(name)
    if indices is not None and (indices < 0).any():
        yield Feature(FeatureKey.NEGATIVE_INDEX, create_value_edit(name, np.maximum(indices, 0)))


def _extract_transpose_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    perm = graph_index.nodes[node_index].attrs.get("perm")
    if perm is None:
        default_perm = list(reversed(range(rank)))
        yield Feature(FeatureKey.OMITTED_PERMUTATION, partial(set_option, node_index, "perm", default_perm))
    elif rank > 1 and perm == sorted(perm):
        last_axes_swapped = [*range(rank - 2), rank - 1, rank - 2]
        yield Feature(FeatureKey.IDENTITY_PERMUTATION, partial(set_option, node_index, "perm", last_axes_swapped))


def _extract_reshape_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    target_shape, output_type = graph_index.get_option(node, "shape"), graph_index.types.get(node.outputs[0])
    output_shape = output_type.shape if output_type else None
    if not isinstance(target_shape, list) or not output_shape or 0 in output_shape:
        return
    for placeholder in (0, -1):
        if placeholder in target_shape:
            resolved = [size if entry == placeholder else entry for entry, size in zip(target_shape, output_shape)]
            edit = partial(set_option, node_index, "shape", resolved)
            yield Feature(FeatureKey.RESHAPE_PLACEHOLDER, edit, Specificity.MEDIUM, arguments=(placeholder,))


def _extract_pad_features(graph_index: GraphIndex, node_index: int, rank: int) -> Iterator[Feature]:
    pads = graph_index.get_option(graph_index.nodes[node_index], "pads")
    if isinstance(pads, list) and pads and min(pads) < 0:
        yield Feature(FeatureKey.NEGATIVE_PAD, partial(set_option, node_index, "pads", [abs(pad) for pad in pads]))


# Each takes the graph index, the index of a node, and the rank of that node's first input.
OPERATOR_EXTRACTORS = {
    "Gather": _extract_gather_features,
    "Gemm": _extract_gemm_features,
    "Pad": _extract_pad_features,
    "Reshape": _extract_reshape_features,
    "Transpose": _extract_transpose_features,
}


def _remove_last_input(node_index: int, program: Program) -> None:
    program.list_all_nodes()[node_index].inputs.pop()


def _move_to_default_axis(graph_index: GraphIndex, node_index: int, rank: int, program: Program) -> None:
    """Remove `axis` and transpose the data to match, so that a failure that depends on the data remains."""
    node = program.list_all_nodes()[node_index]
    attribute = graph_index.get_schema(node).attributes.get("axis")
    if attribute is None:
        raise NotApplicableError(f"{node.op} in the domain {node.domain!r} has no known default axis")
    old_axis, new_axis = node.attrs.pop("axis") % rank, attribute.default % rank
    for name, value in graph_index.data_tensors.items():
        if value.ndim == rank:
            edits.set_tensor_value(program, name, value.swapaxes(old_axis, new_axis).copy())
    for quantizer in program.list_all_nodes():
        if quantizer.op in QUANTIZERS and graph_index.get_rank(quantizer.inputs[1]):
            axis = quantizer.attrs.get("axis", 1) % rank
            quantizer.attrs["axis"] = {old_axis: new_axis, new_axis: old_axis}.get(axis, axis)


def _fold_weight_transpose(graph_index: GraphIndex, node_index: int, program: Program) -> None:
    """Remove the `transB` of a Gemm and transpose its weight, which may be quantized per axis."""
    node = program.list_all_nodes()[node_index]
    del node.attrs["transB"]
    weight_name = node.inputs[1]
    producer = program.get_producers().get(weight_name)
    if producer and producer.op == "DequantizeLinear":
        weight_name = producer.inputs[0]
        if graph_index.get_rank(producer.inputs[1]):
            producer.attrs["axis"] = (producer.attrs.get("axis", 1) + 1) % 2
    if weight_name not in graph_index.data_tensors:
        raise NotApplicableError(f"the Gemm operand {weight_name!r} is not an input or a weight")
    edits.set_tensor_value(program, weight_name, graph_index.data_tensors[weight_name].T.copy())


def _expand_per_axis_operands(graph_index: GraphIndex, node_index: int, program: Program) -> None:
    """Remove the `axes` of a Pad or Resize, and give its operands an entry for every axis."""
    node = graph_index.nodes[node_index]
    axes, shape = graph_index.get_option(node, "axes"), graph_index.types[node.inputs[0]].shape
    for key in PER_AXIS_OPERANDS[node.op]:
        entries = graph_index.get_option(node, key)
        if not entries:
            continue
        if not shape:
            raise NotApplicableError(f"the input of {node.op} has no static shape")
        # These entries leave an axis unchanged. Pads have one row for the begin and one for the end.
        neutral_entries = {"pads": [[0] * len(shape)] * 2, "scales": [[1.0] * len(shape)], "sizes": [shape]}
        expanded = np.array(neutral_entries[key])
        expanded[:, axes] = np.reshape(entries, (-1, len(axes)))
        set_option(node_index, key, expanded.ravel().tolist(), program)
    set_option(node_index, "axes", None, program)
