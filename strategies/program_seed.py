"""The seed that identifies one generated program, and its text form."""

import base64
import re
import zlib
from dataclasses import dataclass

from ..programs.build import CompiledProgram
from ..programs.errors import RejectionError, UsageError
from .choices import ReplayChoiceSource
from .family import Family
from .generation import GeneratedProgram, generate_program

# Stored in finding.json, as in `gelu.28c.3f_mkHABwIAAQ.5d1e00c4`. The choices are in base64, without padding.
SEED_PATTERN = re.compile(
    r"(?P<family>.+)"
    r"\.(?P<max_opset>\d\d?)(?P<compose>c?)"
    r"\.(?P<number>[0-9a-f]{2})_(?P<choices>(?:[\w-]{4})*(?:[\w-]{2,3})?)"
    r"\.(?P<checksum>[0-9a-f]{8})",
    re.ASCII,
)
# The seeds of earlier versions, which held the state of a random number generator.
OLDER_SEED_PATTERN = re.compile(r".+\.\d\d?c?\.[0-9a-f]+(?:[pt][0-9a-f]+)?\.[0-9a-f]{8}")


@dataclass(frozen=True)
class ProgramSeed:
    """The parameters and every choice that generate one program.

    `number` is below NAME_SUFFIX_COUNT, and selects the suffix of the names. `checksum` covers the program, so that a
    version that generates another program from the same choices is detected.
    """

    family: str
    max_opset: int
    compose: bool
    number: int
    choices: bytes = b""
    checksum: int = 0

    def __str__(self) -> str:
        compose_flag = "c" if self.compose else ""
        choices = base64.urlsafe_b64encode(self.choices).decode().rstrip("=")
        return f"{self.family}.{self.max_opset}{compose_flag}.{self.number:02x}_{choices}.{self.checksum:08x}"

    @classmethod
    def parse(cls, text: str) -> ProgramSeed:
        match = SEED_PATTERN.fullmatch(text.strip())
        if not match:
            if OLDER_SEED_PATTERN.fullmatch(text.strip()):
                raise _create_version_error(text.strip())
            raise UsageError(
                f"{text!r} is not a program seed. Use the `seed` field of a finding.json, "
                "or pass a campaign seed to `run --seed`."
            )
        return cls(
            family=match["family"],
            max_opset=int(match["max_opset"]),
            compose=bool(match["compose"]),
            number=int(match["number"], 16),
            choices=base64.urlsafe_b64decode(match["choices"] + "=" * (-len(match["choices"]) % 4)),
            checksum=int(match["checksum"], 16),
        )

    def create_choice_source(self) -> ReplayChoiceSource:
        return ReplayChoiceSource(self.number, self.choices)

    def generate(self, family: Family) -> GeneratedProgram:
        return generate_program(self.create_choice_source(), family, self.max_opset, compose=self.compose)

    def regenerate(self, family: Family) -> GeneratedProgram:
        """Generate the program, and raise UsageError unless it matches `checksum`."""
        try:
            generated = self.generate(family)
        except RejectionError:
            generated = None
        if not generated or compute_checksum(generated.compiled) != self.checksum:
            raise _create_version_error(str(self))
        return generated


def _create_version_error(seed_text: str) -> UsageError:
    return UsageError(
        f"The seed {seed_text} was created by a version of fusefuzz, or of the family, that draws differently. "
        "Replay the finding's directory instead."
    )


def compute_checksum(compiled: CompiledProgram) -> int:
    """Return the CRC-32 of the serialized model and its input values."""
    assert isinstance(compiled.serialized_model, bytes)
    checksum = zlib.crc32(compiled.serialized_model)
    for value in compiled.inputs.values():
        # The buffer of a string array holds pointers, which differ between runs.
        content = str(value.tolist()).encode() if value.dtype.kind == "O" else value.tobytes()
        checksum = zlib.crc32(content, checksum)
    return checksum
