"""An example fusion pass.

Reshape [N,C,H,W] to [N,g,C/g,H,W], Transpose (0,2,1,3,4), Reshape to [N,C,H,W]  =>  ShuffleChannel(group=g)
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import onnx
from onnx import helper, numpy_helper

DOMAIN = "fusefuzz"
DEFAULT_DOMAIN_NAMES = ("", "ai.onnx")
SHUFFLE_PERMUTATION = [0, 2, 1, 3, 4]
# Model-local functions were added in this IR version.
FUNCTION_IR_VERSION = 8
# From this IR version on, an initializer that is listed as an input can be overridden, so it is not constant.
OVERRIDABLE_INITIALIZER_IR_VERSION = 4
# The function needs integer Constant nodes, which earlier opsets do not allow.
MIN_OPSET = 9
# From this opset on, Constant has `value_int`. Before it, the function needs the group count as a tensor too.
VALUE_INT_OPSET = 12
FUNCTION_TEMPLATE = """
<domain: "fusefuzz", opset_import: ["": {opset}]>
ShuffleChannel <{attributes}> (x) => (y) {{
    group_count = Constant <{group}> ()
    zero = Constant <value = int64[1] {{0}}> ()
    one = Constant <value = int64[1] {{1}}> ()
    spatial_axes = Constant <value = int64[2] {{2, 3}}> ()
    groups = Mul (group_count, one)
    shape = Shape (x)
    batch = Gather (shape, zero)
    channels = Gather (shape, one)
    spatial_sizes = Gather (shape, spatial_axes)
    group_size = Div (channels, groups)
    grouped_shape = Concat <axis = 0> (batch, groups, group_size, spatial_sizes)
    grouped = Reshape (x, grouped_shape)
    swapped = Transpose <perm = [0, 2, 1, 3, 4]> (grouped)
    y = Reshape (swapped, shape)
}}
"""

# None is a dimension whose size is unknown.
Dims = list[int | None]


class _Match(NamedTuple):
    input_name: str
    intermediate_names: tuple[str, str]
    output_name: str
    group_count: int


def channel_shuffle(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy of `model` in which each channel shuffle of the main graph is one ShuffleChannel node."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    matches = list(_Matcher(model).find_matches()) if _get_opset(model) >= MIN_OPSET else []
    if not matches:
        return result
    fused_nodes = {
        match.output_name: shuffle_node(model, match.input_name, match.output_name, match.group_count)
        for match in matches
    }
    removed_names = {name for match in matches for name in match.intermediate_names}
    graph = result.graph
    del graph.node[:]
    graph.node.extend(
        fused_nodes.get(node.output[0], node) for node in model.graph.node if node.output[0] not in removed_names
    )
    _remove_items(graph.value_info, lambda value_info: value_info.name in removed_names)
    add_function(result)
    used_names = {*_iterate_uses(graph), *(value_info.name for value_info in graph.input)}
    _remove_items(graph.initializer, lambda tensor: tensor.name not in used_names)
    return result


def shuffle_node(model: onnx.ModelProto, x: str, y: str, group: int) -> onnx.NodeProto:
    """Return the node `y = ShuffleChannel(x)` with `group` groups, for the opset of `model`."""
    node = helper.make_node("ShuffleChannel", [x], [y], domain=DOMAIN, group=group)
    if _get_opset(model) < VALUE_INT_OPSET:
        tensor = helper.make_tensor("", onnx.TensorProto.INT64, [], [group])
        node.attribute.append(helper.make_attribute("group_tensor", tensor))
    return node


def add_function(model: onnx.ModelProto) -> None:
    """Define ShuffleChannel as a model-local function of `model`, so that a runtime needs no kernel for it."""
    if model.ir_version < OVERRIDABLE_INITIALIZER_IR_VERSION:
        # The initializers must stay constant in the newer IR version.
        initializer_names = {tensor.name for tensor in model.graph.initializer}
        _remove_items(model.graph.input, lambda value_info: value_info.name in initializer_names)
    model.ir_version = max(model.ir_version, FUNCTION_IR_VERSION)
    if any(function.domain == DOMAIN for function in model.functions):
        return
    opset = _get_opset(model)
    if opset < VALUE_INT_OPSET:
        attributes, group = "group, group_tensor", "value: tensor = @group_tensor"
    else:
        attributes, group = "group", "value_int: int = @group"
    text = FUNCTION_TEMPLATE.format(opset=opset, attributes=attributes, group=group)
    model.functions.append(onnx.parser.parse_function(text))
    model.opset_import.add(domain=DOMAIN, version=1)


def _get_opset(model: onnx.ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in DEFAULT_DOMAIN_NAMES), 0)


def _remove_items(repeated_field: Any, should_remove: Callable[[Any], bool]) -> None:
    for index in reversed(range(len(repeated_field))):
        if should_remove(repeated_field[index]):
            del repeated_field[index]


def _iterate_uses(graph: onnx.GraphProto) -> Iterator[str]:
    """Yield a name once for each use as a node input or a graph output, in subgraphs too."""
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _iterate_uses(attribute.g)


class _Matcher:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model).graph
        self._nodes = [node for node in graph.node if node.domain in DEFAULT_DOMAIN_NAMES]
        self._producers = {name: node for node in self._nodes for name in node.output}
        self._use_counts = Counter(_iterate_uses(graph))
        self._dims: dict[str, Dims] = {}
        for value_info in (*graph.input, *graph.value_info, *graph.output):
            dims = value_info.type.tensor_type.shape.dim
            self._dims[value_info.name] = [dim.dim_value if dim.HasField("dim_value") else None for dim in dims]
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        if model.ir_version >= OVERRIDABLE_INITIALIZER_IR_VERSION:
            for value_info in graph.input:
                self._constants.pop(value_info.name, None)
        for node in self._nodes:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = node.attribute[0].t

    def find_matches(self) -> Iterator[_Match]:
        for node in self._nodes:
            if node.op_type == "Reshape" and (match := self._match_shuffle(node)):
                yield match

    def _match_shuffle(self, last_reshape: onnx.NodeProto) -> _Match | None:
        transpose = self._get_single_use_producer(last_reshape, "Transpose")
        if not transpose or [list(attribute.ints) for attribute in transpose.attribute] != [SHUFFLE_PERMUTATION]:
            return None
        first_reshape = self._get_single_use_producer(transpose, "Reshape")
        if not first_reshape:
            return None
        input_dims = self._dims.get(first_reshape.input[0], [])
        # Only the batch size may be unknown. For an empty tensor, 0 and -1 in a target shape are ambiguous.
        if len(input_dims) != 4 or None in input_dims[1:] or 0 in input_dims:
            return None
        grouped_dims = self._infer_reshape(first_reshape, input_dims)
        if not grouped_dims or len(grouped_dims) != 5:
            return None
        batch_size, group_count, group_size, *spatial_sizes = grouped_dims
        if not (group_count and group_size) or batch_size != input_dims[0] or spatial_sizes != input_dims[2:]:
            return None
        if self._infer_reshape(last_reshape, [grouped_dims[axis] for axis in SHUFFLE_PERMUTATION]) != input_dims:
            return None
        intermediate_names = (first_reshape.output[0], transpose.output[0])
        return _Match(first_reshape.input[0], intermediate_names, last_reshape.output[0], group_count)

    def _get_single_use_producer(self, node: onnx.NodeProto, op: str) -> onnx.NodeProto | None:
        """Return the `op` node that computes the first input of `node`, if that value has no other use."""
        producer = self._producers.get(node.input[0])
        return producer if producer and producer.op_type == op and self._use_counts[node.input[0]] == 1 else None

    def _infer_reshape(self, node: onnx.NodeProto, input_dims: Dims) -> Dims | None:
        """Return the output dimensions of a Reshape, or None if they are not determined.

        A dimension of None, in the input and in the result, is exactly the unknown batch size.
        """
        if len(node.input) < 2 or node.input[1] not in self._constants:
            return None
        target_shape = numpy_helper.to_array(self._constants[node.input[1]]).tolist()
        allows_zero = any(attribute.name == "allowzero" and attribute.i for attribute in node.attribute)
        if 0 in target_shape[len(input_dims) :] or (0 in target_shape and allows_zero):
            return None
        dims = [input_dims[axis] if size == 0 else size for axis, size in enumerate(target_shape)]
        if -1 in dims:
            remaining_size = math.prod(filter(None, input_dims)) / -math.prod(filter(None, dims))
            includes_batch = None in input_dims and None not in dims
            if includes_batch and remaining_size != 1:
                return None
            dims[dims.index(-1)] = None if includes_batch else int(remaining_size)
        return dims
