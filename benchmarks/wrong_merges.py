"""Measure how often a failure is credited to the finding of another bug, without any labels.

Usage: python benchmarks/wrong_merges.py releases [--seed N] [--family NAME]... PYTHON...   (other onnxruntime releases)
       python benchmarks/wrong_merges.py pairs [PASS]...

`releases` triages the first HIT_COUNT hits of a campaign with the onnxruntime baseline in full. A hit whose reduced
program fails on another set of releases than the credited finding may have another cause.
`pairs` injects two faults into one pass, accepts the findings of one, and matches the findings of the other with them.
"""

import argparse
import contextlib
import dataclasses
import itertools
import math
import runpy
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import onnx
from harness import FUSION_PASSES, ROOT

from fusefuzz import Target, run_campaign
from fusefuzz.baseline import KnownFindingMatcher
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import get_target_info, stream_campaign
from fusefuzz.campaign.deduplication import Deduplicator, PendingFailure
from fusefuzz.campaign.family_loader import FamilySpec
from fusefuzz.campaign.triage_task import run_triage
from fusefuzz.oracle.evaluator import EvaluationRequest, Evaluator, create_evaluator
from fusefuzz.oracle.execution import JobRunner
from fusefuzz.oracle.properties.registry import get_reproducing_properties
from fusefuzz.oracle.verdict import Failed, Rejected
from fusefuzz.programs.build import CompiledProgram, infer_types
from fusefuzz.programs.convert import from_model
from fusefuzz.programs.model_io import read_test_case
from fusefuzz.records.events import FindingReported
from fusefuzz.records.finding import Finding, Reproducer
from fusefuzz.reports.known_findings import accept_findings, read_known_findings
from fusefuzz.targets.executor import Executor

HIT_COUNT, BATCH_SIZE = 500, 50
BASELINE_PATH = ROOT / "baselines" / "onnxruntime" / "known-findings.toml"
# Families of small programs that have many entries in the baseline, so that most of the time goes to hits.
FAMILY_NAMES = [
    "blocked-weights", "bounded-quantize", "branches", "channels-last", "channels-last-resize", "computed-reshape",
    "div-mul", "embedding", "gather-range", "integer-matmul", "layer-norm", "matmul-norm", "no-op", "pad-window",
    "qdq-compute", "qdq-dense", "qdq-linear", "qdq-move", "qdq-pairs", "qdq-where", "resize", "shape-of",
    "skip-layer-norm", "transpose-through",
]  # fmt: skip
# A fault's campaign ends at its first finding, or after this many programs.
FAULT_PROGRAM_COUNT = 6000


@dataclasses.dataclass(eq=False)
class TestCase:
    finding: Finding
    reproducer: Reproducer
    # By interpreter, whether it fails. A release that cannot run it is missing.
    statuses: dict[str, bool] = dataclasses.field(default_factory=dict)

    def create_request(self) -> EvaluationRequest:
        model = self.reproducer.model
        model = model if isinstance(model, bytes) else model.read_bytes()
        program = from_model(onnx.ModelProto.FromString(model), self.reproducer.inputs)
        compiled = CompiledProgram(program, model, infer_types(program)[1])
        return EvaluationRequest(compiled, get_reproducing_properties(self.finding.symptom), traced_passes=None)

    def list_differing_releases(self, other: TestCase) -> list[str]:
        return [python for python, status in self.statuses.items() if other.statuses.get(python, status) != status]


@dataclasses.dataclass
class Hit:
    pending: PendingFailure
    credited: list[TestCase]
    # One for each bug that triage finds in the program.
    reduced: list[TestCase] = dataclasses.field(default_factory=list)


def generate_hits(config: CampaignConfig) -> Iterator[Hit]:
    """Yield each failure of a campaign that is credited only to known or earlier findings."""
    unresolved: dict[str, PendingFailure] = {}
    # By program seed.
    credited_ids: dict[str, list[str]] = {}
    test_cases: dict[str, TestCase] = {}
    count_hit, resolve_failures = Deduplicator.count_hit, Deduplicator.resolve_failures

    def record_failures(deduplicator: Deduplicator, *arguments: float, **options: bool) -> Iterator[object]:
        unresolved.update((str(pending.failure.seed), pending) for pending in deduplicator.pending)
        return resolve_failures(deduplicator, *arguments, **options)

    def record_hit(deduplicator: Deduplicator, finding: Finding) -> Iterator[object]:
        credited_ids.setdefault(finding.seed, []).append(finding.id)
        return count_hit(deduplicator, finding)

    with (
        mock.patch.multiple(Deduplicator, count_hit=record_hit, resolve_failures=record_failures),
        contextlib.closing(stream_campaign(config)) as events,
    ):
        for event in events:
            if isinstance(event, FindingReported):
                test_cases[event.finding.id] = TestCase(event.finding, event.reproducer)
                continue
            for seed, finding_ids in credited_ids.items():
                credited = [test_cases[finding_id] for finding_id in finding_ids]
                if all(test_case.finding.known or test_case.finding.seed != seed for test_case in credited):
                    yield Hit(unresolved.pop(seed), credited)
            credited_ids.clear()


def replay_test_cases(test_cases: list[TestCase], evaluators: dict[str, Evaluator]) -> None:
    requests = [test_case.create_request() for test_case in test_cases]
    for python, evaluator in evaluators.items():
        for test_case, verdict in zip(test_cases, evaluator.evaluate_programs(requests)):
            if not isinstance(verdict, Rejected):
                test_case.statuses[python] = isinstance(verdict, Failed)


def report_hit(hit: Hit) -> bool:
    """Print each bug of `hit` that fails on other releases than every credited finding. Return whether one does."""
    differing = [case for case in hit.reduced if all(map(case.list_differing_releases, hit.credited))]
    for test_case in differing:
        credited = hit.credited[0]
        print(f"{hit.pending.failure.seed}: {test_case.finding.title}")
        print(f"  credited to {credited.finding.id}: {credited.finding.title}")
        print(f"  differs on {', '.join(test_case.list_differing_releases(credited))}")
    return bool(differing)


def compare_releases(pythons: list[str], family_names: list[str], seed: int) -> None:
    config = CampaignConfig(
        seed=seed,
        family_specs=tuple(map(FamilySpec, family_names)),
        max_programs=sys.maxsize,
        worker_count=1,
        known_findings_path=BASELINE_PATH,
        guided=False,
    )
    target_info, replayed, counts = get_target_info(config.target), set[TestCase](), Counter[str]()
    evaluators = {python: Evaluator(JobRunner(Executor(Target(python=python)))) for python in pythons}
    with contextlib.closing(generate_hits(config)) as hits:
        for batch in itertools.batched(itertools.islice(hits, HIT_COUNT), BATCH_SIZE, strict=False):
            for hit in batch:
                # Only a campaign uses that signature.
                with mock.patch("fusefuzz.campaign.triage_task._compute_unreduced_signature"):
                    outcomes = hit.pending.outcomes or run_triage(config, target_info, hit.pending.failure, math.inf)
                hit.reduced = [TestCase(outcome.finding, outcome.reproducer) for outcome in outcomes]
            credited = {test_case for hit in batch for test_case in hit.credited} - replayed
            replayed |= credited
            replay_test_cases([*credited, *(test_case for hit in batch for test_case in hit.reduced)], evaluators)
            for hit in batch:
                counts["hits"] += 1
                counts["matched without triage"] += hit.pending.match is not None
                counts["did not recur"] += not hit.reduced
                counts["other releases"] += report_hit(hit)
            print(f"{len(replayed)} findings: {dict(counts)}", flush=True)
    for evaluator in evaluators.values():
        evaluator.runner.executor.close()
    print(f"{counts['other releases'] / counts['hits']:.1%} of {counts['hits']} hits fail on another set of releases")


def write_pass(directory: Path, pass_name: str, *faults: str) -> str:
    """Write a pass that has `faults`, and return its target name."""
    path = directory / f"{pass_name}_{'_'.join(faults)}.py"
    path.write_text(
        f"import sys\nsys.path.append({str(FUSION_PASSES.parent)!r})\nfrom fusion_passes import RULES, create_pass\n"
        f"fuse = create_pass(RULES[{pass_name!r}][0], *{faults!r})\n",
        encoding="utf-8",
    )
    return f"{path}:fuse"


def is_fault_reported(target_name: str, accepted_path: Path, other_path: Path) -> bool | None:
    """Return whether a finding in `other_path` is new, given the known findings in `accepted_path`.

    Return None if no reproducer fails, because one fault cancels the other on it.
    """
    matcher, evaluator = KnownFindingMatcher(read_known_findings(accepted_path)), create_evaluator(Target(target_name))
    is_reported = None
    for entry in read_known_findings(other_path):
        compiled = read_test_case(entry.directory, other_path.parent)
        verdict = evaluator.evaluate_program(compiled)
        if isinstance(verdict, Failed):
            is_reported = is_reported or bool(matcher.match_failure(evaluator, compiled, verdict).new)
    return is_reported


def compare_fault_pairs(directory: Path, pass_names: list[str]) -> None:
    sys.path.append(str(FUSION_PASSES.parent))
    results = Counter[bool]()
    for pass_name, (_, faults) in runpy.run_path(str(FUSION_PASSES))["RULES"].items():
        if len(faults) < 2 or (pass_names and pass_name not in pass_names):
            continue
        paths = {}
        for fault in faults:
            output_directory = directory / f"{pass_name}-{fault}"
            limits = {"max_findings": 1, "max_programs": FAULT_PROGRAM_COUNT}
            target_name = write_pass(directory, pass_name, fault)
            if run_campaign(target_name, seed=0, jobs=1, out=output_directory, **limits).findings:
                paths[fault] = output_directory.with_suffix(".toml")
                accept_findings(output_directory, paths[fault])
            else:
                print(f"{pass_name}: {fault} was not found, so its pairs are not tested", flush=True)
        for accepted, other in itertools.permutations(paths, 2):
            target_name = write_pass(directory, pass_name, *sorted([accepted, other]))
            is_reported = is_fault_reported(target_name, paths[accepted], paths[other])
            if is_reported is None:
                print(f"{pass_name}: {accepted} cancels {other} on its reproducer, so nothing fails", flush=True)
                continue
            results[is_reported] += 1
            if not is_reported:
                print(f"{pass_name}: accepting {accepted} hides {other}", flush=True)
        print(f"after {pass_name}: {results[True]} of {results.total()}", file=sys.stderr, flush=True)
    print(f"the other fault is reported in {results[True]} of {results.total()} ordered pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    releases = commands.add_parser("releases")
    releases.add_argument("pythons", nargs="+")
    releases.add_argument("--family", action="append", default=[])
    releases.add_argument("--seed", type=int, default=7)
    commands.add_parser("pairs").add_argument("passes", nargs="*")
    arguments = parser.parse_args()
    if arguments.command == "releases":
        compare_releases(arguments.pythons, arguments.family or FAMILY_NAMES, arguments.seed)
    else:
        with tempfile.TemporaryDirectory() as directory:
            compare_fault_pairs(Path(directory), arguments.passes)


if __name__ == "__main__":
    main()
