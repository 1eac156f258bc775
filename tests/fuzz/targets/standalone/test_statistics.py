import numpy as np

from fusefuzz.targets.standalone.statistics import NAN_CLASS, NEGATIVE_INFINITY_CLASS, BoundsAccumulator


def test_non_finite_samples_do_not_affect_the_extremes():
    accumulator = BoundsAccumulator([3])
    for values in ([1, np.nan, np.nan], [3, 5, -np.inf]):
        accumulator.add_sample(np.float32(values))
    assert (accumulator.lower.tolist(), accumulator.upper.tolist()) == ([1, 5, np.inf], [3, 5, -np.inf])
    assert accumulator.non_finite_classes.tolist() == [0, NAN_CLASS, NAN_CLASS | NEGATIVE_INFINITY_CLASS]


def test_only_shapes_of_the_expected_rank_are_recorded():
    accumulator = BoundsAccumulator([2, 3])
    for shape in ((2, 5), (1, 3), (9,)):
        accumulator.add_shape(shape)
    assert (accumulator.min_shape, accumulator.max_shape) == ([1, 3], [2, 5])
