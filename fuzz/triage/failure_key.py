"""What two failures must share before any experiment compares them: the symptom and the normalized error."""

import re
from typing import NamedTuple

from ..oracle.verdict import Failed
from ..records.reasons import Symptom

# The detail of these is an error message. That of the others describes the outputs of one program.
SYMPTOMS_WITH_MESSAGE = frozenset({
    Symptom.LOAD_ERROR, Symptom.RUN_ERROR, Symptom.RELOAD_ERROR, Symptom.INVALID_MODEL, Symptom.WRONG_INTERFACE,
})  # fmt: skip
# onnxruntime prefixes an error with each node that encloses its source.
ENCLOSING_NODES_PATTERN = re.compile(r"\A.*(?:Status Message:|Graph attribute inferencing failed:)", re.DOTALL)
# Quoted names, and innermost brackets, which hold names, shapes and types.
ENCLOSED_TEXT_PATTERN = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]""")
# A number, a source location, or an unquoted name.
VARIABLE_WORD_PATTERN = re.compile(r"\d|/|\w\.\w|\A\W*\w?\W*\Z")
# A name that ends the message, as in "Fail: Missing input: logits." A message of one word is kept.
TRAILING_NAME_PATTERN = re.compile(r"( \w+:) \S+\s*\Z")
# These precede the error itself, and depend on whether a subgraph encloses it.
STATUS_PREFIX_PATTERN = re.compile(r"\A\w+: \[ONNXRuntimeError\] : \d+ : \w+ :")
# The end of a long message is a list of nodes or a dump of the model. Bounding it also bounds the matching time.
MAX_MESSAGE_LENGTH = 2000


class FailureKey(NamedTuple):
    symptom: Symptom
    tolerance_reason: str
    message: str


def get_failure_key(failure: Failed) -> FailureKey:
    # Whether a failure recurs is known only after triage, so a nondeterministic one has the key of a single run.
    failure = failure.observed or failure
    if failure.symptom == Symptom.REFERENCE_MISMATCH:
        message = "in value" if failure.difference else "in shape"
    else:
        message = normalize_message(failure.detail) if failure.symptom in SYMPTOMS_WITH_MESSAGE else ""
    return FailureKey(failure.symptom, failure.tolerance_reason, message)


def normalize_message(message: str) -> str:
    """Return the words of `message` that do not depend on the program."""
    message = ENCLOSING_NODES_PATTERN.sub("", STATUS_PREFIX_PATTERN.sub("", message))[:MAX_MESSAGE_LENGTH]
    message, substitution_count = TRAILING_NAME_PATTERN.sub(r"\1", message), 1
    while substitution_count:
        message, substitution_count = ENCLOSED_TEXT_PATTERN.subn(" ", message)
    return " ".join(word for word in message.split() if not VARIABLE_WORD_PATTERN.search(word))
