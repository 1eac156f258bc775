"""Symptoms and reasons. The values are stored in JSON files, directory names and finding ids, and never change."""

from enum import StrEnum


class Symptom(StrEnum):
    """How a program fails."""

    WRONG_VALUE = "wrong-value"
    WRONG_SHAPE = "wrong-shape"
    LOAD_ERROR = "load-error"
    RUN_ERROR = "run-error"
    CRASH = "crash"
    HANG = "hang"
    REFERENCE_MISMATCH = "reference-mismatch"
    WRONG_INTERFACE = "wrong-interface"
    INVALID_MODEL = "invalid-model"
    RELOAD_ERROR = "reload-error"
    NONDETERMINISTIC = "nondeterministic"
    RANDOMNESS_LOST = "randomness-lost"

    @property
    def is_error(self) -> bool:
        """Whether the target raised an exception, and so produced an error message."""
        return self in (Symptom.LOAD_ERROR, Symptom.RUN_ERROR)

    @property
    def terminates_process(self) -> bool:
        """Whether the server process is lost, and with it the list of passes that fired."""
        return self in (Symptom.CRASH, Symptom.HANG)


class ToleranceReason(StrEnum):
    """Why a difference between the unfused and the fused side is not reported as a finding."""

    AMPLIFIED_ROUNDING = "amplified-rounding"
    SIGN_OF_ZERO = "sign-of-zero"
    NON_FINITE = "non-finite"
    OVERFLOW = "overflow"
    SATURATION = "saturation"
    LOSSY_BY_DESIGN = "lossy-by-design"
    RUNTIME_FAULT = "runtime-fault"
    NARROWED_TYPE = "narrowed-type"
    # Assigned by the reload property: the saved model lists a removed initializer as an input that no node reads.
    UNUSED_INPUT = "unused-input"
    # Assigned by a campaign, not by a tolerance rule: triage could not reproduce the failure.
    DID_NOT_RECUR = "did-not-recur"


class RejectionReason(StrEnum):
    """Why a program is rejected when it is executed. Validity rules and families define further reasons."""

    UNSUPPORTED = "unsupported"
    FAILS_UNFUSED = "fails-unfused"
    CRASHES_UNFUSED = "crashes-unfused"
    HANGS_UNFUSED = "hangs-unfused"
    UNFUSED_IS_NONDETERMINISTIC = "unfused-disagrees-with-itself"
    DECLARED_SHAPE_MISMATCH = "declared-shape-is-untrue"
    FAILS_WHEN_PERTURBED = "fails-when-rounding-changes"
    INVALID_SCALE = "scale-zero-or-not-finite"
    QUANTIZES_NAN = "quantizes-nan"
    CAST_OUT_OF_RANGE = "cast-out-of-range"
    INTEGER_OVERFLOW = "integer-overflow"
    NOT_A_TENSOR = "not-a-tensor"
    INTERNAL_ERROR = "fault-in-fusefuzz"
