"""The signature of a finding: what a failure must share with it to be a hit. Only its hash, the id, is stored."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..oracle.verdict import Failed
from ..programs.build import CompiledProgram
from ..records.reasons import Symptom
from ..targets.target import Target
from .conditions import Condition
from .error_size import estimate_relative_error, is_much_larger
from .failure_key import FailureKey, get_failure_key
from .features import FeatureKey, extract_parameter_features, get_feature_identities
from .features.constants import ConstantEdit
from .rewrite import PLACEHOLDER_OPERATORS, Rewrite, list_operators

# Hashed into new ids. A stored id stays valid under every version, because its signature is recomputed.
SIGNATURE_VERSION = 2
# Id prefixes of findings that have no culprit.
KERNEL_PREFIX = "kernel"
NO_CULPRIT_PREFIX = "unblamed"
MAX_PREFIX_LENGTH = 40


@dataclass(frozen=True)
class Profile:
    """What is known about a failing program without running it again."""

    key: FailureKey
    operators: frozenset[str]
    # The identities of its features, without and with those of parameters.
    features: frozenset[str]
    possible_conditions: frozenset[str]
    # Its axes and scalar constants, with their values.
    parameters: frozenset[str]
    is_intermittent: bool = False
    relative_error: float = 1.0
    # The identities of the constants that are near a pattern constant without being equal to it.
    near_constants: frozenset[str] = frozenset()


def create_profile(compiled: CompiledProgram, failure: Failed) -> Profile:
    features, parameters = get_feature_identities(compiled), list(extract_parameter_features(compiled))
    return Profile(
        get_failure_key(failure),
        frozenset(list_operators(compiled.program)),
        features,
        features.union(feature.identity for feature in parameters),
        frozenset(
            f"{feature.arguments[0]} {feature.value}"
            for feature in parameters
            if feature.key in (FeatureKey.ASSUMED_CONSTANT, FeatureKey.OPTION_VALUE)
        ),
        failure.symptom == Symptom.NONDETERMINISTIC,
        estimate_relative_error(failure),
        frozenset(
            feature.identity
            for feature in parameters
            if isinstance(feature.normalizing_edit, ConstantEdit) and feature.normalizing_edit.is_loose_match
        ),
    )


@dataclass(frozen=True)
class Signature:
    profile: Profile
    # The passes that experiments disable.
    culprit: tuple[str, ...] = ()
    # Those of them that fire, without registration suffixes. The others only take over when these are disabled.
    passes: tuple[str, ...] = ()
    # If the optimized model does not load, the rewrite of the program without its conditions. None if unknown.
    rewrite: Rewrite | None = None
    conditions: tuple[Condition, ...] = ()

    @property
    def is_specific(self) -> bool:
        """Whether removing the conditions distinguishes this bug from others in the same rewrite."""
        return any(condition.is_specific for condition in self.conditions)

    def fits(self, profile: Profile) -> bool:
        """Return whether experiments could tie the unreduced failure with `profile` to this signature."""
        own = self.profile
        return (
            own.key == profile.key
            and self._explains_error(profile)
            # An intermittent failure that any operator shows is reduced to a placeholder.
            and own.operators - (PLACEHOLDER_OPERATORS if own.is_intermittent else set()) <= profile.operators
            and all(condition.identity in profile.possible_conditions for condition in self.conditions)
            # With neither a specific condition nor a message, any other axis or constant may be a cause of its own.
            and (self.is_specific or bool(own.key.message) or own.parameters <= profile.parameters)
        )

    def covers(self, other: Signature) -> bool:
        """Return whether the experiments that gave `other`, the signature of a reduced program, tie it to this one."""
        own, operators = self.profile, other.profile.operators
        if (own.key, self.passes, self.rewrite) != (other.profile.key, other.passes, other.rewrite):
            return False
        if not (own.operators <= operators if self.is_specific else own.operators == operators):
            return False
        if not self._explains_error(other.profile):
            return False
        if not self.is_specific and not other._get_untested_constants() <= own.near_constants:
            return False
        # `other` needs what this one needs, and needs nothing that this one's reproducer lacks.
        required, other_required = self._get_identities(self.is_specific), other._get_identities(self.is_specific)
        return required <= other._get_identities() and other_required <= self._get_identities() | own.features

    def list_parts(self) -> list[str]:
        """Return the parts that the id depends on, as text."""
        symptom, tolerance_reason, message = self.profile.key
        parts = {
            "symptom": f"{symptom} {tolerance_reason}".strip(),
            "culprit": " + ".join(self.passes),
            "message": message,
            "rewrite": str(self.rewrite or ""),
            "operators": " ".join(sorted(self.profile.operators)),
            "conditions": "; ".join(sorted(self._get_identities())),
            "near constants": "; ".join(sorted(self._get_untested_constants())),
        }
        return [f"{name}: {text}" for name, text in parts.items() if text]

    def _explains_error(self, profile: Profile) -> bool:
        """Removing a specific condition shows that there is no second bug. Without one, only the error's size can."""
        return self.is_specific or not is_much_larger(profile.relative_error, self.profile.relative_error)

    def _get_untested_constants(self) -> frozenset[str]:
        """A pass that is wrong even with the exact constant may also accept a near one, which no experiment shows."""
        if self.is_specific or self.profile.key.symptom != Symptom.WRONG_VALUE:
            return frozenset()
        return self.profile.near_constants

    def _get_identities(self, specific_only: bool = False) -> set[str]:
        conditions = (condition for condition in self.conditions if condition.is_specific or not specific_only)
        return {condition.canonical_identity for condition in conditions}


def compute_finding_id(target: Target, signature: Signature, extra_parts: Sequence[str] = ()) -> str:
    symptom = Symptom.NONDETERMINISTIC if signature.profile.is_intermittent else signature.profile.key.symptom
    passes = signature.passes
    if symptom == Symptom.REFERENCE_MISMATCH:
        prefix = KERNEL_PREFIX
    elif passes:
        # The id must be a valid directory name on every file system.
        prefix = re.sub(r"[^A-Za-z0-9_]+", "_", passes[-1])[:MAX_PREFIX_LENGTH]
    else:
        prefix = NO_CULPRIT_PREFIX
    hash_input = "\n".join([str(SIGNATURE_VERSION), target.label, *signature.list_parts(), *extra_parts])
    return f"{prefix}-{symptom}-{hashlib.sha256(hash_input.encode()).hexdigest()[:8]}"
