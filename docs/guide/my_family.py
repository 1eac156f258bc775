from fusefuzz import family


@family(since=13)
def scaled_softmax(builder):
    """softmax(x * scale + mask)"""
    x = builder.input(builder.sizes(builder.pick([2, 3, 4])))
    axis = builder.axis(x.rank)
    builder.require(x.shape[axis] > 1, "softmax-of-one-element")
    scores = x * builder.pick([0.5, 0.125, 2.0])
    if builder.one_in(2):
        scores = scores + builder.weight(x.shape[-1:])
    return builder.Softmax(scores, axis=axis)
