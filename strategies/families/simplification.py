"""No-ops, casts, algebraic simplification, constant folding and common subexpressions."""

from itertools import pairwise
from typing import Any

import numpy as np

from ...programs import dtypes
from ..attributes import draw_broadcastable_shape, draw_operand
from ..builder import Builder, Value
from ..family import family
from ..layers.elementwise import add_clip
from ..layers.indexing import split_evenly
from ..layers.registry import ALL_LAYERS, add_random_layer, select_layers

ELIMINATION_PASSES = (
    "EliminateIdentity",
    "EliminateDropout",
    "EliminateSlice",
    "ExpandElimination",
    "CastElimination",
    "NoopElimination",
)
CAST_DTYPES = ("float32", "float16", "float64", "int32", "int64", "bool", "int8", "uint8", "int16", "uint32")
ARITHMETIC_OPERATOR_GROUPS = (("Add", "Mul"), ("Mul",), ("Add",), ("Add", "Sub", "Mul", "Div"), ("Pow", "Mul", "Div"))
# By the type names in LabelEncoder's attributes. Each list ends with the operator's default label, or 0.0 for floats.
LABELS: dict[str, list[Any]] = {
    "int64": [1, 2, 3, 4, -1],
    "string": ["a", "b", "c", "d", "_Unused"],
    "float": [1.0, 2.0, 0.5, -3.0, 0.0],
}
LABEL_DTYPES = {"int64": dtypes.INT64, "string": dtypes.STRING, "float": dtypes.FLOAT32}

NO_OP_LAYERS = select_layers("no-op")
MOSTLY_NO_OP_LAYERS = select_layers("no-op", "no-op", "no-op", "no-op", "slice", "expand")
PRODUCER_LAYERS = select_layers("no-op", "unary")
UNSQUEEZE_LAYERS = select_layers("unsqueeze")


@family(*ELIMINATION_PASSES, name="no-op", opsets=(11, 10), weight=2.5)
def build_no_op(builder: Builder) -> Value:
    """A node that is an identity, or almost an identity, between two other nodes."""
    x = builder.draw_pattern_input()
    if not builder.one_in(4):
        x = builder.Abs(x) if builder.one_in(2) else -x
    if builder.one_in(6):
        # Removing the tiny offset changes the output visibly, because each of these functions is steep at zero.
        steep_op = builder.pick(("Log", "Reciprocal", "Sign"))
        y = builder.op(builder.pick(("Add", "Sub")), builder.Relu(x), builder.pick((1e-9, 1e-12, 1e-6)))
        return builder.op(steep_op, y)
    y = add_random_layer(builder, x, MOSTLY_NO_OP_LAYERS)
    if builder.one_in(5):
        y = add_random_layer(builder, y, NO_OP_LAYERS)
    return y if builder.one_in(4) else -y


@family("CastElimination", "CastChainElimination", name="casts", since=9, weight=1.2)
def build_cast_chain(builder: Builder) -> Value:
    """A chain of Casts."""
    input_dtype = builder.pick(CAST_DTYPES)
    is_float = "float" in input_dtype
    shape = builder.sizes(builder.pick((1, 2)))
    # A float outside the range of an integer type has no defined conversion to it.
    y = builder.input(shape, input_dtype, (0, 100) if is_float and builder.one_in(2) else None)
    if is_float and builder.one_in(3):
        y = builder.Abs(y)
    target_dtypes: list[Any] = [*CAST_DTYPES, input_dtype, input_dtype]
    if builder.opset >= 13:
        target_dtypes.append(dtypes.BFLOAT16)
    for _ in range(builder.pick((2, 3, 1))):
        y = builder.cast(y, builder.pick(target_dtypes))
        if builder.one_in(5):
            y = builder.Identity(y)
    return y


@family("DivMulFusion", name="div-mul")
def build_div_mul(builder: Builder) -> Value:
    """(1 / a) * b"""
    a = builder.draw_pattern_input()
    b = draw_operand(builder, draw_broadcastable_shape(builder, a.shape))
    # The fusion reconnects both operands, so it behaves differently when they have a producer.
    a, b = (add_random_layer(builder, x, PRODUCER_LAYERS) if builder.one_in(4) else x for x in (a, b))
    return builder.Mul(*builder.shuffled([1.0 / a, b]))


@family("FuseReluClip", name="bounds", since=8, weight=1.5)
def build_clamp_chain(builder: Builder) -> Value:
    """A chain of two or three of Relu, Clip, Min and Max."""
    y = builder.draw_pattern_input(1, 2, 3)
    random_ops = [builder.pick(("Clip", "Relu", "Min", "Max")) for _ in range(builder.usually(2, 3))]
    for op in builder.pick((["Relu", "Clip"], random_ops)):
        if op == "Clip":
            y = add_clip(builder, y)
        elif op == "Relu":
            y = builder.Relu(y)
        else:
            y = builder.op(op, y, builder.pick((0.5, -1.0, 2.0, 0.0)))
    return y


@family("NotWhereFusion", name="not-where", since=9)
def build_not_where(builder: Builder) -> list[Value]:
    """Where(Not(c), a, b), once or twice on one condition."""
    x = builder.draw_pattern_input()
    shape = draw_broadcastable_shape(builder, x.shape)
    condition = builder.Not(builder.Less(x, 0.0) if builder.one_in(3) else builder.input(shape, bool))
    if builder.one_in(8):
        condition = builder.Not(condition)
    if builder.one_in(8):
        op = builder.pick(("And", "Or"))
        return [builder.op(op, condition, np.full(shape, builder.pick((True, False))))]
    if builder.one_in(8):
        return [builder.Where(condition, builder.input(shape, bool), draw_operand(builder, shape, bool))]
    where_count = builder.usually(1, 2)
    return [builder.Where(condition, *builder.shuffled([x, draw_operand(builder, shape)])) for _ in range(where_count)]


@family("ConstantSharing", "NoopElimination", name="arithmetic", since=8, weight=1.2)
def build_arithmetic(builder: Builder) -> Value:
    """A chain of sums and products with constants, which can be merged or distributed."""
    y = x = builder.draw_pattern_input()
    ops = builder.pick(ARITHMETIC_OPERATOR_GROUPS)
    for _ in range(builder.pick((2, 3))):
        op = builder.pick(ops)
        constant: Value | float
        if builder.one_in(3) and op != "Pow":
            constant = builder.weight(draw_broadcastable_shape(builder, x.shape))
        else:
            constant = builder.pick((2.0, -1.0, 3.0, 1.0, 0.5, 0.0))
        if builder.one_in(4):
            y = builder.op(op, constant, y)
        else:
            y = builder.op(op, y, x if builder.one_in(10) else constant)
    return y


@family("ConstantFolding", "UnsqueezeElimination", name="constant-fold", opsets=(12, 11, 12), weight=1.5)
def build_constant_fold(builder: Builder) -> Value:
    """Operators on constants, whose result is combined with a graph input."""
    y = builder.weight(builder.sizes(builder.pick((2, 3, 4, 1))))
    for _ in range(builder.usually(1, 2)):
        # UnsqueezeElimination matches only the Unsqueeze with an `axes` attribute.
        y = add_random_layer(builder, y, UNSQUEEZE_LAYERS if builder.opset < 13 and builder.one_in(2) else ALL_LAYERS)
    return builder.op("Xor" if y.dtype == dtypes.BOOL else "Add", builder.input([], y.dtype), y)


def _duplicate_last_node(builder: Builder) -> Value:
    """Add a copy of the last node, sometimes with copies of its initializers, and return its first output."""
    duplicate = builder.program.nodes[-1].copy()
    duplicate.outputs = [builder.generate_name("t") for _ in duplicate.outputs]
    if builder.one_in(2):
        weights = builder.program.weights
        duplicate.inputs = [
            builder.constant(weights[name]).name if name in weights else name for name in duplicate.inputs
        ]
    builder.program.nodes.append(duplicate)
    return builder[duplicate.outputs[0]]


@family("CommonSubexpressionElimination", "ConstantSharing", name="twins", weight=2.5)
def build_common_subexpression(builder: Builder) -> list[Value]:
    """One operator applied twice to one tensor, with equal or independently drawn attributes."""
    x = builder.draw_pattern_input()
    if builder.one_in(3):
        x = -x
    if builder.one_in(8):
        # Before opset 18, these two Splits differ only in their output counts.
        x = builder.input([12, *x.shape[1:]])
        part_counts = [builder.pick((2, 3, 4)) for _ in range(2)]
        return [-split_evenly(builder, x, part_count)[0] for part_count in part_counts]
    candidates = [builder.pick(ALL_LAYERS)]
    first = add_random_layer(builder, x, candidates)
    second = add_random_layer(builder, x, candidates) if builder.one_in(3) else _duplicate_last_node(builder)
    # Passes do not merge nodes whose outputs are graph outputs, so each gets a different consumer.
    return [builder.Identity(first) if first.dtype == dtypes.BOOL else -first, builder.cast(second, dtypes.FLOAT64)]


def _add_label_encoder(builder: Builder, x: Value, key_type: str, value_type: str) -> Value:
    keys = builder.shuffled(LABELS[key_type])[: builder.integer(2, 4)]
    values = [builder.pick(LABELS[value_type]) for _ in keys]
    default = builder.pick(LABELS[value_type])
    attributes: dict[str, Any]
    if builder.one_in(8):
        attributes = {
            "keys_tensor": np.array(keys, LABEL_DTYPES[key_type]),
            "values_tensor": np.array(values, LABEL_DTYPES[value_type]),
        }
    else:
        attributes = {f"keys_{key_type}s": keys, f"values_{value_type}s": values}
    default_tensor = np.array([default], LABEL_DTYPES[value_type])
    attributes |= builder.pick(({f"default_{value_type}": default}, {"default_tensor": default_tensor}, {}))
    return builder.op("ai.onnx.ml.LabelEncoder", x, **attributes)


@family("LabelEncoderFusion", name="label-encoders", since=11, weight=0.8, composes=False)
def build_label_encoders(builder: Builder) -> Value:
    """Two consecutive LabelEncoders."""
    label_types = [builder.pick(("int64", "string", "int64", "float")) for _ in range(3)]
    y = builder.fed(np.array(LABELS[label_types[0]], LABEL_DTYPES[label_types[0]]))
    for key_type, value_type in pairwise(label_types):
        y = _add_label_encoder(builder, y, key_type, value_type)
    return y


@family(name="any-chain", weight=2.5)
def build_random_chain(builder: Builder) -> Value:
    """One to three operators of any type, for rewrites that no other family targets."""
    y = builder.draw_pattern_input()
    # Merging two operators of one type is the most common rewrite.
    candidates = (builder.pick(ALL_LAYERS),) if builder.one_in(3) else ALL_LAYERS
    for _ in range(builder.pick((2, 1, 3, 2))):
        y = add_random_layer(builder, y, candidates)
    return y
