from support.graph_edits import evaluate_rewrite


def test_large_constant_does_not_explain_nan_that_remains_without_it():
    graph = """(float16[2] x) => (float16[2] y) <float c = {300}>
        { h = Cast<to=10>(c) a = Abs(x) r = Sqrt(a) y = Div(r, h) }"""
    assert evaluate_rewrite(graph, ["a = Identity(x)"], {"x": [-1, 2]}) == "wrong-value"


def test_naive_softmax_that_overflows_on_moderate_values_is_caught():
    graph = "(float[2] x) => (float[2] y) { y = Softmax(x) }"
    assert evaluate_rewrite(graph, ["e = Exp(x)  s = ReduceSum(e)  y = Div(e, s)"], {"x": [100, 99]}) == "wrong-value"


def test_experiment_keeps_inputs_that_do_not_cause_the_large_value():
    graph = """(float[2] x) => (float[2] y) <float[2] mask = {0, -3e38}, float six = {6}>
        { c = Min(x, six)  d = Sub(six, c)  r = Sqrt(d)  t = Add(r, mask)  y = Softmax(t) }"""
    assert evaluate_rewrite(graph, ["c = Identity(x)"], {"x": [7, 1]}, thorough=False) == "wrong-value"


def test_value_that_overflows_a_narrower_type_is_scaled_to_fit_it():
    graph = "(double[2] x) => (float[2] y) <double high = {1e38}> { y = Cast<to=1>(x) }"
    assert evaluate_rewrite(graph, ["c = Min(x, high)  y = Cast<to=1>(c)"], {"x": [1e300, 2]}) == "overflow"
