"""Searches for programs that fire a pass in Python, by hill climbing on the conditions that the pass evaluates.

A probe calls the pass alone, so a program on the way to an example need not be valid. Probes give no verdicts.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..oracle.execution import JobRunner
from ..programs import edits
from ..programs.build import CompiledProgram, compile_program, infer_types
from ..programs.program import Program
from ..records.pass_hints import PassHints
from ..records.reasons import Symptom
from ..strategies.builder import Builder
from ..strategies.choices import RandomChoiceSource
from ..strategies.family import Family
from ..strategies.generation import generate_program
from ..strategies.search.nodes import EDIT_ERRORS, repair_program
from ..strategies.search.random_edits import ALL_EDITS, PARAMETER_EDITS, RandomEdit
from ..strategies.search.substitutions import ProgramEdit, generate_substitutions, measure_similarity
from ..strategies.search.values import MAX_ELEMENT_COUNT
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult, ProbeJob, UnfusedJob

# No search is needed if each pass fires on this fraction of the first programs.
SAMPLE_COUNT, SUFFICIENT_FIRING_RATE = 24, 0.3
# A climb starts from the best of this many programs. Always taking the best of many would repeat one local maximum.
START_SAMPLE_COUNTS = (1, 4, 12)
# A climb ends when this many edits of one program have not improved it.
MAX_SUBSTITUTION_COUNT, MAX_RANDOM_EDIT_COUNT = 40, 60
# A variation differs from an example by one edit, which a few substitutions usually complete or undo.
VARIATIONS_PER_CLIMB, MAX_VARIATION_SUBSTITUTION_COUNT = 40, 6
# With an example, the search ends after this many probes that reached no new site and fired no new pass.
MAX_STALLED_PROBE_COUNT = 300
# Hit counts reward the iterations of a loop over operands. Higher counts would reward copies of the pattern.
MAX_HIT_COUNT = 3
MAX_NODE_COUNT = 48
# In sites. A large program reaches more sites by chance, and dilutes the edits.
NODE_PENALTY = 0.5
# Examples are grouped by their operators and fired passes, so that a common group does not displace the others.
MAX_EXAMPLE_COUNT = 128


class _SearchEndedError(Exception):
    pass


@dataclass(frozen=True)
class _Probe:
    program: Program
    result: ExecutionResult

    @cached_property
    def compiled(self) -> CompiledProgram | None:
        """None if the program is invalid."""
        with contextlib.suppress(*EDIT_ERRORS):
            return compile_program(self.program)
        return None

    @property
    def is_example(self) -> bool:
        """A pass that raises an exception counts as fired, and one that terminates its process reports nothing."""
        return bool((self.result.fired_passes or self.result.error) and self.compiled)

    @cached_property
    def score(self) -> tuple[float, ...]:
        """Passing a guard leads to further sites. The other elements reward progress toward the next guard."""
        result = self.result
        depth = len(result.condition_sites) + sum(
            counts["partial_node_count"] if not counts["matches"] else MAX_NODE_COUNT
            for counts in result.pass_coverage.get("rules", {}).values()
        )
        if self.is_example:
            return len(result.fired_passes), depth
        if result.fired_passes and not result.error:
            return 0.5, depth
        hit_count = sum(min(count, MAX_HIT_COUNT) for _, count in result.condition_sites)
        lists = [(left, right) for _, left, right in result.comparisons[:1] if isinstance(left, list)]
        return 0, depth, sum(itertools.starmap(measure_similarity, lists)), hit_count

    def improves_on(self, other: _Probe) -> bool:
        """Additional nodes must reach additional sites, because any node adds hits."""
        has_grown = len(self.program.nodes) > len(other.program.nodes)
        return self.score[:2] > other.score[:2] if has_grown else self.score > other.score

    def get_start_priority(self) -> tuple[float, float]:
        return self.score[0], self.score[1] - NODE_PENALTY * len(self.program.nodes)


class ExampleSearch:
    """The probes are a function of `seed` and the pass, so a search with `probe_count` as its limit repeats them."""

    def __init__(self, runner: JobRunner, hints: PassHints, families: Sequence[Family], seed: int) -> None:
        """Each climb starts from a program of one of `families`."""
        self._runner, self._hints, self._families = runner, hints, families
        self._builder = Builder(RandomChoiceSource(seed), runner.executor.target_info.max_opset)
        self._groups: dict[tuple[str, ...], list[_Probe]] = {}
        self._seen_features: set[int | str] = set()
        self._seen_models: set[int] = set()
        self.probe_count = self._max_probe_count = self._last_progress_count = 0

    def find_examples(self, max_probe_count: int) -> list[Program]:
        """Return valid programs that fire the pass, or none if the families fire it often enough."""
        self._max_probe_count = max_probe_count
        with contextlib.suppress(_SearchEndedError, DeadlineExceededError), np.errstate(all="ignore"):
            samples = self._probe_new_programs(SAMPLE_COUNT)
            fired_counts = Counter(name for probe in samples for name in probe.result.fired_passes)
            passes = self._runner.executor.enabled_passes
            if all(fired_counts[name] >= SUFFICIENT_FIRING_RATE * SAMPLE_COUNT for name in passes):
                return []
            while samples:
                self._climb(max(samples, key=_Probe.get_start_priority), MAX_SUBSTITUTION_COUNT, MAX_RANDOM_EDIT_COUNT)
                for _ in range(VARIATIONS_PER_CLIMB if self._groups else 0):
                    self._vary_example()
                samples = self._probe_new_programs(self._builder.pick(START_SAMPLE_COUNTS))
        examples = itertools.chain.from_iterable(itertools.zip_longest(*self._groups.values()))
        return [probe.program for probe in examples if probe][:MAX_EXAMPLE_COUNT]

    def _probe_new_programs(self, count: int) -> list[_Probe]:
        probes: list[_Probe] = []
        for _ in range(count + SAMPLE_COUNT):
            with contextlib.suppress(*EDIT_ERRORS):
                choices = RandomChoiceSource(self._builder.integer(0, 1 << 32))
                family, max_opset = self._builder.pick(self._families), self._builder.max_opset
                program = generate_program(choices, family, max_opset, mutate=False).compiled.program.copy()
                program.symbolic_dims = {}
                probes.append(self._probe_program(program))
            if len(probes) == count:
                break
        return probes

    def _climb(self, current: _Probe, substitution_count: int, random_edit_count: int) -> None:
        """Move to the first edit with a higher score, until none has one."""
        while True:
            candidates = self._generate_edits(
                current, substitution_count, 0 if current.is_example else random_edit_count
            )
            better = (probe for probe in self._probe_edits(current, candidates) if probe.improves_on(current))
            if not (following := next(better, None)):
                return
            current = following

    def _generate_edits(self, probe: _Probe, substitution_count: int, random_edit_count: int) -> Iterator[ProgramEdit]:
        if probe.result.fired_passes and not probe.compiled:
            yield repair_program
        substitutions = generate_substitutions(self._builder, probe.program, probe.result.comparisons)
        yield from itertools.islice(substitutions, substitution_count)
        yield from (self._pick_edit(ALL_EDITS) for _ in range(random_edit_count))

    def _pick_edit(self, options: Sequence[RandomEdit]) -> ProgramEdit:
        return partial(_apply_random_edit, self._builder.pick(options), self._hints)

    def _vary_example(self) -> None:
        example = self._builder.pick(self._builder.pick(list(self._groups.values())))
        for probe in self._probe_edits(example, [self._pick_edit(PARAMETER_EDITS)]):
            if not probe.is_example:
                self._climb(probe, MAX_VARIATION_SUBSTITUTION_COUNT, 0)

    def _probe_edits(self, parent: _Probe, candidates: Iterable[ProgramEdit]) -> Iterator[_Probe]:
        for edit in candidates:
            try:
                self._builder.adopt_program(parent.program.copy())
                edit(self._builder)
                edits.remove_dead_code(self._builder.program)
                probe = self._probe_program(self._builder.program)
            except EDIT_ERRORS:
                continue
            yield probe

    def _probe_program(self, program: Program) -> _Probe:
        is_stalled = self._groups and self.probe_count - self._last_progress_count >= MAX_STALLED_PROBE_COUNT
        if is_stalled or self.probe_count >= self._max_probe_count:
            raise _SearchEndedError
        model, types = infer_types(program)
        is_small = all(math.prod(tensor_type.shape or ()) <= MAX_ELEMENT_COUNT for tensor_type in types.values())
        self._builder.require(is_small and 0 < len(program.nodes) <= MAX_NODE_COUNT, "program-too-large")
        serialized_model = model.SerializeToString()
        probe = _Probe(program, self._runner.run_job(ProbeJob(serialized_model, {})))
        if probe.is_example and hash(serialized_model) not in self._seen_models:
            self._seen_models.add(hash(serialized_model))
            self._add_example(probe)
        self.probe_count += 1
        if probe.result.error in (Symptom.CRASH, Symptom.HANG):
            # Each further one would cost a new process or a timeout.
            raise _SearchEndedError
        self._record_progress(site for site, _ in probe.result.condition_sites)
        return probe

    def _record_progress(self, features: Iterable[int | str]) -> None:
        if new_features := set(features) - self._seen_features:
            self._seen_features |= new_features
            self._last_progress_count = self.probe_count

    def _add_example(self, probe: _Probe) -> None:
        """Keep the program if it runs."""
        assert probe.compiled
        if not self._runner.run_job(UnfusedJob(probe.compiled.serialized_model, probe.compiled.inputs)).error:
            key = (*probe.result.fired_passes, *sorted({node.op for node in probe.program.nodes}))
            self._groups.setdefault(key, []).append(probe)
            self._record_progress(probe.result.fired_passes)


def _apply_random_edit(edit: RandomEdit, hints: PassHints, builder: Builder) -> None:
    edit(builder, hints)
