"""Einsum, which passes replace by MatMul, Transpose, Mul or a reduction, or merge with a neighbor."""

from ..attributes import draw_permutation
from ..builder import Builder, Value
from ..family import family
from .transposed_operators import add_transposed_input

EQUATIONS = (
    "ij,jk->ik",
    "bij,bjk->bik",
    "bhqd,bhkd->bhqk",
    "bhqk,bhkd->bhqd",
    "bsd,hd->bsh",
    "bsd,dhe->bshe",
    "ij,jk->ki",
    "ji,jk->ik",
    "...ij,...jk->...ik",
    "ij,ij->ij",
    "ij,ij->i",
    "ij,j->ij",
    "i,j->ij",
    "i,i->",
    "ij,jk,kl->il",
    "ij->ji",
    "bij->jbi",
    "ij->i",
    "ij->ij",
    "ii->i",
    "ii->",
    # Without an arrow, the output has the labels that occur once, in alphabetical order.
    "ij,jk",
    "kj,ji",
    "ba",
    "b i j, b j k -> b i k",
)
ELLIPSIS_LABEL = "."


def _add_operand(builder: Builder, shape: list[int], *, is_first: bool) -> Value:
    if builder.one_in(5):
        return add_transposed_input(builder, shape, draw_permutation(builder, len(shape)))
    return builder.input(shape) if is_first or builder.one_in(2) else builder.weight(shape)


@family(name="einsum", since=12, composes=False)
def build_einsum(builder: Builder) -> Value:
    """An Einsum whose operands may be transposed or broadcast, with a scale, a bias or a Shape behind it."""
    equation = builder.pick(EQUATIONS)
    left_side, arrow, output_term = equation.replace(" ", "").replace("...", ELLIPSIS_LABEL).partition("->")
    terms = left_side.split(",")
    labels = "".join(terms)
    sizes = {label: builder.size() for label in dict.fromkeys(labels)}
    shapes = [[sizes[label] for label in term] for term in terms]
    # A label of the output that two operands share may have size 1 in one of them.
    shared_labels = [label for label in output_term if sum(label in term for term in terms) > 1]
    if shared_labels and builder.one_in(2):
        operand_index = builder.integer(0, 1)
        shapes[operand_index][terms[operand_index].index(builder.pick(shared_labels))] = 1

    operands = [_add_operand(builder, shape, is_first=index == 0) for index, shape in enumerate(shapes)]
    y = builder.Einsum(*operands, equation=equation)
    rank = len(output_term) if arrow else sum(labels.count(label) == 1 for label in sizes)
    consumer = builder.pick(("none", "scale", "bias", "shape", "transpose"))
    if consumer == "shape":
        return builder.declare_rank(builder.Shape(y), 1)
    if consumer == "transpose" and rank:
        y = builder.Transpose(y, perm=draw_permutation(builder, rank))
    elif consumer in ("scale", "bias"):
        y = y * 0.5 if consumer == "scale" else y + builder.weight([])
    return builder.declare_rank(y, rank)
