import numpy as np
import pytest
from msgspec.structs import replace
from support import compile_graph, read_findings, read_summary

from fusefuzz import Finding, Summary, UsageError
from fusefuzz.records.events import FindingReported, Finished, Started
from fusefuzz.records.finding import Reproducer
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.output_directory import OutputDirectory

ENVIRONMENT = dict.fromkeys(("platform", "onnxruntime", "python", "machine"), "")
FINDING = Finding("a", Symptom.CRASH, ["Culprit"], environment=ENVIRONMENT, workaround=["Workaround"])


def test_finding_is_on_disk_when_reported_and_hits_are_updated_on_close(output_directory):
    compiled = compile_graph("(float[1] file) => (float[1] y) { y = Neg(file) }", file=[1])
    output = OutputDirectory(output_directory)
    assert not output_directory.exists()
    output.handle_event(Started(Summary()))
    reproducer = Reproducer(compiled.serialized_model, compiled.inputs)
    output.handle_event(FindingReported(Summary(findings=[FINDING]), FINDING, reproducer))
    assert (read_findings(output_directory)[0]["hits"], read_summary(output_directory)["complete"]) == (1, False)
    assert np.load(output_directory / "findings/a/inputs.npz")["file"].tolist() == [1]
    assert 'disabled_optimizers=["Workaround"]' in (output_directory / "findings/a/report.md").read_text()

    output.handle_event(Finished(Summary(findings=[replace(FINDING, hits=5)], complete=True)))
    output.close()
    assert (read_findings(output_directory)[0]["hits"], read_summary(output_directory)["complete"]) == (5, True)


def test_second_campaign_in_same_directory_is_refused(output_directory):
    first, second = OutputDirectory(output_directory), OutputDirectory(output_directory)
    first.handle_event(Started(Summary(seed=1)))
    with pytest.raises(UsageError, match="never overwritten"):
        second.handle_event(Started(Summary(seed=2)))
    second.close()
    assert read_summary(output_directory)["seed"] == 1
