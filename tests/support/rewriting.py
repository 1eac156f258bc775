"""A minimal rewriter for the fault-injected passes: queries on a model, and the loop that applies a rule.

The pass files are loaded by path, with their directory on sys.path, so they import this module as `rewriting`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

# The result of `GraphView.get_option` for an input whose value is not constant.
NOT_CONSTANT = object()


def _iterate_uses(graph: onnx.GraphProto, with_outputs: bool = True, with_subgraphs: bool = True) -> Iterator[str]:
    if with_outputs:
        yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            if with_subgraphs and attribute.HasField("g"):
                yield from _iterate_uses(attribute.g)


class GraphView:
    """Queries on the main graph of `model`. `faults` names the injected faults.

    This class implements four faults, so they apply to any rule: `ignores_outputs`, `ignores_subgraphs` and
    `ignores_consumers` ignore other uses of an intermediate, and `trusts_overridable` treats an overridable initializer
    as a constant.
    """

    def __init__(self, model: onnx.ModelProto, faults: frozenset[str]) -> None:
        self.model, self.faults = model, faults
        graph = onnx.shape_inference.infer_shapes(model).graph
        self.opset = next(entry.version for entry in model.opset_import if not entry.domain)
        self._producers = {name: node for node in graph.node for name in node.output if not node.domain}
        uses = _iterate_uses(graph, "ignores_outputs" not in faults, "ignores_subgraphs" not in faults)
        self._use_counts = Counter(uses)
        self._types = {info.name: info.type.tensor_type for info in (*graph.input, *graph.value_info, *graph.output)}
        overridable_names = set() if "trusts_overridable" in faults else {info.name for info in graph.input}
        self._constants = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in overridable_names}

    def match_producer(self, name: str, op: str, use_count: int = 1) -> NodeProto | None:
        """Return the `op` node that computes `name`, if `name` has exactly `use_count` uses."""
        node = self._producers.get(name)
        has_no_other_use = self._use_counts[name] == use_count or "ignores_consumers" in self.faults
        return node if node and node.op_type == op and has_no_other_use else None

    def get_constant(self, name: str) -> np.ndarray | None:
        return numpy_helper.to_array(self._constants[name]) if name in self._constants else None

    def get_scalar(self, name: str) -> float | None:
        value = self.get_constant(name)
        return float(value) if value is not None and value.ndim == 0 else None

    def get_shape(self, name: str) -> list[int | None] | None:
        if name in self._constants:
            return list(self._constants[name].dims)
        if name not in self._types or not self._types[name].HasField("shape"):
            return None
        return [dim.dim_value if dim.HasField("dim_value") else None for dim in self._types[name].shape.dim]

    def is_float32(self, name: str) -> bool:
        return name in self._types and self._types[name].elem_type == onnx.TensorProto.FLOAT

    def get_option(self, node: NodeProto, key: str, default: Any = None, input_index: int | None = None) -> Any:
        """Return the input at `input_index` (or NOT_CONSTANT) if `node` has it, else the attribute `key`."""
        if input_index is not None and has_input(node, input_index):
            value = self.get_constant(node.input[input_index])
            return NOT_CONSTANT if value is None else value.tolist()
        return get_attributes(node).get(key, default)

    def add_constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"folded{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name


def has_input(node: NodeProto, input_index: int) -> bool:
    return input_index < len(node.input) and bool(node.input[input_index])


def get_attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


@dataclass
class Rewrite:
    """The node that replaces the last node of a pattern, and the other nodes of the pattern."""

    removed_nodes: list[NodeProto]
    op: str
    inputs: list[str]
    attributes: dict[str, Any]


# Returns the rewrite of the pattern that ends at the node, or None if there is no match.
Rule = Callable[[GraphView, NodeProto], Rewrite | None]


def create_pass(rule: Rule, *faults: str) -> Callable[[onnx.ModelProto], onnx.ModelProto]:
    """Return a pass that applies `rule`, with `faults` injected, until it no longer matches."""

    def apply_rule(model: onnx.ModelProto) -> onnx.ModelProto:
        graph = GraphView(model, frozenset(faults))
        for last_node in model.graph.node:
            if not last_node.domain and (rewrite := rule(graph, last_node)):
                new_node = helper.make_node(rewrite.op, rewrite.inputs, last_node.output[:1], **rewrite.attributes)
                last_node.CopyFrom(new_node)
                removed_names = {node.output[0] for node in rewrite.removed_nodes}
                remaining_nodes = [node for node in model.graph.node if node.output[0] not in removed_names]
                del model.graph.node[:]
                model.graph.node.extend(remaining_nodes)
                return apply_rule(model)
        return model

    return apply_rule
