"""Generates one valid program: builds a family's pattern, applies mutations, and runs the validity filter."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..programs import dtypes, edits
from ..programs.build import CompiledProgram, Types, cast_non_native_io, compile_program, infer_types
from ..programs.errors import RejectionError, skip_inapplicable
from ..programs.program import DEFAULT_OPSET, Program
from ..programs.validity import ValidityReason
from .builder import Builder, MutationInput, Value
from .choice_protocol import ChoiceSequence, ChoiceSource
from .family import Family
from .mutations.mutation import Mutation, apply_mutation
from .registry import COMPOSABLE_FAMILIES, WEIGHTED_MUTATIONS
from .structure_checks import require_flat_attributes, require_loop_bodies

# Mostly the opsets that exporters write, then each opset at which some operator changed its signature.
# Every newer opset that the target loads is drawn too.
OPSETS = (17, 17, 17, 18, 18, 13, 13, 21, 21, 20, 19, 11, 12, 14, 15, 16, 22, 23, 24, 10, 9, 7)
# One program in six has equal sizes on all axes, so that a pass that confuses axes still passes its own shape checks.
UNIFORM_SIZES = (None,) * 10 + (2, 3)
COMPOSE_ONE_IN = 8
# Stored with the mutation keys of a program that chains two patterns.
COMPOSED_KEY = "composed"

# Low counts are frequent, because the pass must still fire. Most rare bugs need two or three.
MUTATION_COUNT_WEIGHTS = {0: 52, 1: 68, 2: 42, 3: 20, 4: 6, 5: 2, 6: 2}
MUTATION_COUNTS = tuple(count for count, weight in MUTATION_COUNT_WEIGHTS.items() for _ in range(weight))
# Most mutations apply to only some programs, and an inapplicable one fails quickly.
ATTEMPTS_PER_MUTATION = 4
# If the mutated program is invalid, its last mutation is drawn again, and then its last two.
MAX_VALIDATION_ATTEMPTS = 3
# Mutations that grow a tensor beyond this are drawn again too. They can set every axis to one size, and six axes of
# size 17 take seconds and hundreds of MB.
MAX_TENSOR_ELEMENTS = 1 << 20


@dataclass
class GeneratedProgram:
    compiled: CompiledProgram
    # The keys of the applied mutations in order, preceded by COMPOSED_KEY if the program chains two patterns.
    mutations: list[str]
    # One of these passes should fire. Empty for a mutated or composed program.
    expected_passes: tuple[str, ...]
    # Whether to compare the program with the float64 reference.
    has_reference: bool
    choices: ChoiceSequence


class _AppliedMutation(NamedTuple):
    mutation: Mutation
    choices: bytes
    result: MutationInput


def generate_program(
    choices: ChoiceSource, family: Family, max_opset: int, *, mutate: bool = True, compose: bool = True
) -> GeneratedProgram:
    """Return a valid program of `family`, or raise RejectionError.

    `compose` allows chaining the pattern with that of another family. `mutate=False` gives the pattern alone.
    """
    builder = Builder(choices, DEFAULT_OPSET)
    builder.max_opset = max_opset
    builder.require(family.since <= max_opset, "unsupported")
    newer_opsets = range(max(OPSETS) + 1, max_opset + 1)
    opsets = [opset for opset in (*family.opsets, *OPSETS, *newer_opsets) if family.since <= opset <= max_opset]
    builder.program.opset = builder.pick(opsets or [family.since])
    builder.uniform_size = builder.pick(UNIFORM_SIZES)
    with np.errstate(all="ignore"):
        is_composed = compose and mutate and family.composes and builder.one_in(COMPOSE_ONE_IN)
        _build_patterns(builder, _draw_composition(builder, family) if is_composed else [family])
        pattern_choices = bytes(choices.recorded_choices)
        choices.begin_segment()
        mutation_count = builder.pick(MUTATION_COUNTS) if mutate else 0
        compiled, applied = _mutate_and_compile(builder, choices, mutation_count)
    sequence = ChoiceSequence(pattern_choices, tuple(step.choices for step in applied))
    mutation_keys = [step.mutation.key for step in applied]
    if is_composed:
        mutation_keys.insert(0, COMPOSED_KEY)
    if mutation_keys:
        return GeneratedProgram(compiled, mutation_keys, expected_passes=(), has_reference=False, choices=sequence)
    return GeneratedProgram(compiled, [], builder.expected_passes, family.reference, sequence)


def compile_generated_program(program: Program) -> CompiledProgram:
    """Run the validity filter, first inserting Casts at inputs and outputs whose dtype NumPy lacks."""
    if not program.nodes:
        raise RejectionError("computes-nothing")
    try:
        return compile_program(program)
    except RejectionError as rejection:
        if rejection.reason != ValidityReason.INPUT_OR_OUTPUT_TYPE_NOT_IN_NUMPY:
            raise
    cast_non_native_io(program)
    return compile_program(program)


def _draw_composition(builder: Builder, family: Family) -> list[Family]:
    """Return `family` and a second family, in either order."""
    candidates = [other for other in COMPOSABLE_FAMILIES if other.since <= builder.opset]
    return builder.shuffled([family, builder.pick([family, *candidates])])


def _build_patterns(builder: Builder, families: list[Family]) -> None:
    """Build each pattern in turn. A pattern consumes the preceding one's output if its rank and dtype allow."""
    for family in families:
        previous_output = builder.previous_output
        result = family.pattern(builder)
        outputs = [result] if isinstance(result, Value) else list(result)
        builder.output(*outputs)
        if previous_output and previous_output.name in builder.program.get_consumers() and not builder.one_in(4):
            builder.program.outputs.remove(previous_output.name)
        builder.previous_output = outputs[0] if outputs else None
        builder.float_dtype = dtypes.FLOAT32
    # A Value refers to its builder. Without this, the reference cycle keeps each program alive until a collection.
    builder.previous_output = None
    edits.remove_dead_code(builder.program)


def _mutate_and_compile(
    builder: Builder, choices: ChoiceSource, mutation_count: int
) -> tuple[CompiledProgram, list[_AppliedMutation]]:
    """Return the mutated program and its mutations, or the original program if no attempt gives a valid one.

    Nearly every applicable mutation gives a valid program, so only the result of all of them is validated.
    """
    original = MutationInput(builder.program)
    applied: list[_AppliedMutation] = []
    for attempt_index in range(MAX_VALIDATION_ATTEMPTS if mutation_count else 0):
        del applied[max(len(applied) - attempt_index, 0) :]
        _append_mutations(builder, choices, original, applied, mutation_count)
        if not applied:
            break
        program = applied[-1].result.program
        with skip_inapplicable("compile"):
            require_flat_attributes(program)
            require_loop_bodies(program)
            compiled = compile_generated_program(program)
            if _is_within_size_limit(compiled, original):
                return compiled, applied
    return compile_generated_program(original.program), []


def _append_mutations(
    builder: Builder,
    choices: ChoiceSource,
    original: MutationInput,
    applied: list[_AppliedMutation],
    mutation_count: int,
) -> None:
    """Apply further mutations, until `applied` has `mutation_count` or the attempts are used up."""
    for _ in range((mutation_count - len(applied)) * ATTEMPTS_PER_MUTATION):
        choices.begin_segment()
        start_index = len(choices.recorded_choices)
        mutation = builder.pick(WEIGHTED_MUTATIONS)
        with skip_inapplicable(mutation.key):
            result = apply_mutation(builder, mutation, applied[-1].result if applied else original)
            applied.append(_AppliedMutation(mutation, bytes(choices.recorded_choices[start_index:]), result))
            if mutation.is_final or len(applied) == mutation_count:
                return


def _is_within_size_limit(compiled: CompiledProgram, original: MutationInput) -> bool:
    element_count = _get_max_element_count(compiled.program, compiled.types)
    if element_count <= MAX_TENSOR_ELEMENTS:
        return True
    return element_count <= _get_max_element_count(original.program, original.types)


def _get_max_element_count(program: Program, types: Types) -> int:
    """Return the element count of the largest tensor whose shape can be inferred."""
    if program.symbolic_dims:
        # With every input an initializer, inference also sees the shapes that are fed to a Reshape.
        static_program = replace(program, inputs={}, weights=program.get_inputs_and_weights(), symbolic_dims={})
        types = infer_types(static_program)[1]
    return max((math.prod(tensor_type.shape or ()) for tensor_type in types.values()), default=0)
