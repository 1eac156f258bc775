"""Usage: trilu_command.py faulty|sound INPUT OUTPUT. Removes a Trilu that repeats its producer.

Fault: the attributes of the two nodes are not compared.
"""

import sys

import onnx


def remove_repeated_trilu(graph, is_sound):
    producers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        producer = producers.get(node.input[0]) if node.op_type == "Trilu" else None
        if producer is None or producer.op_type != "Trilu" or producer.input[1:] != node.input[1:]:
            continue
        if not is_sound or producer.attribute == node.attribute:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))


if __name__ == "__main__":
    variant, input_path, output_path = sys.argv[1:]
    model = onnx.load(input_path)
    remove_repeated_trilu(model.graph, variant == "sound")
    onnx.save(model, output_path)
