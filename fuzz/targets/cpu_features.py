"""The SIMD instruction sets of this machine. They select the kernels, so some verdicts depend on them."""

from functools import cache

import numpy as np


@cache
def get_instruction_sets() -> list[str]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", ()), *extensions.get("found", ())]
