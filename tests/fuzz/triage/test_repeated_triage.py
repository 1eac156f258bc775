import numpy as np
from onnx import helper
from support.triage import create_state

from fusefuzz.triage.multiple_bugs import triage_all_failures


def test_bug_whose_condition_is_an_axis_is_triaged_once():
    def use_last_axis(model):
        for node in (node for node in model.graph.node if model.opset_import[0].version == 11):
            node.doc_string = "visited"
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("axis", 2))
        return model

    # In opset 11 the default axis is 1, so removing the attribute does not remove the condition.
    graph = "(float[2,2,2] x) => (float[2,2,2] y) { y = Softmax<axis=1>(x) }"
    state = create_state(graph, use_last_axis, 11, x=np.arange(8).reshape(2, 2, 2))
    assert len(list(triage_all_failures(state.evaluator, state.compiled, state.failure))) == 1
