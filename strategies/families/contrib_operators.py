"""Models that already contain com.microsoft operators, as those that an earlier optimization saved do."""

from ...programs import dtypes
from ..attributes import draw_operand, draw_permutation
from ..builder import Builder, Value
from ..family import family
from .attention_blocks import add_projection
from .transposed_operators import add_transposed_input

# The optional outputs of SkipLayerNormalization are the mean, the inverse deviation and the sum of its inputs.
SUM_OUTPUT_INDEX = 3


@family("BiasSkipLayerNormFusion", name="fused-skip-layer-norm", since=11, composes=False, weight=0.6)
def build_fused_skip_layer_norm(builder: Builder) -> list[Value]:
    """A SkipLayerNormalization behind a biased MatMul, which may be cast. Its sum output may be used."""
    shape = builder.sizes(builder.usually(3, 2))
    hidden = shape[-1]

    def add_input(input_shape: list[int], dtype: str | None = None) -> Value:
        # With a static batch, MatMulAddFusion turns the MatMul and its bias into a Gemm first.
        return builder.declare_dims(builder.input(input_shape, dtype), f"n{input_shape[0]}", *input_shape[1:])

    def add_biased_product(product_shape: list[int]) -> Value:
        if not builder.one_in(3):
            return add_projection(builder, add_input(product_shape), hidden, hidden)
        dtype = builder.pick(("float16", "float64", "int32"))
        product = builder.cast(
            add_input(product_shape, dtype) @ builder.weight([hidden, hidden], dtype), dtypes.FLOAT32
        )
        return builder.Add(*builder.shuffled([product, builder.weight([hidden])]))

    skip_shape = builder.usually(shape, [1, *shape[1:]], shape[1:]) if len(shape) == 3 else shape
    biased_operands = builder.pick(("input", "skip", "input and skip"))
    x = add_biased_product(shape) if "input" in biased_operands else add_input(shape)
    skip = add_biased_product(skip_shape) if "skip" in biased_operands else add_input(skip_shape)
    scale, bias = builder.weight([hidden]), builder.vary(builder.weight([hidden]), None)
    has_sum_output = builder.one_in(2)
    output_count = SUM_OUTPUT_INDEX + 1 if has_sum_output else 1
    epsilon = builder.pick((None, 1e-2))
    outputs = builder.ops("com.microsoft.SkipLayerNormalization", output_count, x, skip, scale, bias, epsilon=epsilon)
    if has_sum_output:
        builder.omit_outputs(*outputs[1:SUM_OUTPUT_INDEX])
        outputs = [outputs[0], outputs[SUM_OUTPUT_INDEX]]
    results = [builder.declare_rank(output, len(shape)) for output in outputs]
    return [-result if builder.one_in(2) else result for result in results]


def _add_fused_matmul_operand(builder: Builder, shape: list[int], *, transposes: bool, transposes_batch: bool) -> Value:
    """Add an operand that has `shape` once FusedMatMul has applied its flags. It may be transposed or scaled."""
    if transposes:
        shape = [*shape[:-2], shape[-1], shape[-2]]
    if transposes_batch:
        shape = [shape[-2], *shape[:-2], shape[-1]]
    form = builder.pick(("transposed", "plain", "scaled", "transposed batch"))
    if form == "plain":
        return draw_operand(builder, shape)
    if form == "scaled":
        return builder.op(builder.pick(("Mul", "Div")), builder.input(shape), builder.pick((0.5, 3.0, -1.5)))
    rank = len(shape)
    batch_perms = ([*range(1, rank - 1), 0, rank - 1], [*range(1, rank), 0])
    perm = builder.pick(batch_perms) if form == "transposed batch" else draw_permutation(builder, rank)
    return add_transposed_input(builder, shape, perm)


@family("MatmulTransposeFusion", "MatMulScaleFusion", name="fused-matmul", since=9, composes=False, weight=0.7)
def build_fused_matmul(builder: Builder) -> Value:
    """A FusedMatMul with its own flags and alpha, and Transposes or scales around it."""
    rank = builder.pick((2, 3, 3, 4))
    *batch, rows, inner = builder.sizes(rank)
    operands = []
    attributes: dict[str, int] = {}
    for suffix, shape in (("A", [*batch, rows, inner]), ("B", [*batch, inner, builder.size()])):
        transposes, transposes_batch = builder.one_in(2), rank > 2 and builder.one_in(3)
        operand = _add_fused_matmul_operand(builder, shape, transposes=transposes, transposes_batch=transposes_batch)
        operands.append(operand)
        attributes |= {f"trans{suffix}": int(transposes), f"transBatch{suffix}": int(transposes_batch)}
    y = builder.op("com.microsoft.FusedMatMul", *operands, alpha=builder.pick((None, 0.5, -2.0)), **attributes)
    builder.declare_rank(y, rank)
    return builder.op(builder.pick(("Mul", "Div")), y, builder.pick((0.5, 3.0))) if builder.one_in(2) else y
