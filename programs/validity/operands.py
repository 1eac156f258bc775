"""Rules for the ranks and shapes of secondary operands, such as bounds, biases and statistics."""

from ..operators import REDUCTIONS
from ..program import Dims, Node
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

# For each operator, the required rank by input index.
REQUIRED_RANKS = {
    "Clip": {1: 0, 2: 0},
    "ConstantOfShape": {0: 1},
    "CumSum": {1: 0},
    "Dropout": {1: 0, 2: 0},
    "Gemm": {0: 2, 1: 2},
    "Pad": {1: 1, 2: 0, 3: 1},
    "Range": {0: 0, 1: 0, 2: 0},
    "Resize": {1: 1, 2: 1, 3: 1},
    "Slice": {1: 1, 2: 1, 3: 1, 4: 1},
    "Trilu": {1: 0},
    **{op: {1: 1} for op in ("Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Split", *REDUCTIONS)},
}
# For each operator, the indices of the inputs that must be unidirectionally broadcastable to its result.
BROADCAST_INPUT_INDICES = {"Gemm": (2,), "PRelu": (1,), "LayerNormalization": (1, 2), "RMSNormalization": (1,)}
CHANNEL_NORMALIZATIONS = ("BatchNormalization", "InstanceNormalization")


def _has_wrong_operand_rank(node: Node, context: ValidationContext) -> bool:
    for input_index, required_rank in REQUIRED_RANKS[node.op].items():
        dims = context.get_input_dims(node, input_index)
        if dims is not None and len(dims) != required_rank:
            return True
    return False


def _has_non_broadcastable_operand(node: Node, context: ValidationContext) -> bool:
    output_dims = context.get_output_dims(node)
    if output_dims is None:
        return False
    for input_index in BROADCAST_INPUT_INDICES[node.op]:
        dims = context.get_input_dims(node, input_index)
        if dims is not None and not _is_broadcastable_to(dims, output_dims):
            return True
    return False


def _is_broadcastable_to(dims: Dims, target_dims: Dims) -> bool:
    """A static and a symbolic dimension may be equal at run time, so they count as compatible."""
    if len(dims) > len(target_dims):
        return False
    pairs = zip(reversed(dims), reversed(target_dims))
    return all(dim in (1, target_dim) or type(dim) is not type(target_dim) for dim, target_dim in pairs)


def _has_wrong_statistics_shape(node: Node, context: ValidationContext) -> bool:
    """The scale, bias, mean and variance must each have one element per channel."""
    # With spatial=0 (before opset 9) they have one element per activation instead.
    if node.attrs.get("spatial", 1) != 1:
        return True
    input_dims = context.get_input_dims(node, 0)
    channel_count = None
    if input_dims is not None:
        channel_count = input_dims[1] if len(input_dims) > 1 else 1
    for input_index in range(1, len(node.inputs)):
        shape = context.get_input_shape(node, input_index)
        if shape is not None and (len(shape) != 1 or (isinstance(channel_count, int) and shape[0] != channel_count)):
            return True
    return False


RULES = (
    ValidityRule(ValidityReason.OPERAND_OF_WRONG_RANK, REQUIRED_RANKS, _has_wrong_operand_rank),
    ValidityRule(ValidityReason.OPERAND_WIDENS_THE_RESULT, BROADCAST_INPUT_INDICES, _has_non_broadcastable_operand),
    ValidityRule(ValidityReason.STATISTICS_DO_NOT_MATCH_CHANNELS, CHANNEL_NORMALIZATIONS, _has_wrong_statistics_shape),
)
