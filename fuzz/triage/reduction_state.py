"""The state of a reduction: the smallest failing program so far, and its tensor values."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..oracle.evaluator import Evaluator, ProgramEvaluator
from ..oracle.value_ranges import compute_tensor_values
from ..oracle.verdict import Failed, Verdict
from ..programs import dtypes, edits
from ..programs.build import CompiledProgram, compile_program
from ..programs.edits import Edit
from ..programs.errors import RejectionError, skip_inapplicable
from ..programs.program import Array, Program
from ..records.reasons import Symptom
from .drift import creates_other_operators, is_edit_ignored
from .error_size import estimate_relative_error, is_much_larger
from .predicate import FailurePredicate, compute_fingerprint
from .rewrite import RewriteObserver

# Larger values are recomputed on each request, so that the intermediates of a large model are not all in memory.
MAX_CACHED_VALUE_BYTES = 1 << 16

# A program that stays larger is mostly one pattern, and cutting or replacing a node of that pattern only breaks it.
MAX_EXHAUSTIVE_NODES = 12
# In a larger pattern, such as attention, bypassing each node would also take too long.
MAX_BYPASS_NODES = 30

ProgressCallback = Callable[[CompiledProgram], object]


class ReductionState:
    """`compiled` always satisfies `predicate`, and `failure` is its verdict."""

    def __init__(
        self, compiled: CompiledProgram, predicate: FailurePredicate, on_progress: ProgressCallback | None = None
    ) -> None:
        """`on_progress` is called with each program that is accepted."""
        self.compiled, self.predicate = compiled, predicate
        self.failure: Failed = predicate.failure
        self._on_progress = on_progress
        self._visited_fingerprints = {compute_fingerprint(compiled)}
        self._values: dict[str, Array] = {}
        self._observer = RewriteObserver(predicate.evaluator, compiled)
        self._program_evaluator: ProgramEvaluator | None = None
        # The first outputs of the nodes whose cut eliminated the failure of a large program.
        self.required_names: set[str] = set()

    @property
    def current_program(self) -> Program:
        return self.compiled.program

    @property
    def evaluator(self) -> Evaluator:
        return self.predicate.evaluator

    @property
    def culprit(self) -> list[str]:
        return list(self.predicate.culprit)

    def evaluate(self, disabled_passes: Sequence[str]) -> Verdict:
        """Evaluate the current program. Its unfused side is run and analyzed once."""
        self._program_evaluator = self._program_evaluator or self.predicate.create_program_evaluator(self.compiled)
        return self._program_evaluator.evaluate(disabled_passes)

    def apply_edit(self, edit: Edit) -> CompiledProgram | None:
        return apply_edit(self.compiled, edit)

    def try_edit(self, edit: Edit) -> bool:
        return self.try_program(self.apply_edit(edit))

    def try_program(self, candidate: CompiledProgram | None, predicate: FailurePredicate | None = None) -> bool:
        """Make `candidate` current if it reproduces the failure. A `predicate` replaces the current one on success.

        No program is accepted twice, so every search terminates.
        """
        if not candidate or self.has_visited(candidate):
            return False
        failure = (predicate or self.predicate).get_matching_failure(candidate)
        if not failure:
            return False
        observer = RewriteObserver(self.evaluator, candidate)
        if not predicate and self._has_drifted(candidate, failure, observer):
            return False
        predicate, self._observer, self._program_evaluator = predicate or self.predicate, observer, None
        self._visited_fingerprints.add(compute_fingerprint(candidate))
        self.compiled, self.predicate, self.failure, self._values = candidate, predicate, failure, {}
        if self._on_progress:
            self._on_progress(candidate)
        return True

    def restart_from(self, candidate: CompiledProgram) -> None:
        """Like `try_program`, but also accept a program whose serialized model has been visited."""
        self._visited_fingerprints.clear()
        self.try_program(candidate)

    def has_visited(self, candidate: CompiledProgram) -> bool:
        return compute_fingerprint(candidate) in self._visited_fingerprints

    def get_pattern_names(self) -> set[str]:
        """Return the required values that the optimizer removes, if the program is large."""
        if len(self.current_program.nodes) <= MAX_EXHAUSTIVE_NODES or not self.required_names:
            return set()
        remaining_names = self._get_remaining_names(())
        if remaining_names:
            return self.required_names - remaining_names
        # Without an optimized model, only a first or a last node is assumed to be outside the pattern.
        producers, consumers = self.current_program.get_producers(), self.current_program.get_consumers()
        intermediates = self.required_names & producers.keys() & consumers.keys()
        return {name for name in intermediates if not producers.keys().isdisjoint(producers[name].inputs)}

    def require_rewritten_nodes(self) -> None:
        """Assume that the failure needs every node that the culprit removes."""
        if self.culprit and (remaining_names := self._get_remaining_names(())):
            self.required_names |= (self._get_remaining_names(self.culprit) or set()) - remaining_names

    def _get_remaining_names(self, disabled_passes: Sequence[str]) -> set[str] | None:
        if not isinstance(self.compiled.serialized_model, bytes) or self.failure.symptom.terminates_process:
            return None
        return self._observer.get_remaining_names(disabled_passes)

    def get_values(self, names: Sequence[str]) -> dict[str, Array]:
        """Return the unfused values of these tensors of the current program."""
        missing = [name for name in names if name not in self._values]
        if missing:
            # Small values cost nothing to fetch in the same run, and later edits will request them.
            missing += [name for name in self._list_small_values() if name not in self._values and name not in names]
        values = self._values | compute_tensor_values(self.evaluator.runner, self.compiled, missing)
        self._values = {name: value for name, value in values.items() if value.nbytes <= MAX_CACHED_VALUE_BYTES}
        return {name: values[name] for name in names}

    def _has_drifted(self, candidate: CompiledProgram, failure: Failed, observer: RewriteObserver) -> bool:
        """Return whether `candidate` fails because of another bug than the current program."""
        # A node may only amplify an error, so removing one is exempt.
        keeps_nodes = len(candidate.program.list_all_nodes()) == len(self.current_program.list_all_nodes())
        if keeps_nodes and is_much_larger(estimate_relative_error(self.failure), estimate_relative_error(failure)):
            return True
        is_in_memory = all(isinstance(compiled.serialized_model, bytes) for compiled in (self.compiled, candidate))
        if not is_in_memory or self.failure.symptom.terminates_process:
            return False
        if creates_other_operators(self._observer, observer, self.culprit):
            return True
        return self.failure.symptom == Symptom.WRONG_VALUE and is_edit_ignored(self._observer, observer)

    def _list_small_values(self) -> Iterator[str]:
        if not isinstance(self.compiled.serialized_model, bytes):
            return
        types = self.compiled.types
        for name in (name for node in self.current_program.nodes for name in node.outputs if name in types):
            dtype, shape = types[name].dtype, types[name].shape
            is_small = shape is not None and math.prod(shape) * dtype.itemsize <= MAX_CACHED_VALUE_BYTES
            if is_small and dtypes.is_native(dtype):
                yield name


def apply_edit(compiled: CompiledProgram, edit: Edit) -> CompiledProgram | None:
    """Return an edited copy of `compiled`, or None if `edit` is inapplicable or gives an invalid program."""
    program, function = compiled.program.copy(), getattr(edit, "func", edit)
    with skip_inapplicable(getattr(function, "__name__", type(edit).__name__)), np.errstate(all="ignore"):
        edit(program)
        edits.remove_dead_code(program)
        if program.nodes and program.outputs:
            return compile_program(program, strict=compiled.is_validated)
    return None


def recompile_program(state: ReductionState) -> None:
    """Continue from fusefuzz's serialization of a loaded model. If that is valid, every reduction step stays valid."""
    try:
        state.restart_from(compile_program(state.current_program))
    except RejectionError:
        state.restart_from(compile_program(state.current_program, strict=False))
