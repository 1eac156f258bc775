"""A family for campaigns on faulty_passes.py. Nearly every program matches a pass, so a few programs suffice."""

import fusefuzz


@fusefuzz.family()
def activation(builder):
    """A Relu or a Tanh, after a node that the reducer can remove."""
    negated = builder.Neg(builder.input([16], "float32"))
    return builder.op(builder.pick(["Relu", "Tanh"]), negated)
