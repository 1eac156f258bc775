from support.triage import create_failure, list_node_operators
from support.two_fault_passes import create_pass, has_alpha, has_old_opset, is_elu, is_leaky_relu

from fusefuzz.triage.multiple_bugs import triage_all_failures


def test_bugs_at_different_nodes_are_both_found():
    body = "t = Elu(x) u = LeakyRelu(x) y = Add(t, u)"
    results = triage_all_failures(*create_failure(create_pass(is_elu, is_leaky_relu), body))
    assert sorted(list_node_operators(result.compiled.program) for result in results) == [["Elu"], ["LeakyRelu"]]


def test_bugs_at_one_node_are_both_found():
    results = triage_all_failures(*create_failure(create_pass(has_alpha, has_old_opset), "y = Elu<alpha=2.0>(x)", 12))
    texts = [condition.text for result in results for condition in result.signature.conditions]
    assert sorted(texts) == ["Elu.alpha=2.0", "opset 12 (older than 17)"]


def test_bug_at_several_nodes_is_triaged_once():
    body = "t = Elu<alpha=2.0>(x) u = Elu<alpha=0.5>(x) y = Add(t, u)"
    assert len(list(triage_all_failures(*create_failure(create_pass(has_alpha), body)))) == 1
