"""MatMul and Gemm, and the operators that passes fuse into them."""

from ..attributes import draw_broadcastable_shape, draw_operand, draw_optional_bias
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.reductions import add_batch_norm
from ..layers.registry import add_random_layer, select_layers
from .transposed_operators import add_transposed_input

SCALE_FACTORS = (0.5, 2.0, 0.1, 3.0, -1.5)
GEMM_CONSUMERS = ("activation", "Sum", "Transpose", None, "activation", "Sum", "Add", "Mul", "batch norm", "Transpose")

ACTIVATION_LAYERS = select_layers("activation")
BATCH_NORM_LAYERS = select_layers("batch-norm")
REARRANGING_LAYERS = select_layers("transpose", "reshape")


def _draw_right_operand(builder: Builder, x: Value) -> Value:
    """Add a tensor to multiply `x` by: usually a matrix, sometimes a vector or a batch of matrices."""
    *batch_shape, inner = x.shape
    columns = builder.size()
    other_shapes = ([inner], [*batch_shape[:-1], inner, columns], [1, inner, columns])
    return draw_operand(builder, builder.pick(([inner, columns],) * 5 + other_shapes))


@family("MatMulAddFusion", "GemmActivationFusion", name="matmul-add", weight=1.5)
def build_matmul_add(builder: Builder) -> Value:
    """A MatMul and a bias, which fuse into a Gemm."""
    x = builder.draw_pattern_input(2, 2, 3, 2, 4, 1)
    y = x @ _draw_right_operand(builder, x)
    bias_shape = draw_broadcastable_shape(builder, y.shape) if builder.one_in(2) else y.shape[-1:]
    y = y + draw_operand(builder, bias_shape)
    return add_random_layer(builder, y, ACTIVATION_LAYERS) if builder.one_in(4) else y


def _maybe_transpose(builder: Builder, x: Value, is_transposed: bool) -> tuple[Value, bool]:
    """Sometimes add a Transpose of the matrix `x`. Return the Gemm operand and its transA or transB flag."""
    if builder.one_in(2):
        return builder.Transpose(x, perm=builder.usually([1, 0], None)), not is_transposed
    return x, is_transposed


def _add_gemm(builder: Builder, a: Value, *, has_transpose_nodes: bool, has_bias: bool) -> Value:
    rows, inner = a.shape
    columns = builder.size()
    b = draw_operand(builder, builder.pick(([inner, columns], [columns, inner])))
    trans_a = False
    trans_b = b.shape[0] != inner or (inner == columns and builder.one_in(2))
    if builder.one_in(3) and not has_transpose_nodes:
        a, trans_a = builder.input([inner, rows]), True
    if has_transpose_nodes:
        a, trans_a = _maybe_transpose(builder, a, trans_a)
        b, trans_b = _maybe_transpose(builder, b, trans_b)
    bias = None
    # The bias is optional from opset 11.
    if has_bias or builder.opset < 11:
        bias = draw_operand(builder, draw_broadcastable_shape(builder, [rows, columns]))
        if builder.opset >= 11 and builder.one_in(3):
            bias = draw_optional_bias(builder, columns)
    return builder.Gemm(
        a,
        b,
        bias,
        transA=1 if trans_a else None,
        transB=1 if trans_b else None,
        alpha=builder.usually(None, 0.5, 2.0),
        beta=builder.usually(None, 0.5, 0.0, 2.0),
    )


@family("GemmActivationFusion", "GemmSumFusion", "GemmTransposeFusion", name="gemm", weight=2)
def build_gemm(builder: Builder) -> Value:
    """A Gemm with Transposes around it, or followed by an activation, sum, scale or BatchNormalization."""
    consumer = builder.pick(GEMM_CONSUMERS)
    x = builder.draw_pattern_input(2)
    has_transpose_nodes = consumer is None or builder.one_in(2 if consumer == "Transpose" else 4)
    # The fusions of Sum and Transpose need a Gemm without a bias.
    has_bias = builder.one_in(5 if consumer in ("Sum", "Transpose") else 2)
    y = _add_gemm(builder, x, has_transpose_nodes=has_transpose_nodes, has_bias=has_bias)
    match consumer:
        case None:
            return y
        case "Transpose":
            return builder.Transpose(y, perm=[1, 0])
        case "activation":
            return add_random_layer(builder, y, ACTIVATION_LAYERS)
        case "batch norm":
            return add_random_layer(builder, y, BATCH_NORM_LAYERS)
        case op:
            # Sum broadcasts from opset 8.
            has_same_shape = op == "Sum" and (builder.opset < 8 or builder.one_in(2))
            shape = y.shape if has_same_shape else draw_broadcastable_shape(builder, y.shape)
            return builder.op(op, *builder.shuffled([y, draw_operand(builder, shape)]))


@family("MatMulScaleFusion", name="matmul-scale")
def build_matmul_scale(builder: Builder) -> Value:
    """A multiplication or division by a scalar, before or after a MatMul."""
    x = builder.draw_pattern_input(2, 3, 2, 1)
    weight = _draw_right_operand(builder, x)
    scaled_tensors = builder.pick(({"output"}, {"input"}, {"weight"}, {"input", "output"}, {"input", "weight"}))

    def maybe_scale(value: Value, role: str) -> Value:
        if role not in scaled_tensors:
            return value
        return builder.op(builder.pick(("Mul", "Div")), value, builder.pick(SCALE_FACTORS))

    return maybe_scale(maybe_scale(x, "input") @ maybe_scale(weight, "weight"), "output")


def _add_transposed_operand(builder: Builder, shape: Shape) -> Value:
    """Return a tensor of `shape` that is the Transpose of a new input, by a permutation that FusedMatMul supports."""
    rank = len(shape)
    middle_axes = range(1, rank - 1)
    perm = builder.pick(
        ([*range(rank - 2), rank - 1, rank - 2], [*middle_axes, 0, rank - 1], [*middle_axes, rank - 1, 0])
    )
    has_cast = builder.one_in(4)
    y = add_transposed_input(builder, shape, perm, "float16" if has_cast else None)
    return builder.cast(y, builder.float_dtype) if has_cast else y


@family("MatmulTransposeFusion", name="matmul-transpose", weight=1.5)
def build_matmul_transpose(builder: Builder) -> Value:
    """A Transpose of the matrix or batch axes, an optional Cast, and a MatMul."""
    *batch_shape, rows, inner = builder.sizes(builder.pick((2, 3, 3, 4)))
    transposed_operand = builder.pick(("left", "right", "both"))
    if transposed_operand == "right":
        left = builder.input(builder.pick(([*batch_shape, rows, inner], [rows, inner], [inner])))
    else:
        left = _add_transposed_operand(builder, [*batch_shape, rows, inner])
    if transposed_operand == "left":
        return left @ _draw_right_operand(builder, left)
    return left @ _add_transposed_operand(builder, [*batch_shape, inner, builder.size()])


@family("MatMul_BatchNormalization_Fusion", name="matmul-norm")
def build_matmul_batch_norm(builder: Builder) -> Value:
    """A MatMul, optional Reshapes or Transposes, and a BatchNormalization."""
    x = builder.draw_pattern_input(2, 2, 2, 3)
    y = x @ builder.weight([x.shape[-1], builder.size()])
    for _ in range(builder.pick((0, 0, 1, 2))):
        if builder.one_in(2) or not y.rank:
            y = add_random_layer(builder, y, REARRANGING_LAYERS)
        else:
            y = builder.Reshape(y, [-1, y.shape[-1]])
    if y.rank < 2:
        return y
    y = add_batch_norm(builder, y)
    # The fusion needs an explicit epsilon.
    builder.program.nodes[-1].attrs.setdefault("epsilon", 1e-5)
    return y


@family(name="reshaped-matmul", weight=0.8)
def build_reshaped_matmul(builder: Builder) -> Value:
    """A MatMul or Gemm between Reshapes that flatten and restore its batch axes."""
    x = builder.draw_pattern_input(3, 4)
    *batch_shape, rows, inner = x.shape
    columns = builder.size()
    flattened = builder.Reshape(x, builder.pick(([-1, inner], [-1, rows, inner], x.shape, [rows, -1, inner])))
    weight = builder.weight([inner, columns])
    if flattened.rank == 2 and builder.one_in(2):
        if builder.one_in(2):
            y = builder.Gemm(flattened, builder.weight([columns, inner]), builder.weight([columns]), transB=1)
        else:
            y = builder.Gemm(flattened, weight, builder.weight([columns]))
    else:
        stored_weight = draw_operand(builder, builder.pick(([1, inner, columns], [columns, inner], [inner, columns])))
        if builder.one_in(2):
            weight = builder.Reshape(stored_weight, builder.pick(([inner, columns], [1, inner, columns])))
        y = flattened @ weight
    y = builder.Reshape(y, builder.usually([*batch_shape, rows, columns], [rows, *batch_shape, columns]))
    if builder.one_in(2):
        op = builder.pick(("Mul", "Add"))
        y = builder.op(op, y, builder.weight(builder.usually([columns], [], [y.shape[-2], 1])))
    return y
