"""Fixtures for the generator's tests."""

import pytest
from support import create_evaluator

from fusefuzz import Builder, Target
from fusefuzz.oracle.evaluator import EvaluationRequest
from fusefuzz.oracle.properties.registry import ALL_PROPERTIES
from fusefuzz.oracle.verdict import is_acceptable
from fusefuzz.strategies.choices import RandomChoiceSource

# Registers the passes that onnxruntime does not run by default.
OPT_IN_SESSION_CONFIG = (
    ("optimization.enable_gelu_approximation", "1"),
    ("optimization.enable_cast_chain_elimination", "1"),
    ("session.enable_dq_matmulnbits_fusion", "1"),
)


@pytest.fixture
def create_builder():
    return lambda seed=0, opset=17: Builder(RandomChoiceSource(seed), opset)


@pytest.fixture
def builder(create_builder):
    return create_builder()


@pytest.fixture
def available_passes():
    """The passes of onnxruntime on this processor, including the opt-in ones."""
    return create_evaluator(Target(session_config=OPT_IN_SESSION_CONFIG)).enabled_passes


@pytest.fixture
def get_fired_passes():
    """A function that returns those of `passes` that fire on at least one of `programs`."""
    evaluator = create_evaluator(Target(session_config=OPT_IN_SESSION_CONFIG))

    def trace_programs(programs, passes):
        verdicts = evaluator.evaluate_programs(
            [EvaluationRequest(program, traced_passes=tuple(passes)) for program in programs]
        )
        return {name for verdict in verdicts for name in verdict.fired_passes if name in passes}

    return trace_programs


@pytest.fixture
def matches_reference():
    """A function that returns whether the unfused, fused and float64 reference results of a program all agree."""
    return lambda compiled: is_acceptable(create_evaluator().evaluate_program(compiled, ALL_PROPERTIES))
