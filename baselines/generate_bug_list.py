"""Write docs/bugs.md from the known-findings files of this directory.

Usage: python baselines/generate_bug_list.py
"""

import json
import tomllib
from pathlib import Path

BASELINES_DIRECTORY = Path(__file__).parent
BUG_LIST_PATH = BASELINES_DIRECTORY.parent / "docs" / "bugs.md"
INTRODUCTION = """\
# Bugs found

Each row is one root cause, with one reproducer. The grouping and the descriptions are model-labelled, from reading each
reduced program against the ONNX specification. Some of these bugs are known upstream; which ones was not checked.

Run `fusefuzz replay DIRECTORY` on a reproducer to see it fail. `python baselines/generate_bug_list.py` writes this page
from the `issue`, `note` and `status` of the entries in `baselines/<target>/known-findings.toml`. A heading names the
versions in which its bugs were found. A fixed bug passes on the latest of them, and stays as a regression test.
"""


def render_target_section(target_directory: Path) -> str:
    entries = tomllib.loads((target_directory / "known-findings.toml").read_text(encoding="utf-8"))["finding"]
    entries_by_issue: dict[str, list[dict[str, str]]] = {}
    for entry in entries:
        entries_by_issue.setdefault(entry["issue"], []).append(entry)
    rows, versions, user_passes = [], set(), set()
    fixed_count = 0
    for members in entries_by_issue.values():
        # The unpacking fails unless exactly one entry of the issue has a note.
        (representative,) = (entry for entry in members if "note" in entry)
        reproducer = target_directory / "known-findings.reproducers" / representative["id"]
        finding = json.loads((reproducer / "finding.json").read_bytes())
        # The version of a user pass is a hash of its source, so the section names the pass instead.
        if ":" in finding["target"]:
            user_passes.add(f"`--target {finding['target']}`")
        else:
            versions.add(finding["target_version"])
        link = reproducer.relative_to(BASELINES_DIRECTORY.parent).as_posix()
        culprit = " + ".join(finding["culprit"]) or "Not blamed"
        note = representative["note"]
        if all(entry.get("status") == "fixed" for entry in members):
            note = f"**Fixed.** {note}"
            fixed_count += 1
        rows.append(f"| {culprit} | {note} | [{finding['symptom']}](../{link}) | {len(members)} |\n")
    sorted_versions = sorted(versions, key=lambda version: [int(number) for number in version.split(".")])
    fixed_text = f" ({fixed_count} fixed)" if fixed_count else ""
    heading = f"{target_directory.name} {', '.join(sorted_versions)}".rstrip()
    replay_text = f" To replay them, give {' or '.join(sorted(user_passes))}." if user_passes else ""
    return (
        f"\n## {heading}\n\n"
        f"{len(rows)} root causes{fixed_text}, from {len(entries)} findings.{replay_text}\n\n"
        f"| Pass | What goes wrong | Reproducer | Findings |\n|---|---|---|---|\n{''.join(sorted(rows))}"
    )


def render_bug_list() -> str:
    directories = [path.parent for path in sorted(BASELINES_DIRECTORY.glob("*/known-findings.toml"))]
    directories.sort(key=lambda directory: directory.name != "onnxruntime")
    return INTRODUCTION + "".join(map(render_target_section, directories))


if __name__ == "__main__":
    BUG_LIST_PATH.write_text(render_bug_list(), encoding="utf-8", newline="\n")
