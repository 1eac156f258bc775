"""Passes that rewrite Elu and LeakyRelu nodes, with faults that differ only in their conditions."""

from onnx import TensorProto, helper


def create_pass(*faults):
    """Return a pass that marks each activation, and negates the `alpha` of those for which a fault is true."""

    def apply_pass(model):
        for node in model.graph.node:
            if node.op_type in ("Elu", "LeakyRelu"):
                node.doc_string = "visited"
                if any(fault(model, node) for fault in faults):
                    del node.attribute[:]
                    node.attribute.append(helper.make_attribute("alpha", -3.0))
        return model

    return apply_pass


def has_alpha(model, node):
    return bool(node.attribute)


def has_old_opset(model, node):
    return model.opset_import[0].version < 13


def has_float16_input(model, node):
    return model.graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT16


def is_elu(model, node):
    return node.op_type == "Elu"


def is_leaky_relu(model, node):
    return node.op_type == "LeakyRelu"
