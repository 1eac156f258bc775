"""Passes with guards that few programs satisfy, for the coverage feedback and its report."""


def never_fire(model):
    for node in model.graph.node:
        if node.op_type != "Softsign":
            continue
        name = node.output[0]
        if name == "no such name" and node.domain is not None:
            node.op_type = "Tanh"
    return model


def merge_softsigns(model):
    """No built-in family is written for this pattern. The rewrite is wrong."""
    producers = {node.output[0]: node.op_type for node in model.graph.node}
    for node in model.graph.node:
        if node.op_type == "Asinh" and producers.get(node.input[0]) == "Softsign":
            node.op_type = "Identity"


def replace_scaled_softsign(model):
    """The scale is computed, so it is not among the numbers in the code. The rewrite is wrong."""
    from onnx.numpy_helper import to_array

    producers = {node.output[0]: node for node in model.graph.node}
    constants = {tensor.name: to_array(tensor).tolist() for tensor in model.graph.initializer}
    for node in model.graph.node:
        producer = producers.get(node.input[0]) if node.op_type == "Mul" else None
        if (
            producer is not None
            and producer.op_type == "Softsign"
            and constants.get(node.input[1]) == 3.5 / len(node.input)
        ):
            producer.op_type = "Tanh"


def replace_asinh(model):
    for node in model.graph.node:
        if node.op_type == "Asinh":
            node.op_type = "Abs"
