"""Searches the differing tensors of a pair of models for the first whose subgraphs differ on equal inputs."""

from functools import cached_property
from typing import NamedTuple

from ...oracle.execution import JobRunner
from ...oracle.model_pair import ModelPair, PairEvaluation
from ...oracle.verdict import Failed
from ..answers import LayerError
from ..config import MessageCallback
from ..findings import LOCATABLE_SYMPTOMS
from .divergence import DifferingTensor, TensorComparison

# The number of differing tensors whose subgraphs are evaluated alone, in order of execution and again by added error.
MAX_EXAMINED_TENSORS = 12
MAX_REPORTED_LAYERS = 5


class FailingPair(NamedTuple):
    tensor: DifferingTensor
    pair: ModelPair
    failure: Failed


class DivergenceLocator:
    def __init__(self, runner: JobRunner, pair: ModelPair, set_stage: MessageCallback) -> None:
        self._runner, self._pair, self._set_stage = runner, pair, set_stage
        self._passing_tensors: set[DifferingTensor] = set()
        # The layers that add the most error. It is empty until the first search.
        self.layer_errors: list[LayerError] = []

    def find_failing_pair(self, *, includes_compensated: bool) -> FailingPair | None:
        tensors = self._comparison.list_differing_tensors()
        by_added_error = sorted(
            (tensor for tensor in tensors if tensor.added_error > 0), key=lambda tensor: -tensor.added_error
        )
        self.layer_errors = [
            LayerError(tensor.original_name, tensor.operator, tensor.added_error)
            for tensor in by_added_error[:MAX_REPORTED_LAYERS]
        ]
        selected = {*tensors[:MAX_EXAMINED_TENSORS], *by_added_error[:MAX_EXAMINED_TENSORS]} - self._passing_tensors
        for tensor in tensors:
            if tensor in selected and (includes_compensated or not tensor.is_compensated):
                pair = self._comparison.extract_pair(tensor)
                verdict = PairEvaluation(self._runner, pair, strict=False).classify_results()
                if isinstance(verdict, Failed) and verdict.symptom in LOCATABLE_SYMPTOMS:
                    return FailingPair(tensor, pair, verdict)
                self._passing_tensors.add(tensor)
        return None

    @cached_property
    def _comparison(self) -> TensorComparison:
        self._set_stage("searching for the first tensor that differs")
        return TensorComparison(self._runner, self._pair)
