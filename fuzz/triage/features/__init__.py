"""Features: the ways in which a program differs from the simplest form of its pattern.

Each feature has an edit that removes it. The reducer applies these edits, and a feature whose edit eliminates the
failure is a condition of the finding.
"""

from collections.abc import Iterator

from ...programs.build import CompiledProgram
from . import attributes, constants, dataflow, names, parameters, quantization, shapes, structure, tensors
from .feature import Feature, GraphIndex, Specificity, ValueGetter, apply_edits, get_operator_kind
from .keys import FEATURE_TEXTS, FeatureKey
from .structure import get_hoist_features

__all__ = [
    "EXTERNAL_USE_TEXTS",
    "FEATURE_TEXTS",
    "Feature",
    "FeatureKey",
    "Specificity",
    "apply_edits",
    "extract_features",
    "extract_parameter_features",
    "get_feature_identities",
    "get_hoist_features",
    "get_operator_kind",
]

EXTERNAL_USE_TEXTS = frozenset(
    FEATURE_TEXTS[key] for key in (FeatureKey.INTERMEDIATE_IS_OUTPUT, FeatureKey.INPUT_OR_WEIGHT_IS_OUTPUT)
)

# The reducer tries the edits in this order.
EXTRACTORS = (
    structure.extract_scope_features,
    names.extract_scope_name_features,
    names.extract_node_name_features,
    structure.extract_serialization_features,
    structure.extract_opset_features,
    tensors.extract_dtype_features,
    tensors.extract_index_type_features,
    structure.extract_input_features,
    structure.extract_constant_node_features,
    dataflow.extract_output_features,
    dataflow.extract_node_use_features,
    attributes.extract_node_features,
    attributes.extract_option_features,
    quantization.extract_bias_scale_features,
    quantization.extract_quantizer_features,
    shapes.extract_dynamic_dimension_features,
    shapes.extract_empty_dimension_features,
    shapes.extract_operand_shape_features,
    shapes.extract_expand_features,
    tensors.extract_value_features,
    dataflow.extract_operand_features,
    dataflow.extract_unrelated_operand_features,
)
# A parameter has no simplest value, so these yield one edit for each value to try. The reducer does not use them.
PARAMETER_EXTRACTORS = (
    constants.extract_constant_features,
    names.extract_value_name_features,
    parameters.extract_axis_features,
    parameters.extract_mask_features,
    parameters.extract_size_features,
)


def extract_features(compiled: CompiledProgram, get_values: ValueGetter | None = None) -> Iterator[Feature]:
    """Yield the features of `compiled`. One identity can occur several times, with a different edit each time."""
    graph_index = GraphIndex(compiled, get_values)
    for extractor in EXTRACTORS:
        yield from extractor(graph_index)


def extract_parameter_features(compiled: CompiledProgram) -> Iterator[Feature]:
    graph_index = GraphIndex(compiled)
    for extractor in PARAMETER_EXTRACTORS:
        yield from extractor(graph_index)


def get_feature_identities(compiled: CompiledProgram) -> frozenset[str]:
    """Return the identities of the features that have a text, without those of parameters."""
    return frozenset(feature.identity for feature in extract_features(compiled)) - {""}
