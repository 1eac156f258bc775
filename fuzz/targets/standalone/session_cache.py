"""Retains sessions between jobs, because loading a real model takes far longer than running it."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from typing import Any

from .heap import retain_freed_memory
from .protocol import Job, Reply

# The keys of a job that do not affect how its model is loaded.
RUN_KEYS = ("inputs", "run_count", "expected_shapes", "stop_thresholds", "timeout_seconds", "retains_session")
# The serialized name of the attribute that makes each run of a session draw the next samples of a fixed stream.
SEED_ATTRIBUTE_NAME = b"\n\x04seed"


class SessionCache:
    """Nothing is evicted: each sample uses the same sessions in the same order, so eviction would leave no hit."""

    def __init__(self) -> None:
        self._entries: dict[tuple[bytes | str, str], tuple[Any, Reply]] = {}

    def get_session(self, job: Job, reply: Reply, load_session: Callable[[Job, Reply], Any]) -> Any:
        """Return the session of `job`, and add to `reply` the keys that `load_session` sets.

        Only a job with the key `retains_session` uses the cache. If that is false, a new session is not retained.
        """
        if "retains_session" in job or isinstance(job["model"], str):
            retain_freed_memory()
        if "retains_session" not in job:
            return load_session(job, reply)
        key = job["model"], repr([item for item in job.items() if item[0] not in ("model", *RUN_KEYS)])
        if key in self._entries:
            session, load_reply = self._entries[key]
            reply.update(load_reply)
            return session
        session = load_session(job, reply)
        # Two sides with one seed agree only on their nth runs. The seeded noise of an envelope may continue.
        if job["retains_session"] and (job["kind"] == "output_bounds" or not _has_seed(job["model"])):
            self._entries[key] = session, dict(reply)
        return session


def _has_seed(model: bytes | str) -> bool:
    if isinstance(model, bytes):
        return SEED_ATTRIBUTE_NAME in model
    with open(model, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(SEED_ATTRIBUTE_NAME) >= 0
