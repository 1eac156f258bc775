"""The graph representation of a program: nodes, inputs, weights, outputs and an opset."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
# Each dimension is a size, a symbolic name, or None if it is unknown.
Dims = tuple[int | str | None, ...]

# Every supported onnxruntime release loads this opset, and it is a common default of exporters.
DEFAULT_OPSET = 17
# The repr of a program omits the elements of a larger tensor, to stay readable.
MAX_PRINTED_ELEMENTS = 8


def get_static_shape(dims: Dims | None) -> Shape | None:
    """Return `dims` if every dimension is an integer, and None otherwise."""
    if dims is None or not {int}.issuperset(map(type, dims)):
        return None
    return cast("Shape", dims)


class TensorType(NamedTuple):
    """An element type and dimensions. `dims` is None if the rank is unknown."""

    dtype: DType
    dims: Dims | None

    @property
    def shape(self) -> Shape | None:
        """The dimensions, or None unless all of them are static."""
        return get_static_shape(self.dims)

    def with_unknown_dims(self) -> TensorType:
        """Return a type of the same dtype and rank, with every dimension unknown."""
        return TensorType(self.dtype, None if self.dims is None else (None,) * len(self.dims))


@dataclass(slots=True, eq=False)
class Node:
    """One operator call. As in ONNX, an empty name marks an omitted optional input or output."""

    op: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any] = field(default_factory=dict)
    domain: str = ""
    # Optional. Optimizers derive the names of new nodes and values from it.
    name: str = ""

    def get_input(self, input_index: int) -> str:
        """Return the name of the input at `input_index`, or "" if it is omitted."""
        return self.inputs[input_index] if input_index < len(self.inputs) else ""

    def get_subgraphs(self) -> list[Subgraph]:
        if Subgraph not in map(type, self.attrs.values()):
            return []
        return [value for value in self.attrs.values() if type(value) is Subgraph]

    def get_referenced_names(self) -> list[str]:
        """Return the node's input names, followed by the outer-scope names that its subgraphs use."""
        names = [name for name in self.inputs if name]
        for subgraph in self.get_subgraphs() if self.attrs else ():
            local_names = {*subgraph.parameters, *subgraph.weights}
            local_names.update(name for node in subgraph.nodes for name in node.outputs)
            used_names = [name for node in subgraph.nodes for name in node.get_referenced_names()]
            names += [name for name in used_names + subgraph.outputs if name not in local_names]
        return names

    def copy(self) -> Node:
        attrs = self.attrs.copy()
        for key, value in attrs.items():
            if type(value) is Subgraph:
                attrs[key] = value.copy()
        return Node(self.op, self.inputs[:], self.outputs[:], attrs, self.domain, self.name)


@dataclass(eq=False)
class Graph:
    """Nodes in topological order, initializers (`weights`) and output names."""

    nodes: list[Node] = field(default_factory=list)
    weights: dict[str, Array] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    def get_graphs(self) -> list[Graph]:
        """Return this graph, followed by its subgraphs at every depth."""
        graphs = [self]
        for node in self.nodes:
            for value in node.attrs.values():
                if type(value) is Subgraph:
                    graphs += value.get_graphs()
        return graphs

    def list_all_nodes(self) -> list[Node]:
        """Return the nodes of this graph, followed by those of its subgraphs at every depth."""
        return [node for graph in self.get_graphs() for node in graph.nodes]

    def get_producers(self) -> dict[str, Node]:
        """Map each computed value to the node that outputs it, in subgraphs too."""
        return {name: node for node in self.list_all_nodes() for name in node.outputs if name}

    def get_consumers(self) -> dict[str, list[Node]]:
        """Map each value to the nodes that have it as an input, in subgraphs too."""
        consumers: dict[str, list[Node]] = {}
        for node in self.list_all_nodes():
            for name in dict.fromkeys(node.inputs):
                consumers.setdefault(name, []).append(node)
        return consumers

    def copy(self) -> Self:
        """Return an editable copy. It shares its arrays with this graph, so replace an array and never modify it."""
        result = type(self)(**vars(self))
        result.nodes = [node.copy() for node in self.nodes]
        result.weights = dict(self.weights)
        result.outputs = self.outputs[:]
        return result


@dataclass(eq=False)
class Subgraph(Graph):
    """A branch of an If, or the body of a Loop or Scan."""

    # The subgraph's inputs, each with its declared type if it has one.
    parameters: dict[str, TensorType | None] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Program(Graph):
    """A model together with the input values that it is run on.

    A name in both `inputs` and `weights` is an initializer that the caller overrides.
    """

    opset: int = DEFAULT_OPSET
    inputs: dict[str, Array] = field(default_factory=dict)
    # The declared dimensions of each input that has a symbolic or unknown one. Other inputs declare their shape.
    symbolic_dims: dict[str, Dims] = field(default_factory=dict)
    # The item type of each sequence input of the model that the program was read from. See sequence_inputs.py.
    sequence_types: dict[str, TensorType] = field(default_factory=dict)
    # Types that ONNX cannot infer: results of custom-domain operators, and outputs of unknown rank.
    type_hints: dict[str, TensorType] = field(default_factory=dict)
    # Serialized FunctionProtos.
    functions: tuple[bytes, ...] = ()
    # The opset version of each domain other than the default one.
    domain_versions: dict[str, int] = field(default_factory=dict)
    # Whether the model declares the types of its intermediates in `value_info`, as exported models do.
    has_value_info: bool = True
    # Whether initializers are stored in `raw_data`, as exporters store them, or in typed fields such as `float_data`.
    uses_raw_data: bool = True
    # Reference outputs that the family computed. `copy` discards them, because an edit would invalidate them.
    expected_outputs: list[Array] | None = None

    def copy(self) -> Self:
        result = super().copy()
        result.inputs = dict(self.inputs)
        result.symbolic_dims = dict(self.symbolic_dims)
        result.type_hints = dict(self.type_hints)
        result.expected_outputs = None
        return result

    def get_inputs_and_weights(self) -> dict[str, Array]:
        """Return the inputs and initializers of the main graph. An overridden initializer has the input's value."""
        return self.weights | self.inputs

    def get_overridden_initializers(self) -> set[str]:
        """Return the names of the initializers that are also inputs."""
        return self.inputs.keys() & self.weights.keys()

    def get_constants(self) -> dict[str, Array]:
        """Return the initializers that are not overridden and the tensors of Constant nodes, in subgraphs too."""
        constants = {name: value for graph in self.get_graphs() for name, value in graph.weights.items()}
        for node in self.list_all_nodes():
            if node.op == "Constant" and isinstance(node.attrs.get("value"), np.ndarray):
                constants[node.outputs[0]] = node.attrs["value"]
        return {name: value for name, value in constants.items() if name not in self.inputs}

    def __repr__(self) -> str:
        lines = [f"opset {self.opset}"]
        for name, value in self.inputs.items():
            lines.append(f"input {name}: {_format_tensor(value, self.symbolic_dims.get(name))}")
        return "\n".join([*lines, *_format_graph(self)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Make Hypothesis print the repr, instead of every field and every element of every array."""
        printer.text(repr(self))


def _format_graph(graph: Graph) -> Iterator[str]:
    for name, value in graph.weights.items():
        yield f"weight {name}: {_format_tensor(value)}"
    for node in graph.nodes:
        operands = [name or '""' for name in node.inputs]
        attributes = [
            f"{key}={_format_attribute(value)}" for key, value in node.attrs.items() if type(value) is not Subgraph
        ]
        yield f"{', '.join(node.outputs)} = {node.op}({', '.join(operands + attributes)})"
        for key, value in node.attrs.items():
            if type(value) is Subgraph:
                yield f"  {key}({', '.join(value.parameters)}):"
                yield from (f"    {line}" for line in _format_graph(value))
    yield f"output {', '.join(graph.outputs)}"


def _format_tensor(value: Array, dims: Dims | None = None) -> str:
    sizes = ",".join("?" if size is None else str(size) for size in dims or value.shape)
    type_text = f"{value.dtype.name}[{sizes}]"
    if value.size > MAX_PRINTED_ELEMENTS:
        return type_text
    return f"{type_text} {{{', '.join(map(str, value.flat))}}}"


def _format_attribute(value: object) -> str:
    if isinstance(value, np.ndarray):
        return _format_tensor(value)
    return str(np.float32(value)) if isinstance(value, float) else str(value)
