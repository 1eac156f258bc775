from collections import defaultdict

import pytest
from support import parse_model

from fusefuzz import Finding
from fusefuzz.records.finding import Reproducer
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.reproducer import create_finding_files


@pytest.mark.parametrize("is_reduced", [True, False])
def test_report_states_results_of_triage_only_if_it_finished(is_reduced):
    finding = Finding("id", Symptom.CRASH, [], shrunk=is_reduced, environment=defaultdict(str))
    model = parse_model("(float x) => (float y) { y = Neg(x) }").SerializeToString()
    report = create_finding_files(finding, Reproducer(model, {}))["report.md"].decode()
    claims = ("no pass could be blamed", "when every pass is disabled", "No reference could run")
    assert [claim in report for claim in claims] == [is_reduced] * len(claims)
