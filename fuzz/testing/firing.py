"""Records whether each user pass has fired during the current `@given` test. The pytest plugin checks the result."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class FiringRecord:
    # By the label of the target.
    program_counts: Counter[str] = field(default_factory=Counter)
    fired_labels: set[str] = field(default_factory=set)
    # By target, the message of the UsageError that loading it has raised.
    load_errors: dict[object, str] = field(default_factory=dict)

    def add_program(self, label: str, has_fired: bool) -> None:
        self.program_counts[label] += 1
        if has_fired:
            self.fired_labels.add(label)

    def clear(self) -> None:
        self.program_counts.clear()
        self.fired_labels.clear()
        self.load_errors.clear()

    def describe_unfired_passes(self) -> str:
        """Return "" if every pass has fired."""
        return "\n".join(
            f"Nothing was tested: the pass {label} never fired on {count} programs. Draw programs that it rewrites, "
            "or pass require_fired=False to assert_equivalent if this is expected."
            for label, count in self.program_counts.items()
            if label not in self.fired_labels
        )


CURRENT_TEST = FiringRecord()
