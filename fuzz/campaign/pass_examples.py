"""The family of the programs that a search has found for a user pass, and the replay of its program seeds."""

import math
import re
from dataclasses import replace

import msgspec

from ..oracle.evaluator import create_evaluator
from ..programs.errors import UsageError
from ..records.pass_hints import PassHints
from ..strategies.generation import GeneratedProgram
from ..strategies.pass_patterns import EXAMPLE_FAMILY_PREFIX, PASS_FAMILY_NAME
from ..strategies.program_seed import ProgramSeed
from ..strategies.seed_models import serialize_partition
from ..targets.executor import get_executor
from ..targets.jobs import ExecutionLimits
from ..targets.target import Target
from .config import CampaignConfig, PassExamples
from .example_search import ExampleSearch
from .family_loader import FamilySpec, regenerate_program
from .pass_guidance import list_starting_families, load_campaign_families

# The name holds the seed and the length of the search, from which `replay` repeats it.
FAMILY_NAME_PATTERN = re.compile(EXAMPLE_FAMILY_PREFIX + r"(?P<seed>[0-9a-f]{1,8})-(?P<probe_count>\d{1,5})")
SEARCH_SEED_COUNT = 1 << 32
# About ten seconds for a pass that never fires.
MAX_PROBE_COUNT = 3000


def search_campaign_examples(config: CampaignConfig, deadline: float) -> PassExamples | None:
    """Runs on a worker. A campaign with `max_programs` has no more probes than programs, so that it stays short."""
    probe_count = min(MAX_PROBE_COUNT, config.max_programs or MAX_PROBE_COUNT)
    return search_examples(config.target, config.seed % SEARCH_SEED_COUNT, probe_count, deadline)


def search_examples(target: Target, seed: int, max_probe_count: int, deadline: float = math.inf) -> PassExamples | None:
    runner = create_evaluator(target, ExecutionLimits(deadline=deadline)).runner
    encoded_hints = runner.executor.target_info.pass_hints
    if not (target.spec.supports_probes and (families := list_starting_families(encoded_hints))):
        return None
    search = ExampleSearch(runner, msgspec.json.decode(encoded_hints, type=PassHints), families, seed)
    programs = search.find_examples(max_probe_count)
    # State that invalid programs have left in the pass must not cause a finding.
    runner.executor.restart()
    if not programs:
        return None
    family_name = f"{EXAMPLE_FAMILY_PREFIX}{seed:x}-{search.probe_count}"
    return PassExamples(family_name, tuple(map(serialize_partition, programs)))


def regenerate_campaign_program(seed_text: str, specs: tuple[FamilySpec, ...], target: Target) -> GeneratedProgram:
    """Return the program of any seed. A family that a campaign derived from its pass is derived from `target`."""
    seed = ProgramSeed.parse(seed_text)
    match = FAMILY_NAME_PATTERN.fullmatch(seed.family)
    if specs or not (match or seed.family == PASS_FAMILY_NAME):
        return regenerate_program(seed_text, specs)
    if not target.spec.is_user_pass:
        raise UsageError(f"The family {seed.family} is derived from a pass. Specify that pass with --target.")
    config = CampaignConfig(seed=0, target=target, pass_hints=get_executor(target).target_info.pass_hints)
    if match:
        probe_count = min(int(match["probe_count"]), MAX_PROBE_COUNT)
        config = replace(config, pass_examples=search_examples(target, int(match["seed"], 16), probe_count))
    if family := load_campaign_families(config).get(seed.family):
        return seed.regenerate(family)
    raise UsageError(
        f"The family {seed.family} came from another version of the pass. Replay the finding's directory instead."
    )
