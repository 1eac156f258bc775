import json
import os
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).with_name("data")


@pytest.fixture
def assert_golden():
    """Compare a mapping with data/<name>.json. After a deliberate change, UPDATE_GOLDEN=1 rewrites the file."""

    def compare(name, actual):
        path = DATA_DIRECTORY / f"{name}.json"
        if os.environ.get("UPDATE_GOLDEN"):
            lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in actual.items())
            path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
        assert json.loads(json.dumps(actual)) == json.loads(path.read_text(encoding="utf-8"))

    return compare
