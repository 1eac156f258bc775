import sys
from pathlib import Path

import pytest

from fusefuzz.targets.standalone.user_pass.loader import import_attribute


@pytest.fixture(autouse=True)
def restore_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_file_in_package_uses_relative_and_absolute_imports():
    directory = Path("source/loader_test_package/passes")
    directory.mkdir(parents=True)
    (directory.parent / "__init__.py").write_text("BASE = 40")
    (directory / "__init__.py").write_text("from .fusion import Settings")
    (directory / "limits.py").write_text("OFFSET = 2")
    (directory / "fusion.py").write_text(
        "from loader_test_package import BASE\nfrom .limits import OFFSET\nclass Settings:\n    size = BASE + OFFSET"
    )
    assert import_attribute(str(directory / "fusion.py"), "Settings.size")[1] == 42


def test_relative_import_behind_byte_order_mark():
    directory = Path("marked_package")
    directory.mkdir()
    (directory / "__init__.py").write_text("BASE = 40")
    (directory / "fusion.py").write_text("from . import BASE", encoding="utf-8-sig")
    assert import_attribute(str(directory / "fusion.py"), "BASE")[1] == 40


def test_missing_part_of_dotted_attribute_is_named():
    Path("passes.py").write_text("class Settings:\n    size = 1")
    with pytest.raises(AttributeError, match=r"Settings has no attribute 'sise'\. Did you mean size"):
        import_attribute("passes.py", "Settings.sise")
