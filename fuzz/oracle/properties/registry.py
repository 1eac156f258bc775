"""All properties, and the selection of those to check. Each tuple is in the order in which they are checked."""

from ...records.reasons import Symptom
from .equivalence import EQUIVALENCE
from .interface import INTERFACE
from .property import Property
from .randomness import RANDOMNESS
from .reference_match import REFERENCE_MATCH
from .repeatability import create_repeatability_property
from .serialization import NESTED_RELOAD, RELOAD, SAMPLED_RELOAD, VALIDITY

# These evaluate the result of one run. A changed interface comes first, because outputs are compared by index.
SINGLE_RUN_PROPERTIES = (INTERFACE, EQUIVALENCE, VALIDITY)
DEFAULT_PROPERTIES = (*SINGLE_RUN_PROPERTIES, RANDOMNESS)
REPEATABILITY = create_repeatability_property(SINGLE_RUN_PROPERTIES)
ALL_PROPERTIES = (REFERENCE_MATCH, *DEFAULT_PROPERTIES, RELOAD)

CAMPAIGN_PROPERTIES = (*DEFAULT_PROPERTIES, SAMPLED_RELOAD)
ASSERTION_PROPERTIES = (*DEFAULT_PROPERTIES, NESTED_RELOAD)


def get_generated_program_properties(has_reference: bool) -> tuple[Property, ...]:
    return (REFERENCE_MATCH, *CAMPAIGN_PROPERTIES) if has_reference else CAMPAIGN_PROPERTIES


def get_reproducing_properties(symptom: Symptom) -> tuple[Property, ...]:
    """Return the default properties and the one that reports `symptom`, or the one that repeats them."""
    if symptom == Symptom.NONDETERMINISTIC:
        return (REPEATABILITY,)
    return tuple(entry for entry in ALL_PROPERTIES if entry in DEFAULT_PROPERTIES or symptom in entry.symptoms)
