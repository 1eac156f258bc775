"""Passes for the tolerance tests. They edit the model that they receive, so they also apply to its variants."""

import onnx

from . import compile_graph, get_label
from .stubs import REWRITER, apply_passes, create_stub_evaluator


def iterate_graphs(model):
    graphs = [model.graph, *model.functions]
    for graph in graphs:
        yield graph
        graphs += [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]


def replace_nodes(*replacements):
    """Return a pass that replaces the producers of the results of each text, such as "t = Abs(x)  y = Neg(t)"."""

    def apply_pass(model):
        for text in replacements:
            new_nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
            results = {name for node in new_nodes for name in node.output}
            for graph in iterate_graphs(model):
                old_nodes = list(graph.node)
                if indices := [index for index, node in enumerate(old_nodes) if results & set(node.output)]:
                    earlier = [node for index, node in enumerate(old_nodes[: indices[-1]]) if index not in indices]
                    del graph.node[:]
                    graph.node.extend([*earlier, *new_nodes, *old_nodes[indices[-1] + 1 :]])
        return model

    return apply_pass


def evaluate_rewrite(graph, replacements, inputs, target=REWRITER, opset=17, **options):
    """Return the label of the verdict on `graph`, for a pass that applies `replace_nodes(*replacements)`."""
    evaluator = create_stub_evaluator(apply_passes(rewrite=replace_nodes(*replacements)), target, **options)
    return get_label(evaluator.evaluate_program(compile_graph(graph, opset, **inputs)))
