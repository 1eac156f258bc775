import contextlib
import json

import msgspec
import pytest

from fusefuzz import family
from fusefuzz.programs.errors import RejectionError
from fusefuzz.records.pass_hints import PassHints
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.pass_patterns import create_pass_family
from fusefuzz.targets.standalone.user_pass.pipeline import Pipeline
from fusefuzz.targets.standalone.user_pass.rule_patterns import describe_patterns

rewriter = pytest.importorskip("onnxscript.rewriter")
PROGRAM_COUNT = 20


@pytest.mark.parametrize(
    "pattern",
    [
        lambda op, x: op.Mul(x, op.Tanh(op.Softplus(x))),
        lambda op, x, y: op.Softmax(op.Div(op.MatMul(x, y), 8.0), axis=-1),
        lambda op, x, y, axes: op.ReduceSum(op.Mul(x, y), axes, keepdims=0),
        lambda op, x, y: op.Neg(rewriter.pattern.OrValue([op.Sub(x, y), op.Concat(x, y, axis=0)])),
    ],
)
def test_programs_match_pattern_of_rule(pattern):
    rule = rewriter.RewriteRule(pattern, lambda op, x, **_: op.Identity(x))
    hints = msgspec.json.decode(json.dumps({"patterns": describe_patterns([rule])}), type=PassHints)
    pass_family, pipeline, fired_count = create_pass_family(hints), Pipeline("rule", rule), 0
    for seed in range(PROGRAM_COUNT):
        with contextlib.suppress(RejectionError):
            program = generate_program(RandomChoiceSource(seed), pass_family, 21, mutate=False)
            pipeline.optimize_model(program.compiled.model, [])
            fired_count += bool(pipeline.trace.fired_names)
    assert fired_count >= PROGRAM_COUNT / 2


def test_related_family_is_built_with_constant_operands():
    related = family()(lambda builder: builder.input([2, 3]) * builder.Cos(builder.input([1, 3])))
    pass_family = create_pass_family(PassHints(operators=["Neg"]), [related])
    programs = [
        generate_program(RandomChoiceSource(seed), pass_family, 21, mutate=False).compiled.program
        for seed in range(PROGRAM_COUNT)
    ]
    products = [program for program in programs if program.nodes[-1].op == "Mul"]
    assert products
    assert all(program.weights[program.nodes[0].inputs[1]].shape == (1, 3) for program in products)


def test_pass_without_known_operators_has_no_family():
    assert create_pass_family(PassHints(operators=["NoSuchOperator"])) is None
