from fusefuzz import family


def scaled_softmax(builder):
    """softmax(x * scale)

    Only the first line is the description.
    """
    return builder.Softmax(builder.input([2]) * 2.0)


def test_name_and_description_are_derived_from_the_function():
    created = family("SoftmaxFusion", since=13)(scaled_softmax)
    assert (created.name, created.description) == ("scaled-softmax", "softmax(x * scale)")
    assert (created.aims, created.since) == (("SoftmaxFusion",), 13)


def test_explicit_name_replaces_the_derived_name():
    assert family(name="softmax")(scaled_softmax).name == "softmax"
