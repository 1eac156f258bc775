from fusefuzz.campaign.deduplication import Deduplicator, PendingFailure
from fusefuzz.campaign.failures import Failure, TriageOutcome
from fusefuzz.oracle.verdict import Failed
from fusefuzz.records.finding import Finding, Reproducer
from fusefuzz.records.reasons import Symptom
from fusefuzz.strategies.program_seed import ProgramSeed
from fusefuzz.triage.failure_key import get_failure_key
from fusefuzz.triage.signature import Profile, Signature

VERDICT = Failed(Symptom.WRONG_VALUE)


def create_profile(operator):
    return Profile(get_failure_key(VERDICT), frozenset({operator}), frozenset(), frozenset(), frozenset())


def create_deduplicator(*operators):
    """Add one failure for each operator, in a family of the same name."""
    deduplicator = Deduplicator()
    for number, operator in enumerate(operators):
        failure = Failure(ProgramSeed(operator, 17, False, number), VERDICT, create_profile(operator))
        deduplicator.pending.append(PendingFailure(failure))
    return deduplicator


def start_triage(deduplicator):
    pending = deduplicator.find_work().triage
    pending.is_triage_started = True
    return pending


def finish_triage(pending, finding_id, culprit="Fusion", is_reduced=True):
    signature = Signature(pending.failure.profile, (culprit,), (culprit,)) if is_reduced else None
    finding = Finding(finding_id, VERDICT.symptom, [culprit])
    pending.set_outcomes([TriageOutcome(finding, Reproducer(None, {}), signature)])


def resolve_ids(deduplicator):
    return [finding.id for finding, _ in deduplicator.resolve_failures(0)]


def get_hit_counts(deduplicator):
    return {finding.id: finding.hits for finding in deduplicator.get_reported_findings()}


def test_fitting_failure_is_hit_only_after_experiment():
    deduplicator = create_deduplicator("Erf", "Erf", "Erf")
    first = start_triage(deduplicator)
    assert deduplicator.find_work().triage is None
    finish_triage(first, "first")
    assert (resolve_ids(deduplicator), len(deduplicator.pending)) == (["first"], 2)
    confirmed, refuted = deduplicator.find_work().matches
    confirmed.set_result(0)
    refuted.set_result(None)
    finish_triage(start_triage(deduplicator), "second", culprit="Other")
    assert resolve_ids(deduplicator) == ["second"]
    assert get_hit_counts(deduplicator) == {"first": 2, "second": 1}


def test_findings_are_reported_in_generation_order():
    deduplicator = create_deduplicator("Erf", "Gemm")
    earlier, later = start_triage(deduplicator), start_triage(deduplicator)
    finish_triage(later, "later")
    assert resolve_ids(deduplicator) == []
    finish_triage(earlier, "earlier")
    assert (resolve_ids(deduplicator), deduplicator.new_finding_count) == (["earlier", "later"], 2)


def test_early_triage_does_not_override_match():
    deduplicator = create_deduplicator("Erf", "Erf")
    earlier, later = deduplicator.pending
    finish_triage(later, "later", culprit="Other")
    finish_triage(earlier, "earlier")
    assert resolve_ids(deduplicator) == ["earlier"]
    deduplicator.find_work().matches[0].set_result(0)
    assert (resolve_ids(deduplicator), get_hit_counts(deduplicator)) == ([], {"earlier": 2})


def test_different_findings_never_share_id():
    deduplicator = create_deduplicator("Erf", "Gemm")
    for pending in deduplicator.pending:
        finish_triage(pending, "same")
    assert resolve_ids(deduplicator) == ["same", "same-2"]


def test_unreduced_finding_matches_nothing():
    deduplicator = create_deduplicator("Erf", "Erf")
    finish_triage(start_triage(deduplicator), "unreduced", is_reduced=False)
    assert resolve_ids(deduplicator) == ["unreduced"]
    work = deduplicator.find_work()
    assert (work.matches, work.triage) == ([], deduplicator.pending[0])
