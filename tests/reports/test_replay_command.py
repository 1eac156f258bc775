from pathlib import Path

import pytest
from support import posix_only

from fusefuzz import Finding
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.replay_command import format_replay_command

pytestmark = posix_only


def format_options(campaign_directory=Path("out"), **fields):
    command = format_replay_command(Finding("id", Symptom.CRASH, [], **fields), campaign_directory)
    return command.removeprefix(f"fusefuzz replay {campaign_directory}/findings/id").strip()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"target": "onnxslim", "session_config": {"session.disable_quant_qdq": "1"}}, ""),
        ({"target": "/a b/pass.py:fuse", "python": "python3"}, "--target '/a b/pass.py:fuse' --python python3"),
        ({"session_config": {"session.enable_profiling": "1"}}, "--session-config session.enable_profiling=1"),
    ],
)
def test_command_has_options_that_replay_does_not_take_from_finding(fields, expected):
    assert format_options(**fields) == expected


def test_path_of_pass_is_relative_if_campaign_directory_is():
    target = f"{Path.cwd()}/pass.py:fuse"
    assert format_options(target=target) == "--target pass.py:fuse"
    assert format_options(Path.cwd(), target=target) == f"--target {target}"
