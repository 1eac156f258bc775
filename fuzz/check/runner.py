"""Evaluates a user's model on each sample, and yields the events of the check."""

import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from ..baseline import KnownFindingMatcher
from ..programs.errors import UsageError
from ..records.events import Event, FindingReported, Finished, ProgressUpdated, Started
from ..records.summary import Counts, Summary, format_count
from ..reports.known_findings import read_known_findings
from ..reports.summaries import create_summary
from ..targets.executor import DeadlineExceededError, get_executor
from .answers import Answer, Outcome
from .config import CheckConfig, MessageCallback
from .model_loader import LoadedModel
from .sample_checker import SampleChecker
from .sample_result import SampleResult
from .samples import Sample, format_descriptions

AnswerCallback = Callable[[Answer], object]


def stream_check(
    config: CheckConfig,
    print_message: MessageCallback,
    set_stage: MessageCallback,
    record_answer: AnswerCallback | None = None,
) -> Generator[Event]:
    """Check a model and yield the events. `set_stage` receives a description of the step in progress."""
    start_time, executor = time.time(), get_executor(config.target)
    matcher = KnownFindingMatcher(read_known_findings(config.known_findings_path) if config.known_findings_path else [])
    with tempfile.TemporaryDirectory(prefix="fusefuzz-", ignore_cleanup_errors=True) as temporary_directory:
        model = LoadedModel(executor, config, Path(temporary_directory))
        if model.checker_error:
            print_message(f"Note: the ONNX checker reports an error in this model: {model.checker_error}")
        summary = create_summary(config.target, executor.target_info, secrets.token_hex(8))
        summary = replace(summary, fail_on=config.fail_on, missing_reproducers=matcher.missing_reproducers)
        reporter = CheckReporter(summary, start_time, print_message, record_answer)
        checker = SampleChecker(config, model, matcher, set_stage)
        yield from reporter.report_results(config, model, checker.check_sample, lambda: checker.has_search_ended)


class CheckReporter:
    def __init__(
        self, summary: Summary, start_time: float, print_message: MessageCallback, record_answer: AnswerCallback | None
    ) -> None:
        self._summary, self._start_time = summary, start_time
        self._print_message, self._record_answer = print_message, record_answer
        self._unexplained_labels: list[str] = []

    def report_results(
        self,
        config: CheckConfig,
        model: LoadedModel,
        check_sample: Callable[[Sample], SampleResult],
        has_search_ended: Callable[[], bool],
    ) -> Iterator[Event]:
        """Once the check fails, generation stops as soon as `has_search_ended` returns True."""
        notes: dict[str, None] = {}
        # The samples that the user asked for all run.
        may_stop = not config.input_paths and config.sample_count is None
        try:
            for sample in model.generate_samples():
                result = check_sample(sample)
                notes |= dict.fromkeys(result.notes)
                yield from self._report_result(result)
                if may_stop and self._summary.exit_status and has_search_ended():
                    break
        except DeadlineExceededError:
            if not self._summary.programs:
                raise UsageError("--max-time ended the check before one sample had run on both sides.") from None
            notes[f"--max-time ended the check after {format_count(self._summary.programs, 'sample')}."] = None
        if rejected := model.rejected_descriptions:
            self._print_message(f"Skipped, because the model does not run on them: {format_descriptions(rejected)}.")
        if self._summary.passes:
            self._print_message(f"Passes that fired: {', '.join(self._summary.passes)}")
        for note in notes:
            self._print_message(note)
        yield Finished(self._finish_summary())

    def _report_result(self, result: SampleResult) -> Iterator[Event]:
        # Deferred until the model has run, so that an unusable model leaves no output directory.
        if not self._summary.programs:
            yield Started(self._summary)
        answer = result.answer
        self._print_message(str(answer))
        if self._record_answer:
            self._record_answer(answer)
        if answer.outcome is Outcome.UNEXPLAINED:
            self._unexplained_labels.append(answer.sample)
        tolerated = Counter([answer.tolerance_reason] if answer.outcome is Outcome.TOLERATED else [])
        # The assignment of nodes does not depend on the sample.
        nodes = Counter({} if self._summary.nodes else result.node_counts)
        counts = Counts(programs=1, passes=Counter(result.fired_passes), tolerated=tolerated, nodes=nodes)
        self._summary = replace(self._summary.add_counts(counts), seconds=time.time() - self._start_time)
        for finding, reproducer in result.findings:
            findings = {reported.id: reported for reported in self._summary.findings}
            if finding.id in findings and findings[finding.id].known != finding.known:
                # No experiment has tied the two together, so a new finding is not counted as a hit of a known one.
                finding = replace(finding, id=f"{finding.id}-{'known' if finding.known else 'new'}")
            earlier = findings.get(finding.id)
            findings[finding.id] = replace(earlier, hits=earlier.hits + 1) if earlier else finding
            self._summary = replace(self._summary, findings=list(findings.values()))
            if not earlier:
                yield FindingReported(self._summary, finding, reproducer)
        yield ProgressUpdated(self._summary)

    def _finish_summary(self) -> Summary:
        summary = replace(self._summary, complete=True)
        if summary.new_findings:
            self._print_message(
                "A reduced model can still contain your weights, and its inputs your data. Review it before sharing."
            )
        if self._unexplained_labels and not summary.exit_status:
            labels = ", ".join(self._unexplained_labels)
            return replace(summary, problem=f"The two sides differ on {labels}, and nothing explains the difference.")
        return replace(summary, problem=summary.provider_problem)
