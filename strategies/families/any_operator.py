"""Every standard operator, in each context that a pass for all operators looks for."""

from ...programs import dtypes, edits, signatures
from ...programs.program import Node
from ..attributes import draw_permutation, invert_permutation
from ..builder import Builder, Value
from ..family import family
from ..operators.attribute_values import get_attribute_rules
from ..operators.instantiation import add_operator_node, get_weighted_operators, try_drawing_attributes
from ..quantization import draw_quantization

# Each family draws from two hundred operators, so it needs more programs than a family of one pattern.
FAMILY_WEIGHT = 2.0
# Recent opsets contain the most operators.
RECENT_OPSETS = (21, 22, 23, 24, 25, 26, 27, 28)


def _add_random_node(builder: Builder) -> Node:
    return add_operator_node(builder, builder.pick(get_weighted_operators(builder.opset)))


def _get_result_tensors(builder: Builder, node: Node) -> list[Value]:
    """Return the outputs of `node`. A sequence or an optional is replaced by a tensor that is read from it."""
    parameters = signatures.get_signature(node.op, builder.opset).outputs
    results = []
    for output_index, name in enumerate(node.outputs):
        result = builder[name]
        match parameters[min(output_index, len(parameters) - 1)].container:
            case "seq" if node.op == "SequenceEmpty":
                results.append(builder.SequenceLength(result))
            case "seq":
                results += [builder.SequenceAt(result, builder.pick((0, -1))), builder.SequenceLength(result)]
            case "optional":
                results.append(builder.OptionalGetElement(result))
            case _:
                results.append(result)
    return results


def _get_rank(builder: Builder, x: Value) -> int | None:
    """Return the rank of `x`, or None if ONNX cannot infer it."""
    dims = builder.get_type(x.name).dims
    return None if dims is None else len(dims)


def _convert_to_outputs(builder: Builder, results: list[Value]) -> list[Value]:
    """Flatten each result whose rank is unknown, because a graph output must declare one."""
    return [builder.Reshape(x, [-1]) if _get_rank(builder, x) is None else x for x in results]


def _get_data_operands(builder: Builder, node: Node) -> list[str]:
    """Return the inputs and initializers of `node` that have the type variable of its first operand."""
    signature, tensors = signatures.get_signature(node.op, builder.opset), builder.program.get_inputs_and_weights()
    return [
        name
        for input_index, name in enumerate(node.inputs)
        if name in tensors and signature.get_input(input_index).type_variable == signature.inputs[0].type_variable
    ]


def _replace_operand(builder: Builder, node: Node, name: str, replacement: Value) -> None:
    node.inputs = [replacement.name if input_name == name else input_name for input_name in node.inputs]
    edits.sort_nodes(builder.program)


@family("ConstantFolding", name="operator-folded", opsets=RECENT_OPSETS, weight=FAMILY_WEIGHT, composes=False)
def build_folded_operator(builder: Builder) -> list[Value]:
    """Any operator on constant operands."""
    node = _add_random_node(builder)
    program = builder.program
    program.weights, program.inputs = program.get_inputs_and_weights(), {}
    results = _convert_to_outputs(builder, _get_result_tensors(builder, node))
    # Some optimizers do not fold a node that writes a graph output.
    return [builder.Identity(x) for x in results] if builder.one_in(2) else results


@family("ConstantFolding", name="operator-shape", opsets=RECENT_OPSETS, weight=FAMILY_WEIGHT, composes=False)
def build_shape_of_operator(builder: Builder) -> list[Value]:
    """The Shape or Size of any operator's result, which an optimizer takes from shape inference."""
    results = _get_result_tensors(builder, _add_random_node(builder))
    return [builder.op(builder.usually("Shape", "Size"), x) for x in results]


@family(
    "CommonSubexpressionElimination",
    name="operator-duplicated",
    opsets=RECENT_OPSETS,
    weight=FAMILY_WEIGHT,
    composes=False,
)
def build_duplicated_operator(builder: Builder) -> list[Value]:
    """Any operator twice on the same operands, with equal attributes or with one that differs."""
    node = _add_random_node(builder)
    duplicate = node.copy()
    duplicate.outputs = [builder.generate_name("t") for _ in node.outputs]
    builder.program.nodes.append(duplicate)
    keys = list(get_attribute_rules(node.op, builder.opset))
    if keys and builder.one_in(3):
        try_drawing_attributes(builder, [builder.pick(keys)])
    results = [x for entry in builder.program.nodes[-2:] for x in _get_result_tensors(builder, entry)]
    # onnxruntime does not merge nodes that write graph outputs, and it removes an Identity before it merges nodes.
    return [builder.Reshape(x, [-1]) for x in results]


@family("TransposeOptimizer", name="operator-transposed", opsets=RECENT_OPSETS, weight=FAMILY_WEIGHT, composes=False)
def build_transposed_operator(builder: Builder) -> list[Value]:
    """Any operator between Transposes that cancel if the operator commutes with them."""
    node = _add_random_node(builder)
    tensors = builder.program.get_inputs_and_weights()
    names = _get_data_operands(builder, node)
    rank = tensors[names[0]].ndim if names else 0
    perm = draw_permutation(builder, rank)
    for name in names if builder.one_in(2) else names[:1]:
        if tensors[name].ndim == rank > 1:
            transposed = builder.Transpose(
                builder.fed(tensors[name].transpose(invert_permutation(perm)).copy()), perm=perm
            )
            _replace_operand(builder, node, name, transposed)
    results = []
    for x in _convert_to_outputs(builder, _get_result_tensors(builder, node)):
        result_rank = _get_rank(builder, x) or 0
        result_perm = invert_permutation(perm) if result_rank == rank else draw_permutation(builder, result_rank)
        results.append(builder.Transpose(x, perm=result_perm) if result_rank > 1 else x)
    return results


@family(
    "QDQSelectorActionTransformer",
    name="operator-quantized",
    since=10,
    opsets=RECENT_OPSETS,
    weight=FAMILY_WEIGHT,
    composes=False,
)
def build_quantized_operator(builder: Builder) -> list[Value]:
    """Any operator between DequantizeLinear and QuantizeLinear, with one set of parameters or two."""
    node = _add_random_node(builder)
    tensors = builder.program.get_inputs_and_weights()
    parameters = draw_quantization(builder)
    names = [name for name in _get_data_operands(builder, node) if tensors[name].dtype == dtypes.FLOAT32]
    for name in names if builder.one_in(2) else names[:1]:
        _replace_operand(builder, node, name, parameters.fake_quantize(builder[name]))
    if builder.one_in(3):
        parameters = draw_quantization(builder, parameters.dtype)
    results = _convert_to_outputs(builder, _get_result_tensors(builder, node))
    return [parameters.fake_quantize(x) if x.dtype == dtypes.FLOAT32 else x for x in results]
