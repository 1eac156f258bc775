"""Instrument a program with random noise that models rounding error, and that differs in each run."""

from .instrumentation import perturb_program
from .noise import Perturbation
from .rounding import ZERO_THRESHOLD_RATIO

__all__ = ["ZERO_THRESHOLD_RATIO", "Perturbation", "perturb_program"]
