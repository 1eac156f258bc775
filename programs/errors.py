"""The exceptions that fusefuzz raises deliberately."""

import contextlib
import difflib
from collections import Counter
from collections.abc import Iterable, Iterator


class UsageError(Exception):
    """The arguments or input files are unusable. The message names the cause, and the command exits with status 2."""


class RejectionError(Exception):
    """A program is invalid or unsupported, and gets no verdict. The summary counts each `reason`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        # Records store a plain string, also when `reason` is a StrEnum member.
        self.reason = str(reason)
        self.detail = detail


class NotApplicableError(Exception):
    """A mutation or a reducer edit does not apply to this program."""


# Counts by edit key, exception type and message. Each entry is a defect in that edit, so the tests fail on any.
UNEXPECTED_EDIT_ERRORS: Counter[str] = Counter()


@contextlib.contextmanager
def skip_inapplicable(edit_key: str) -> Iterator[None]:
    """Skip an edit that does not apply. Count and skip a defective edit too, so that the campaign continues."""
    try:
        yield
    except NotApplicableError, RejectionError:
        pass
    except (LookupError, ValueError) as error:
        UNEXPECTED_EDIT_ERRORS[f"{edit_key}: {type(error).__name__}: {error}"] += 1


def create_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> UsageError:
    """Return the error for a misspelled `name`, which suggests the closest matches among `valid_names`."""
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    matches = difflib.get_close_matches(name.lower(), names_by_lowercase, n=3, cutoff=0.3)
    hint = f" Did you mean {', '.join(names_by_lowercase[match] for match in matches)}?" if matches else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint}")
