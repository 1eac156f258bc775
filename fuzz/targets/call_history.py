"""The models that one process of a rewriter has optimized, since state that they left can cause a later failure."""

from collections import deque

# A cache is filled by the first calls, and other state by the latest ones. This many of each are kept.
MAX_MODEL_COUNT = 64
# Every failure carries the history, so a user's large model is omitted.
MAX_MODEL_BYTES = 64 << 10


class CallHistory:
    def __init__(self) -> None:
        self._first_models: list[bytes] = []
        self._latest_models: deque[bytes] = deque(maxlen=MAX_MODEL_COUNT)

    def get_models(self) -> tuple[bytes, ...]:
        """Return the models in the order of their calls."""
        return (*self._first_models, *self._latest_models)

    def add_model(self, model: object) -> None:
        if isinstance(model, bytes) and len(model) <= MAX_MODEL_BYTES:
            (self._first_models if len(self._first_models) < MAX_MODEL_COUNT else self._latest_models).append(model)
