from support import parse_model

from fusefuzz.programs.input_files import get_required_inputs
from fusefuzz.programs.input_shapes import ShapeSpace, SizeAssignment


def compute_typical_shapes(declarations, **size_ranges):
    model = parse_model(f"({declarations}) => (float y) {{ y = Constant<value=float {{0}}>() }}")
    space = ShapeSpace(get_required_inputs(model), size_ranges)
    return list(space.compute_shapes(SizeAssignment(space.get_typical_sizes(), space.get_named_constraints())).values())


def test_named_dimensions_have_distinct_sizes():
    assert compute_typical_shapes("float[N,3,H,W] image, float[M,A,B] x") == [(2, 3, 64, 96), (3, 6, 7)]


def test_expression_may_precede_its_variables_or_be_their_only_use():
    assert compute_typical_shapes('float[1,"a + b"] x, float[1,b] z, float[1,"2*c"] w') == [(1, 13), (1, 7), (1, 16)]


def test_total_length_includes_cache():
    declarations = "int64[1,sequence_length] ids, int64[1,total_sequence_length] mask, float[1,past_sequence_length] k"
    assert compute_typical_shapes(declarations) == [(1, 6), (1, 11), (1, 5)]


def test_user_size_propagates_to_expressions():
    assert compute_typical_shapes('float[1,a] x, float[1,"a + 1"] z', a=(10, 20)) == [(1, 10), (1, 11)]


def test_negative_dimension_is_unknown():
    assert compute_typical_shapes("float[-1,4] x") == [(2, 4)]
