"""The tolerance rule for uint8 x int8 kernels, which sum pairs of products in 16 bits on x86 without VNNI.

onnxruntime documents two mitigations: 7-bit weights and a session option. A difference that disappears under a
mitigation is attributed to saturation.
"""

from collections.abc import Iterator

import numpy as np

from ...programs import edits
from ...programs.build import CompiledProgram, compile_program
from ...programs.operators import LINEAR_OPERATORS
from ...programs.program import Graph, Node, Program
from ...targets.saturation_probe import has_saturating_kernel
from ...targets.spec import Saturation
from ..context import EvaluationContext
from ..perturbation.substitution import SubstitutionBuilder
from ..value_ranges import compute_tensor_values
from . import experiments
from .rule import Discrepancy, Explanation

PRECISE_KERNEL_CONFIG = {"session.x64quantprecision": "1"}


def explain_saturation(discrepancy: Discrepancy) -> Explanation:
    """Explain the elements that depend on a quantized product, if the program passes under a mitigation."""
    context = discrepancy.context
    saturation = context.target.spec.saturation
    if saturation is Saturation.NEVER:
        return {}
    if saturation is Saturation.WITHOUT_VNNI and not has_saturating_kernel(context.runner.run_job):
        return {}
    program = context.inlined_program.program
    dequantized = [node.outputs[0] for node in program.list_all_nodes() if node.op == "DequantizeLinear"]
    quantized_values = edits.get_dependent_values(Graph(program.list_all_nodes()), dequantized)
    # The first operand suffices, because onnxruntime quantizes a float weight to int8 itself.
    products = [
        node
        for node in program.list_all_nodes()
        if node.op in LINEAR_OPERATORS and not quantized_values.isdisjoint(node.inputs[:2])
    ]
    explanation = experiments.find_dependent_elements(discrepancy, dict.fromkeys(products, _replace_result))
    is_confirmed = experiments.explains_anything(discrepancy, explanation) and any(
        experiments.passes_without_cause(discrepancy, "saturation", variant, session_config)
        for variant, session_config in _generate_mitigations(context)
    )
    return explanation if is_confirmed else {}


def _replace_result(builder: SubstitutionBuilder, node: Node) -> None:
    for index in builder.find_float_indices(node.outputs):
        builder.replace_output(node, index, builder.select_all)


def _generate_mitigations(context: EvaluationContext) -> Iterator[tuple[CompiledProgram, dict[str, str]]]:
    """Yield variants of the program, each with the session configuration to evaluate it under."""
    program = _precompute_quantized_weights(context)
    tensors = program.get_constants() | program.inputs
    int8_weights = {
        name: tensors[name]
        for name in _find_product_operands(program) & tensors.keys()
        if tensors[name].dtype == np.int8 and tensors[name].size > 1
    }
    for name, value in int8_weights.items():
        edits.set_tensor_value(program, name, value // 2)
    with_7_bit_weights = compile_program(program, strict=False)
    yield with_7_bit_weights, PRECISE_KERNEL_CONFIG
    # Either mitigation can trigger an unrelated bug, so each is also tried alone.
    if int8_weights and context.target.spec.is_baseline_runtime:
        yield with_7_bit_weights, {}
        yield context.compiled, PRECISE_KERNEL_CONFIG


def _find_product_operands(program: Program) -> set[str]:
    """Return the values that feed a product. Halving any other int8 tensor could remove the trigger of a bug."""
    names: set[str] = set()
    for node in reversed(program.nodes):
        # A subgraph or a function may contain a product.
        if node.op in LINEAR_OPERATORS or node.domain or node.get_subgraphs() or not names.isdisjoint(node.outputs):
            names.update(node.get_referenced_names())
    return names


def _precompute_quantized_weights(context: EvaluationContext) -> Program:
    """Return a copy of the program in which each QuantizeLinear that yields an int8 weight is replaced by its value."""
    program, types = context.compiled.program.copy(), context.compiled.types
    producers = {name: node for node in program.nodes for name in node.outputs}
    weight_producers = [producers.get(node.get_input(1)) for node in program.nodes if node.op in LINEAR_OPERATORS]
    quantized_weights = {node.get_input(0) for node in weight_producers if node and node.op == "DequantizeLinear"}
    computed_weights = [
        name
        for name in sorted(quantized_weights & producers.keys() & types.keys())
        if producers[name].op == "QuantizeLinear" and types[name].dtype == np.int8
    ]
    input_dependent = edits.get_dependent_values(program, program.inputs)
    for name, value in compute_tensor_values(context.runner, context.compiled, computed_weights).items():
        program.nodes.remove(producers[name])
        (program.inputs if name in input_dependent else program.weights)[name] = value
    edits.remove_dead_code(program)
    return program
