"""Recipes for the operators that process strings and tokens."""

from ....programs import dtypes
from ...builder import Builder
from ..call import Call, Tensor, draw_optional, draw_shape, register_recipe

SENTENCES = ("a b", "B", " a  c ", "", "é,b")


@register_recipe("RegexFullMatch")
def draw_regex_match(builder: Builder, op: str) -> Call:
    return Call(Tensor(draw_shape(builder)), pattern=builder.pick(("a", "[b-d]", ".*", "a|c")))


@register_recipe("StringSplit")
def draw_string_split(builder: Builder, op: str) -> Call:
    sentences = [builder.pick(SENTENCES) for _ in range(builder.size())]
    return Call(sentences, output_count=2, delimiter=builder.pick((None, " ", ",", "")))


@register_recipe("StringNormalizer")
def draw_string_normalizer(builder: Builder, op: str) -> Call:
    # "C" is the only locale that every machine has.
    return Call(Tensor([builder.size()]), stopwords=draw_optional(builder, ["a"]), locale="C")


@register_recipe("TfIdfVectorizer")
def draw_ngram_counter(builder: Builder, op: str) -> Call:
    """The pool holds the unigrams 0 and 1, and then the bigrams (0, 1) and (2, 1)."""
    return Call(
        Tensor(draw_shape(builder, (1, 2)), (0, 2), dtypes.INT64),
        pool_int64s=[0, 1, 0, 1, 2, 1],
        ngram_counts=[0, 2],
        ngram_indexes=builder.shuffled(range(4)),
        weights=draw_optional(builder, [0.5, 1.0, 2.0, 3.0]),
        min_gram_length=builder.pick((1, 2)),
        max_gram_length=2,
        max_skip_count=builder.integer(0, 2),
    )
