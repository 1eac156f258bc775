"""Observes what a pass does to a program: the operators that it removes, and those that it creates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import onnx
from google.protobuf.message import DecodeError

from ..oracle.evaluator import Evaluator
from ..programs import edits
from ..programs.build import CompiledProgram
from ..programs.program import Program
from ..targets.jobs import ExecutionResult
from .features import get_operator_kind

# The reducer leaves these as placeholder producers and consumers.
PLACEHOLDER_OPERATORS = frozenset({"Neg", "Identity", "Constant"})


@dataclass(frozen=True)
class Rewrite:
    """The operator kinds that are less and more frequent in the optimized model than with the culprit disabled."""

    removed: frozenset[str]
    created: frozenset[str]

    def __str__(self) -> str:
        return f"{' '.join(sorted(self.removed)) or 'nothing'} -> {' '.join(sorted(self.created)) or 'nothing'}"


EMPTY_REWRITE = Rewrite(frozenset(), frozenset())


def list_operators(program: Program) -> list[str]:
    """Return the sorted operator kinds of `program`, without placeholders unless there are no others."""
    kinds = {get_operator_kind(node.op) for node in edits.inline_functions(program).list_all_nodes()}
    return sorted(kinds - PLACEHOLDER_OPERATORS or kinds)


class RewriteObserver:
    """Optimizes one program with different passes disabled, once for each set of passes."""

    def __init__(self, evaluator: Evaluator, compiled: CompiledProgram) -> None:
        self.evaluator, self.compiled = evaluator, compiled
        self._results: dict[tuple[str, ...], ExecutionResult] = {}

    def get_fused_result(self, disabled_passes: Sequence[str] = ()) -> ExecutionResult:
        key = tuple(disabled_passes)
        if key not in self._results:
            job = self.evaluator.create_fused_job(self.compiled, disabled_passes, traced_passes=None)
            self._results[key] = self.evaluator.runner.run_job(replace(job, return_optimized_model=True))
        return self._results[key]

    def get_rewrite(self, culprit: Sequence[str]) -> Rewrite | None:
        """Return None if the target returns no optimized model, or if the model is too large to keep in memory."""
        if not culprit or not isinstance(self.compiled.serialized_model, bytes):
            return None
        # Later passes would transform the culprit's result, or match its pattern when it is disabled.
        passes = self.evaluator.enabled_passes
        later_passes = passes[max(map(passes.index, culprit)) + 1 :]
        rewrite = self._compare_models(culprit, later_passes)
        # Passes run repeatedly, so a later one can also produce the culprit's input.
        return self._compare_models(culprit, ()) if later_passes and rewrite == EMPTY_REWRITE else rewrite

    def get_added_operators(self) -> frozenset[str] | None:
        """Return the operator kinds that are more frequent in the optimized model than in the program."""
        optimized = self._count_operators(())
        original = Counter(get_operator_kind(node.op) for node in self.compiled.program.list_all_nodes())
        return None if optimized is None else frozenset(optimized - original)

    def get_remaining_names(self, disabled_passes: Sequence[str] = ()) -> set[str] | None:
        """Return the names of the values that the optimized main graph still computes."""
        graph = self._get_optimized_graph(disabled_passes)
        return None if graph is None else {name for node in graph.node for name in node.output}

    def _compare_models(self, culprit: Sequence[str], disabled_passes: Sequence[str]) -> Rewrite | None:
        after = self._count_operators(disabled_passes)
        before = None if after is None else self._count_operators([*culprit, *disabled_passes])
        if before is None or after is None:
            return None
        return Rewrite(frozenset(before - after), frozenset(after - before))

    def _count_operators(self, disabled_passes: Sequence[str]) -> Counter[str] | None:
        graph = self._get_optimized_graph(disabled_passes)
        if graph is None:
            return None
        return Counter(get_operator_kind(op) for op in _walk_operators(graph) if op not in PLACEHOLDER_OPERATORS)

    def _get_optimized_graph(self, disabled_passes: Sequence[str]) -> onnx.GraphProto | None:
        serialized_model = self.get_fused_result(disabled_passes).optimized_model
        try:
            return onnx.ModelProto.FromString(serialized_model).graph if serialized_model else None
        except DecodeError:
            return None


def _walk_operators(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _walk_operators(attribute.g)
