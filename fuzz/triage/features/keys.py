"""The key of each feature, and its text."""

from enum import Enum, auto
from types import MappingProxyType


class FeatureKey(Enum):
    """Identifies a feature in code. Only the text is stored, so a key can be renamed."""

    # The model.
    INSIDE_FUNCTION = auto()
    INSIDE_SUBGRAPH = auto()
    NO_VALUE_INFO = auto()
    NO_RAW_DATA = auto()
    OLD_OPSET = auto()
    NEW_OPSET = auto()
    FALLBACK_OPSET = auto()

    # Names and scopes.
    NODE_NAMES = auto()
    VALUE_NAME = auto()
    SHADOWED_NAME = auto()
    REUSED_LOCAL_NAME = auto()
    REPEATED_SUBGRAPH_OUTPUT = auto()

    # Element types.
    QUANTIZED_TYPE = auto()
    OTHER_QUANTIZED_TYPE = auto()
    DATA_TYPE = auto()
    INT32_INDICES = auto()

    # Where values are defined.
    NO_INPUT = auto()
    INPUT_HAS_DEFAULT = auto()
    OVERRIDDEN_INITIALIZER = auto()
    EXTRA_DATA_INPUT = auto()
    NON_CONSTANT_OPERAND = auto()
    CONSTANT_NODE = auto()

    # Where values are used.
    INTERMEDIATE_IS_OUTPUT = auto()
    INPUT_OR_WEIGHT_IS_OUTPUT = auto()
    SECOND_CONSUMER = auto()
    SHARED_WEIGHT = auto()
    OPTIONAL_OUTPUT = auto()

    # Attributes and optional inputs.
    OPTION_SET = auto()
    OPTION_VALUE = auto()
    OPTION_NAME = auto()
    REDUNDANT_OPTION = auto()
    TRAILING_EMPTY_INPUT = auto()
    NEGATIVE_AXIS = auto()
    EXPLICIT_AXIS = auto()
    TRANSPOSED_WEIGHT = auto()
    REDUCTION_NOT_ON_LAST_AXIS = auto()
    NON_NEGATIVE_LAST_AXIS = auto()
    NEGATIVE_INDEX = auto()
    OMITTED_PERMUTATION = auto()
    IDENTITY_PERMUTATION = auto()
    RESHAPE_PLACEHOLDER = auto()
    NEGATIVE_PAD = auto()

    # Quantization parameters.
    MISMATCHED_BIAS_SCALE = auto()
    PER_AXIS_SCALES = auto()
    AXIS_WITH_SCALAR_SCALE = auto()
    NEGATIVE_SCALE = auto()
    TINY_SCALE = auto()
    OMITTED_ZERO_POINT = auto()

    # Shapes.
    DYNAMIC_DIMENSION = auto()
    DYNAMIC_DIMENSION_OF_ONE = auto()
    EMPTY_DIMENSION = auto()
    LOW_RANK_OPERAND = auto()
    HIGH_RANK_OPERAND = auto()
    OPERAND_EXPANDS_RESULT = auto()
    OPERAND_ENLARGES_AXIS = auto()
    LEADING_UNIT_DIMENSIONS = auto()
    MULTI_AXIS_OPERAND = auto()
    TRAILING_UNIT_DIMENSIONS = auto()
    SINGLE_ELEMENT_VECTOR = auto()
    NON_SCALAR_EXPONENT = auto()
    NON_SCALAR_OPERAND = auto()
    UNIT_DIMENSION = auto()
    LARGE_DIMENSION = auto()

    # Values.
    EXTREME_VALUES = auto()
    EXPONENT_IS_NOT_TWO = auto()
    ASSUMED_CONSTANT = auto()
    ZERO_CONSTANT = auto()
    MASK_HAS_ZEROS = auto()

    # Operand order and origin.
    CONSTANT_FIRST_OPERAND = auto()
    SWAPPED_OPERANDS = auto()
    COMPUTED_SIDE_INPUT = auto()
    UNRELATED_OPERAND = auto()


# Format strings for `Feature.arguments` and `Feature.value`. A feature with an empty text is never a condition: it
# only gives the reducer an edit.
FEATURE_TEXTS = MappingProxyType(
    {
        FeatureKey.INSIDE_FUNCTION: "it is inside a function",
        FeatureKey.INSIDE_SUBGRAPH: "it is inside a subgraph of {0}",
        FeatureKey.NO_VALUE_INFO: "intermediates have no declared types",
        FeatureKey.NO_RAW_DATA: "constants are not in raw_data",
        FeatureKey.OLD_OPSET: "opset {value} (older than 17)",
        FeatureKey.NEW_OPSET: "opset {value} (newer than 17)",
        FeatureKey.FALLBACK_OPSET: "",
        FeatureKey.NODE_NAMES: "nodes have names",
        FeatureKey.VALUE_NAME: "a value is named {value}",
        FeatureKey.SHADOWED_NAME: "a subgraph shadows an outer name",
        FeatureKey.REUSED_LOCAL_NAME: "two subgraphs define the same name",
        FeatureKey.REPEATED_SUBGRAPH_OUTPUT: "a subgraph returns one value twice",
        FeatureKey.QUANTIZED_TYPE: "the quantized type is {0}",
        FeatureKey.OTHER_QUANTIZED_TYPE: "",
        FeatureKey.DATA_TYPE: "the type is {0}",
        FeatureKey.INT32_INDICES: "indices are int32",
        FeatureKey.NO_INPUT: "",
        FeatureKey.INPUT_HAS_DEFAULT: "",
        FeatureKey.OVERRIDDEN_INITIALIZER: "an initializer is overridden",
        FeatureKey.EXTRA_DATA_INPUT: "",
        FeatureKey.NON_CONSTANT_OPERAND: "an operand that is usually constant is fed",
        FeatureKey.CONSTANT_NODE: "a constant is a Constant node",
        FeatureKey.INTERMEDIATE_IS_OUTPUT: "an intermediate is also an output",
        FeatureKey.INPUT_OR_WEIGHT_IS_OUTPUT: "a weight or input is also an output",
        FeatureKey.SECOND_CONSUMER: "an intermediate has a second consumer",
        FeatureKey.SHARED_WEIGHT: "a weight is shared",
        FeatureKey.OPTIONAL_OUTPUT: "{0} has an optional output",
        FeatureKey.OPTION_SET: "{0}.{1} is set",
        FeatureKey.OPTION_VALUE: "{0}.{1}={value}",
        FeatureKey.OPTION_NAME: "{0}.{1}={2}",
        FeatureKey.REDUNDANT_OPTION: "",
        FeatureKey.TRAILING_EMPTY_INPUT: "an omitted input has an empty name",
        FeatureKey.NEGATIVE_AXIS: "an axis is negative: {value}",
        FeatureKey.EXPLICIT_AXIS: "",
        FeatureKey.TRANSPOSED_WEIGHT: "",
        FeatureKey.REDUCTION_NOT_ON_LAST_AXIS: "Reduce.axes is not the last axis: {value}",
        FeatureKey.NON_NEGATIVE_LAST_AXIS: "",
        FeatureKey.NEGATIVE_INDEX: "an index is negative",
        FeatureKey.OMITTED_PERMUTATION: "Transpose.perm is omitted",
        FeatureKey.IDENTITY_PERMUTATION: "Transpose.perm changes nothing",
        FeatureKey.RESHAPE_PLACEHOLDER: "Reshape.shape holds {0}",
        FeatureKey.NEGATIVE_PAD: "a pad is negative",
        FeatureKey.MISMATCHED_BIAS_SCALE: "the bias scale is not the product of the other two",
        FeatureKey.PER_AXIS_SCALES: "scales run along an axis",
        FeatureKey.AXIS_WITH_SCALAR_SCALE: "a quantizer has an axis and one scale",
        FeatureKey.NEGATIVE_SCALE: "a scale is negative",
        FeatureKey.TINY_SCALE: "a scale is tiny ({value})",
        FeatureKey.OMITTED_ZERO_POINT: "a zero point is omitted",
        FeatureKey.DYNAMIC_DIMENSION: "a size is not known in advance",
        FeatureKey.DYNAMIC_DIMENSION_OF_ONE: "the size that is not known is 1",
        FeatureKey.EMPTY_DIMENSION: "a dimension is empty",
        FeatureKey.LOW_RANK_OPERAND: "an operand has rank {value}",
        FeatureKey.HIGH_RANK_OPERAND: "an operand has rank {value} (more than 2)",
        FeatureKey.OPERAND_EXPANDS_RESULT: "an operand widens the result",
        FeatureKey.OPERAND_ENLARGES_AXIS: "an operand widens the result along an existing axis",
        FeatureKey.LEADING_UNIT_DIMENSIONS: "an operand has leading dimensions of size 1",
        FeatureKey.MULTI_AXIS_OPERAND: "an operand varies along several axes",
        FeatureKey.TRAILING_UNIT_DIMENSIONS: "",
        FeatureKey.SINGLE_ELEMENT_VECTOR: "an operand has shape [1]",
        FeatureKey.NON_SCALAR_EXPONENT: "the exponent has several elements",
        FeatureKey.NON_SCALAR_OPERAND: "an operand has several elements",
        FeatureKey.UNIT_DIMENSION: "dimension {value} of an input has size 1",
        FeatureKey.LARGE_DIMENSION: "a dimension has size {value}",
        FeatureKey.EXTREME_VALUES: "values are very large or very small (up to {value})",
        FeatureKey.EXPONENT_IS_NOT_TWO: "",
        FeatureKey.ASSUMED_CONSTANT: "the constant of {0} is {value}, not {1}",
        FeatureKey.ZERO_CONSTANT: "the constant of {0} is 0",
        FeatureKey.MASK_HAS_ZEROS: "a mask has zeros",
        FeatureKey.CONSTANT_FIRST_OPERAND: "the constant is the first operand of {0}",
        FeatureKey.SWAPPED_OPERANDS: "the operands of {0} are swapped",
        FeatureKey.COMPUTED_SIDE_INPUT: "{0} computes a side input of {1}",
        FeatureKey.UNRELATED_OPERAND: "an operand is not the pattern's input",
    }
)
