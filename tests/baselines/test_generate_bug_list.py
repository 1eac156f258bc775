import re
import runpy

import pytest
from support import ROOT


def test_bug_list_matches_baselines():
    render_bug_list = runpy.run_path(ROOT / "baselines" / "generate_bug_list.py")["render_bug_list"]
    assert (ROOT / "docs" / "bugs.md").read_text(encoding="utf-8") == render_bug_list()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        linked_path = page.parent / path if path else page
        assert linked_path.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked_path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
