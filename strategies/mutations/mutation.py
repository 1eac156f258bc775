"""The Mutation type, and how a mutation is applied or reports that it does not apply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...programs import edits
from ...programs.errors import NotApplicableError
from ..builder import Builder, MutationInput

MutationFunction = Callable[[Builder], None]


@dataclass(frozen=True)
class Mutation:
    key: str
    apply: MutationFunction
    weight: int
    is_final: bool = False


def register_mutation(*, key: str, weight: int, is_final: bool = False) -> Callable[[MutationFunction], Mutation]:
    """Create a mutation from a function that edits `builder.program`. It may leave nodes unsorted or unused.

    `key` is stored in findings. `weight` is how often the mutation is tried, relative to the others. No mutation
    follows one with `is_final`, such as one that makes tensors so large that the others could exhaust the memory.
    """
    return lambda function: Mutation(key, function, weight, is_final)


def apply_mutation(builder: Builder, mutation: Mutation, source: MutationInput) -> MutationInput:
    """Return a mutated copy of `source.program`, which may be invalid.

    Raises NotApplicableError if the program has nothing for the mutation to edit, and the builder's RejectionError if
    the mutation needs a type or shape that cannot be inferred.
    """
    builder.begin_mutation(source)
    old_nodes = set(builder.program.nodes)
    mutation.apply(builder)
    # The order of two consumers decides which of them a pass rewrites first, so a new node comes last or first.
    if not old_nodes.issuperset(builder.program.nodes) and builder.one_in(2):
        builder.program.nodes.sort(key=old_nodes.__contains__)
    edits.sort_nodes(builder.program)
    edits.remove_dead_code(builder.program)
    return MutationInput(builder.program)


def require_applicable(condition: object, message: str) -> None:
    """Raise NotApplicableError with `message` unless `condition` is true."""
    if not condition:
        raise NotApplicableError(message)


def pick_candidate[T](builder: Builder, candidates: Sequence[T]) -> T:
    """Draw one of `candidates`, or raise NotApplicableError if there is none."""
    if not candidates:
        raise NotApplicableError("the program has no candidate for this mutation")
    return builder.pick(candidates)
