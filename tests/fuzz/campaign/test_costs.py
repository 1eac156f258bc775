from support import compile_graph

from fusefuzz.campaign.costs import ELEMENTS_PER_UNIT, CostTable, measure_size


def create_table(size, failure_count):
    table = CostTable()
    for index in range(20):
        table.record_program(["key"], size, has_failed=index < failure_count)
    return table


def test_failure_of_large_program_adds_most_cost():
    small, large = (
        create_table(size, 1).estimate_cost("key") - create_table(size, 0).estimate_cost("key")
        for size in (0, 2 * ELEMENTS_PER_UNIT)
    )
    assert 0 < 8 * small < large


def test_merged_table_equals_one_that_recorded_everything():
    merged = create_table(5, 1)
    merged.merge(create_table(7, 2))
    assert (merged.program_counts, merged.failure_counts, merged.sizes) == ({"key": 40}, {"key": 3}, {"key": 240})


def test_size_counts_nodes_and_elements():
    def measure(length, nodes):
        graph = f"(float[{length}] x) => (float[{length}] y) {{ {nodes} }}"
        return measure_size(compile_graph(graph, x=[0] * length).program)

    assert measure(3, "y = Neg(x)") == measure(1, "y = Neg(x)") + 2
    assert measure(3, "y = Neg(x)") < measure(1, "t = Neg(x) y = Neg(t)")
