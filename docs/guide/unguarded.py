from onnx import numpy_helper

from fusefuzz.passes.channel_shuffle import add_function, shuffle_node


def fuse_shuffle(model):
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = model.graph.node
    pattern = [node.op_type for node in nodes] == ["Reshape", "Transpose", "Reshape"]
    if not pattern or model.opset_import[0].version < 9:
        return model
    first, last = shapes.get(nodes[0].input[1]), shapes.get(nodes[2].input[1])
    if first is None or last is None or min(*first, *last) < 1:
        return model
    group = int(last[1] // first[2])
    fused = shuffle_node(model, nodes[0].input[0], nodes[2].output[0], group)
    del nodes[:]
    nodes.append(fused)
    add_function(model)
    return model
