import numpy as np

from fusefuzz.targets.standalone.user_pass.condition_recorder import ConditionRecorder, describe_operand


def is_equal(first, second):
    return first == second


def check_operands(shape, scale):
    return is_equal(len(shape), 2) and is_equal(shape[0], 3) and 0 < scale < 1 and np.allclose(scale, 0.5)


def test_recorder_reports_operands_latest_first_and_restores_code():
    recorder, original_code = ConditionRecorder([check_operands, is_equal], []), check_operands.__code__
    with recorder.record_call():
        assert not check_operands((3, 4), 0.25)
    expected = [["==", 0.25, 0.5], ["<", 0.25, 1], ["<", 0, 0.25], ["==", 3, 3], ["==", 2, 2]]
    assert recorder.list_comparisons() == expected
    assert check_operands.__code__ is original_code


def test_each_passed_guard_adds_sites_also_in_shared_helper():
    recorder, site_counts = ConditionRecorder([check_operands, is_equal], []), []
    for shape in ((1,), (1, 1), (3, 1)):
        with recorder.record_call():
            check_operands(shape, 2)
        site_counts.append(len(recorder.hit_counts))
    assert site_counts == [1, 3, 6]


def test_operands_become_json():
    operands = [np.int64(2), np.ones((1, 2)), b"linear", {"b", "a"}, object(), ((1, 2), (3,))]
    assert list(map(describe_operand, operands)) == [2, [1.0, 1.0], "linear", ["a", "b"], None, [[1, 2], [3]]]
