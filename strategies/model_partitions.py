"""Cuts a model into small valid programs that keep its local structure, for use as seeds."""

import contextlib
import math
from collections.abc import Mapping

import numpy as np

from ..programs import edits, schemas
from ..programs.errors import NotApplicableError, RejectionError
from ..programs.operators import QUANTIZERS
from ..programs.program import Array, Node, Program, TensorType
from .generation import compile_generated_program

# A fused pair with its neighbors, a normalization, and an attention block.
PARTITION_NODE_COUNTS = (4, 12, 40)
# Each partition takes several compilations to shrink. Real models repeat their blocks, so few have more distinct ones.
MAX_PARTITION_COUNT = 100
# Dimensions up to this size are not shrunk.
SMALL_SIZE = 8
MIN_SHRUNK_SIZE = 2
# A partition that cannot be shrunk to this many elements would take as long as a hundred others.
MAX_PARTITION_ELEMENTS = 1 << 16


def cut_partitions(program: Program, values: Mapping[str, Array]) -> list[Program]:
    """Return distinct partitions of `program`. `values` holds the node outputs that were observed in one run."""
    values = {**values, **program.get_inputs_and_weights()}
    varying_names = _get_varying_names(program)
    producers = {
        name: node
        for node in program.nodes
        if _is_kept(node, program.opset, varying_names, values)
        for name in node.outputs
    }
    node_indices = {node: index for index, node in enumerate(program.nodes)}
    node_lists: dict[object, list[Node]] = {}
    for last_node in (node for node in dict.fromkeys(producers.values()) if node.outputs[0] in varying_names):
        for node_count in PARTITION_NODE_COUNTS:
            nodes = _collect_ancestors(last_node, producers, node_count)
            structure = tuple((node.op, len(node.inputs), *node.attrs) for node in nodes)
            node_lists.setdefault(structure, sorted(nodes, key=node_indices.__getitem__))
    stride = math.ceil(len(node_lists) / MAX_PARTITION_COUNT) or 1
    partitions = []
    for nodes in list(node_lists.values())[::stride]:
        with contextlib.suppress(RejectionError):
            partitions.append(_shrink_partition(_create_partition(program, nodes, varying_names, values)))
    return partitions


def _get_varying_names(program: Program) -> set[str]:
    """Return the values that depend on the elements of an input, and not only on its shape."""
    varying_names = program.inputs.keys() - program.weights.keys()
    for node in program.nodes:
        if node.op not in ("Shape", "Size") and not varying_names.isdisjoint(node.get_referenced_names()):
            varying_names.update(node.outputs)
    return varying_names


def _is_kept(node: Node, opset: int, varying_names: set[str], values: Mapping[str, Array]) -> bool:
    """A node that is not kept is replaced by its observed outputs. Passes match the quantizers of constants too."""
    is_defined = bool(node.domain) or schemas.has_schema(node.op, opset)
    is_observed = all(name in values for name in (*node.get_referenced_names(), *node.outputs) if name)
    return is_defined and is_observed and (node.op in QUANTIZERS or not varying_names.isdisjoint(node.outputs))


def _collect_ancestors(last_node: Node, producers: dict[str, Node], node_count: int) -> list[Node]:
    """Return `last_node` and its nearest ancestors, breadth first."""
    nodes = [last_node]
    for node in nodes:
        for name in node.get_referenced_names():
            if name in producers and producers[name] not in nodes and len(nodes) < node_count:
                nodes.append(producers[name])
    return nodes


def _create_partition(
    program: Program, nodes: list[Node], varying_names: set[str], values: Mapping[str, Array]
) -> Program:
    output_names = [name for name in nodes[-1].outputs if name]
    partition = Program([node.copy() for node in nodes], {}, output_names, program.opset)
    partition.functions, partition.domain_versions = program.functions, program.domain_versions
    computed_names = {name for node in nodes for name in node.outputs}
    for node in nodes:
        for name in node.get_referenced_names():
            if name not in computed_names:
                (partition.inputs if name in varying_names else partition.weights)[name] = np.asarray(values[name])
        for name in filter(None, node.outputs):
            partition.type_hints[name] = TensorType(values[name].dtype, (None,) * values[name].ndim)
    edits.remove_dead_code(partition)
    return partition


def _shrink_partition(partition: Program) -> Program:
    """Divide the large dimensions for as long as the partition stays valid. Raises RejectionError if it is invalid."""
    compile_generated_program(partition)
    while smaller_partition := _find_smaller_partition(partition):
        partition = smaller_partition
    shapes = (tensor_type.shape or () for tensor_type in compile_generated_program(partition).types.values())
    if max(map(math.prod, shapes)) > MAX_PARTITION_ELEMENTS:
        raise RejectionError("too-large")
    # Any index must fit the smallest table.
    index_names = {node.get_input(1) for node in partition.nodes if node.op == "Gather"}
    for name, value in edits.get_data_tensors(partition).items():
        if value.dtype == np.int64 and value.ndim and (name in partition.inputs or name in index_names):
            edits.set_tensor_value(partition, name, value % MIN_SHRUNK_SIZE)
    return partition


def _find_smaller_partition(partition: Program) -> Program | None:
    for new_sizes in _get_size_mappings(partition):
        candidate = partition.copy()
        with contextlib.suppress(RejectionError, NotApplicableError):
            # In ascending order, no new size is mistaken for an old one.
            for old_size, new_size in sorted(new_sizes.items()):
                edits.resize_dimension(candidate, old_size, new_size)
            compile_generated_program(candidate)
            return candidate
    return None


def _get_size_mappings(partition: Program) -> list[dict[int, int]]:
    """Return ways to shrink dimensions. Sizes that a Reshape or a `group` relates must be divided by one factor."""
    sizes = {size for value in edits.get_data_tensors(partition).values() for size in value.shape}
    for name, op in edits.get_shape_operands(partition).items():
        if op in ("Reshape", "Expand") and name in partition.weights:
            sizes.update(partition.weights[name].ravel().tolist())
    large_sizes = sorted((size for size in sizes if size > SMALL_SIZE), reverse=True)
    mappings = [{size: MIN_SHRUNK_SIZE + 1 + index % 4} for index, size in enumerate(large_sizes)]
    for base_size in large_sizes:
        multiples = [size for size in large_sizes if size % base_size == 0]
        factor = next((base_size // size for size in range(MIN_SHRUNK_SIZE, base_size) if base_size % size == 0), 1)
        if factor > 1 and len(multiples) > 1:
            mappings.insert(0, {size: size // factor for size in multiples})
    return mappings
