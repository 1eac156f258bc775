"""An edit either applies or raises NotApplicableError. `skip_inapplicable` would hide any other exception."""

import contextlib
import random

import numpy as np
import pytest
from support import ROOT, generate_programs

from fusefuzz.programs import edits
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.errors import NotApplicableError, RejectionError
from fusefuzz.programs.model_io import read_test_case
from fusefuzz.strategies.registry import FAMILIES
from fusefuzz.triage.features import extract_features

PROGRAMS_PER_FAMILY = 2
SAMPLED_REPRODUCER_COUNT = 150


def count_valid_edit_results(compiled):
    valid_count = 0
    for feature in extract_features(compiled):
        program = compiled.program.copy()
        with contextlib.suppress(NotApplicableError, RejectionError), np.errstate(all="ignore"):
            feature.normalizing_edit(program)
            edits.remove_dead_code(program)
            compile_program(program)
            valid_count += 1
    return valid_count


@pytest.mark.slow
def test_edits_of_generated_programs_raise_no_unexpected_error():
    programs = [program for name in FAMILIES for program in generate_programs(name, PROGRAMS_PER_FAMILY) if program]
    assert sum(count_valid_edit_results(program.compiled) for program in programs) > len(programs)


def test_edits_of_baseline_reproducers_raise_no_unexpected_error(tmp_path):
    directories = random.Random(0).sample(sorted(ROOT.glob("baselines/*/*.reproducers/*")), SAMPLED_REPRODUCER_COUNT)
    valid_count = sum(count_valid_edit_results(read_test_case(directory, tmp_path)) for directory in directories)
    assert valid_count > len(directories)
