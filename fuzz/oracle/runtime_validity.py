"""Rejects programs that pass static validation, but are invalid for their actual values and shapes."""

from ..programs import edits, validity
from ..programs.build import CompiledProgram, Types, infer_types
from ..programs.errors import RejectionError
from ..programs.operators import INTEGER_MATMULS, QUANTIZERS
from ..programs.program import Program, Shape, TensorType
from ..records.reasons import RejectionReason, Symptom
from ..targets.jobs import UnfusedJob
from .value_ranges import ValueRanges, observe_values


def may_read_uninitialized_memory(compiled: CompiledProgram) -> bool:
    """Return whether an operand that must not be empty may have another shape than the statically validated one."""
    program, types = compiled.program, compiled.types
    operands = _get_operands_unsafe_if_empty(program, types) - program.get_inputs_and_weights().keys()
    if not operands:
        return False
    # Shape inference and the kernel disagree on where a Slice with a negative step ends.
    stepped_slices = [node.outputs[0] for node in program.list_all_nodes() if node.op == "Slice" and node.get_input(4)]
    uncertain = edits.get_dependent_values(program, [*stepped_slices, *program.get_overridden_initializers()])
    return any(types[name].shape is None or name in uncertain for name in operands)


def validate_at_runtime(value_ranges: ValueRanges, allow_misdeclared_shapes: bool = False) -> None:
    """Apply the validity rules again, with the shapes and operand values of an actual run."""
    if value_ranges.runner.target.provider:
        _validate_on_cpu(value_ranges)
    program, types = _flatten_program(value_ranges)
    shapes, misdeclared_names = _observe_shapes(value_ranges, program, types)
    if misdeclared_names and not allow_misdeclared_shapes:
        raise RejectionError(RejectionReason.DECLARED_SHAPE_MISMATCH)
    computed = [name for node in program.nodes for name in node.outputs if name in types]
    operands = sorted(_get_constrained_operands(program, types).intersection(computed))
    values = observe_values(value_ranges.runner, program, types, operands, UnfusedJob).outputs
    if shapes or values or program is not value_ranges.compiled.program:
        observed_types = {name: TensorType(types[name].dtype, shape) for name, shape in shapes.items()}
        validity.validate_program(program, types | observed_types, values)


def _validate_on_cpu(value_ranges: ValueRanges) -> None:
    """Other providers return some value where the CPU reports an integer division by zero or an invalid index."""
    compiled = value_ranges.compiled
    result = value_ranges.runner.run_job(UnfusedJob(compiled.serialized_model, compiled.inputs, use_cpu=True))
    if result.error in (Symptom.LOAD_ERROR, Symptom.RUN_ERROR):
        raise RejectionError(RejectionReason.FAILS_UNFUSED, result.message)


def find_misdeclared_values(value_ranges: ValueRanges) -> list[str]:
    """Return the values of the top-level graph that have, or enclose a value that has, an untrue declared shape."""
    program, types = _flatten_program(value_ranges)
    names = _observe_shapes(value_ranges, program, types)[1]
    if value_ranges.compiled.types.keys() >= set(names):
        return names
    nodes = value_ranges.compiled.program.nodes
    return [*names, *(name for node in nodes if node.get_subgraphs() for name in node.outputs)]


def _flatten_program(value_ranges: ValueRanges) -> tuple[Program, Types]:
    program, types = value_ranges.compiled.program, value_ranges.compiled.types
    if not any(node.get_subgraphs() for node in program.nodes):
        return program, types
    # Shape inference does not propagate constants into subgraphs, so static validation lacked the shapes there.
    return value_ranges.flattened_program, infer_types(value_ranges.flattened_program)[1] | types


def _observe_shapes(value_ranges: ValueRanges, program: Program, types: Types) -> tuple[dict[str, Shape], list[str]]:
    """Return the actual shapes that static validation could not know, and the names of those that it had wrong."""
    runner = value_ranges.runner
    computed = [name for node in program.nodes for name in node.outputs if name in types]
    # A target that trusts shape inference is not at fault where a kernel produces another shape than was inferred.
    uncertain = computed if runner.target.spec.trusts_shape_inference else _select_uncertain(program, types, computed)
    unsafe_if_empty = _get_operands_unsafe_if_empty(program, types).intersection(computed).difference(uncertain)
    result = observe_values(runner, program, types, [*uncertain, *sorted(unsafe_if_empty)])
    if result.error == Symptom.RUN_ERROR:
        # The same nodes have just run without an error, so one of them reads uninitialized memory.
        raise RejectionError(RejectionReason.UNFUSED_IS_NONDETERMINISTIC, result.message)
    shapes = {name: tuple(shape) for name, shape in result.shapes.items()}
    return shapes, [name for name in uncertain if name in shapes and types[name].shape not in (None, shapes[name])]


def _select_uncertain(program: Program, types: Types, names: list[str]) -> list[str]:
    """Return those `names` whose shape is unknown, or is declared from the default of an overridden initializer."""
    overridden = program.get_overridden_initializers() if program.has_value_info else ()
    inferred_from_default = edits.get_dependent_values(program, overridden)
    return [name for name in names if types[name].shape is None or name in inferred_from_default]


def _get_constrained_operands(program: Program, types: Types) -> set[str]:
    """Return the operands whose values the validity rules constrain: shapes, axes, scales and some zero points."""
    operands = set(edits.get_shape_operands(program))
    for node in program.list_all_nodes():
        if node.op in QUANTIZERS:
            operands.add(node.get_input(1))
            if validity.requires_zero_value(node.get_input(2), types):
                operands.add(node.get_input(2))
    return operands


def _get_operands_unsafe_if_empty(program: Program, types: Types) -> set[str]:
    """Return the operands for which, if they are empty, a kernel leaves part of its result uninitialized."""
    nodes = program.list_all_nodes()
    concat_operands = {name for node in nodes if node.op == "Concat" for name in node.inputs if name in types}
    matmul_operands = {node.inputs[0] for node in nodes if node.op in INTEGER_MATMULS} & types.keys()
    # Concat does not check the other axes of an empty operand. A vector has no other axes.
    return matmul_operands | {name for name in concat_operands if len(types[name].dims or ()) != 1}
