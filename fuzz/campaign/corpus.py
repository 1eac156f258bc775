"""The corpus: the choice sequences of programs that reached a feature which no other entry of their family has."""

import random
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from ..oracle.verdict import Verdict
from ..strategies.choice_protocol import ChoiceSequence
from ..strategies.generation import COMPOSED_KEY, GeneratedProgram

# Enough for a parent of each mutation that the passes of a family survive. It bounds the memory of the coordinator.
MAX_ENTRIES_PER_FAMILY = 128
# An entry is removed after this many further programs of its family, so that a descendant replaces it.
ENTRY_LIFETIME_PROGRAMS = 4000
# No entry expires in a family with fewer entries, because a rare feature may not be reached again.
MIN_ENTRIES_PER_FAMILY = 16


class CorpusCandidate(NamedTuple):
    family_name: str
    choices: ChoiceSequence
    features: tuple[Hashable, ...]


class _Entry(NamedTuple):
    choices: ChoiceSequence
    # The features that were new when the entry was added.
    features: frozenset[Hashable]
    # The program count of the family at which the entry expires.
    expiry_count: int


def get_parent_choices(generated: GeneratedProgram) -> ChoiceSequence | None:
    """Return None for a composed program, whose features may come from the pattern of the other family."""
    return None if COMPOSED_KEY in generated.mutations else generated.choices


def merge_parents[Key](parents: dict[Key, ChoiceSequence], newer_parents: Mapping[Key, ChoiceSequence]) -> None:
    """Update `parents` with `newer_parents`, except where that would add mutations to the parent of a key."""
    for key, newer in newer_parents.items():
        if len(newer.mutations) <= len(parents.get(key, newer).mutations):
            parents[key] = newer


def list_features(generated: GeneratedProgram, verdict: Verdict, rewrite: str | None) -> tuple[Hashable, ...]:
    """Return the features of a program that the target changed. `rewrite` is known only for sampled programs."""
    # A target that cannot name its passes cheaply still reports that it changed the model.
    effects = [*(verdict.fired_passes or ["changed"]), *([rewrite] if rewrite else [])]
    variants = generated.mutations or [" ".join(sorted({node.op for node in generated.compiled.program.nodes}))]
    pairs = [(effect, variant) for effect in effects for variant in variants]
    return (*pairs, *verdict.pass_coverage.get("points", ()))


class Corpus:
    def __init__(self) -> None:
        # By family: the entries, oldest first, and the union of their features.
        self._entries: dict[str, deque[_Entry]] = {}
        self._features: dict[str, set[Hashable]] = {}

    def add_candidates(self, candidates: Iterable[CorpusCandidate], program_counts: Counter[str]) -> None:
        """Add each candidate that has a new feature. `program_counts` has the programs so far, by family."""
        # Of two candidates with one new feature, the one with fewer mutations is added.
        for family_name, choices, features in sorted(candidates, key=lambda entry: len(entry.choices.mutations)):
            known_features = self._features.setdefault(family_name, set())
            if new_features := frozenset(features) - known_features:
                known_features |= new_features
                entry = _Entry(choices, new_features, program_counts[family_name] + ENTRY_LIFETIME_PROGRAMS)
                self._entries.setdefault(family_name, deque()).append(entry)
            self._remove_old_entries(family_name, program_counts[family_name])

    def sample_parents(self, rng: random.Random, sample_sizes: Mapping[str, int]) -> dict[str, list[ChoiceSequence]]:
        """Return up to `sample_sizes[name]` entries of each family that has any."""
        return {
            name: [entry.choices for entry in rng.sample(entries, min(len(entries), sample_sizes[name]))]
            for name, entries in self._entries.items()
        }

    def _remove_old_entries(self, family_name: str, program_count: int) -> None:
        """The features of a removed entry become new again."""
        entries = self._entries[family_name]
        while len(entries) > MIN_ENTRIES_PER_FAMILY and (
            len(entries) > MAX_ENTRIES_PER_FAMILY or entries[0].expiry_count <= program_count
        ):
            self._features[family_name] -= entries.popleft().features
