"""Insert noise before and after each node of a program."""

from collections.abc import Mapping

from ...programs import dtypes
from ...programs.build import Types
from ...programs.program import Graph, Node, Program
from .noise import NO_PERTURBATION, NoiseBuilder, Perturbation
from .rounding import RoundingModel

# These subtract a mean inside the kernel, and noise on their input does not model the rounding of that mean.
MEAN_SUBTRACTING_OPERATORS = {"LayerNormalization", "SkipLayerNormalization"}


def perturb_program(
    program: Program,
    types: Types,
    extra_perturbations: Mapping[str, Perturbation],
    narrows_types: bool,
    noise_stream: int = 0,
) -> Program:
    """Return a copy of `program` that adds random noise to every value that can be rounded.

    `extra_perturbations` gives further noise by value name. For `narrows_types`, see RoundingModel. Copies
    with different values of `noise_stream` have independent noise.
    """
    result = program.copy()
    instrumenter = _Instrumenter(
        NoiseBuilder(result, noise_stream=noise_stream), types, extra_perturbations, narrows_types
    )
    for graph in result.get_graphs():
        instrumenter.instrument_graph(graph)
    return result


class _Instrumenter:
    def __init__(
        self, builder: NoiseBuilder, types: Types, extra_perturbations: Mapping[str, Perturbation], narrows_types: bool
    ) -> None:
        self._types, self._extra_perturbations = types, extra_perturbations
        self._builder, self._rounding_model = builder, RoundingModel(builder.program, types, narrows_types)
        self._node_outputs = set(builder.program.get_producers())
        # Results that have rounding noise from their producer, so their consumers add none.
        self._rounded_outputs: set[str] = set()

    def instrument_graph(self, graph: Graph) -> None:
        self._builder.nodes = []
        for node in graph.nodes:
            self._perturb_inputs(node)
            self._builder.nodes.append(node)
            self._perturb_outputs(node)
        graph.nodes = self._builder.nodes

    def _perturb_inputs(self, node: Node) -> None:
        for input_index, name in enumerate(node.inputs):
            is_rounded = name in self._rounded_outputs
            noise = NO_PERTURBATION if is_rounded else self._rounding_model.get_input_error(node, name)
            # The producer of a node output adds its extra noise.
            if name in self._extra_perturbations and name not in self._node_outputs:
                noise |= self._extra_perturbations[name]
            if noise != NO_PERTURBATION:
                node.inputs[input_index] = self._builder.create_name()
                self._builder.add_noise(noise, name, node.inputs[input_index], self._types[name].dtype)

    def _perturb_outputs(self, node: Node) -> None:
        for output_index, name in enumerate(node.outputs):
            noise = self._rounding_model.get_output_error(node, name)
            noise |= self._extra_perturbations.get(name, NO_PERTURBATION)
            if noise == NO_PERTURBATION:
                continue
            if noise.relative:
                self._rounded_outputs.add(name)
            # The perturbed value takes the original name, so consumers and graph outputs need no change.
            node.outputs[output_index] = self._builder.create_name()
            dtype = self._types[name].dtype
            subtracts_mean = node.op in MEAN_SUBTRACTING_OPERATORS and output_index == 0 and dtype == dtypes.FLOAT32
            cancelled_term = self._builder.add_normalized_mean(node) if subtracts_mean else ""
            self._builder.add_noise(noise, node.outputs[output_index], name, dtype, cancelled_term)
