from onnx import helper
from support.triage import create_state

from fusefuzz.triage.reducer import nodes
from fusefuzz.triage.reducer.driver import reduce_coarsely
from fusefuzz.triage.reduction_state import MAX_EXHAUSTIVE_NODES


def test_nodes_of_large_pattern_are_not_cut_twice_or_replaced():
    node_count = MAX_EXHAUSTIVE_NODES + 2

    def replace_whole_chain(model):
        if sum(node.op_type == "Floor" for node in model.graph.node) == node_count:
            del model.graph.node[:], model.graph.value_info[:]
            model.graph.node.append(helper.make_node("Ceil", ["x0"], [f"x{node_count}"]))
        return model

    chain = " ".join(f"x{index + 1} = Floor(x{index})" for index in range(node_count))
    state = create_state(f"(float[1] x0) => (float[1] x{node_count}) {{ {chain} }}", replace_whole_chain, x0=[0.5])
    reduce_coarsely(state)
    assert [node_index for node_index, _ in nodes.list_editable_nodes(state)] == [node_count - 1]
