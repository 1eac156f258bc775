"""Finds the values behind which a small error reaches no output, because an operator discretizes them."""

from ..oracle.fixed_samples import fix_random_samples
from ..programs import dtypes, edits
from ..programs.build import CompiledProgram, Types, compile_program
from ..programs.operators import ARG_REDUCTIONS, COMPARISONS, INTEGER_MATMULS, LINEAR_OPERATORS
from ..programs.program import Graph, Node
from ..programs.random_operators import has_random_operator

DISCRETIZING_OPERATORS = {
    *("Floor", "Ceil", "Round", "Sign", "Hardmax", "TopK", "NonMaxSuppression"),
    *ARG_REDUCTIONS,
    *COMPARISONS,
}
LAYER_OPERATORS = {*LINEAR_OPERATORS, *INTEGER_MATMULS, "ConvInteger", "QLinearConv", "Einsum", "LSTM", "GRU", "RNN"}


def truncate_at_discretization(compiled: CompiledProgram) -> CompiledProgram | None:
    """Return the model up to the discretized values that a layer computes, with those as its outputs, if it has any."""
    program, types = compiled.program, compiled.types
    # A vendor operator may be a fused layer. Shape and Size do not read the elements of their input.
    layer_results = [
        name for node in program.nodes if node.domain or node.op in LAYER_OPERATORS for name in node.outputs
    ]
    element_consumers = Graph([node for node in program.nodes if node.op not in ("Shape", "Size")])
    computed_names = edits.get_dependent_values(element_consumers, layer_results) - set(program.outputs)
    operands = [name for node in program.nodes if _is_discretizing(node, types) for name in node.inputs]
    names = [name for name in operands if name in computed_names and _is_native_float(name, types)]
    if not names:
        return None
    truncated = (fix_random_samples(compiled).compiled if has_random_operator(program) else compiled).program.copy()
    truncated.outputs = names
    truncated.type_hints |= {name: types[name].with_unknown_dims() for name in names}
    edits.remove_dead_code(truncated)
    return compile_program(truncated, strict=False)


def _is_discretizing(node: Node, types: Types) -> bool:
    if node.op == "Cast":
        return node.outputs[0] in types and types[node.outputs[0]].dtype.kind in "iub"
    return node.op in DISCRETIZING_OPERATORS


def _is_native_float(name: str, types: Types) -> bool:
    return name in types and dtypes.is_native(types[name].dtype) and dtypes.is_float(types[name].dtype)
