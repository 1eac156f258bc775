import subprocess
import sys


def test_commands_are_declared_without_heavy_imports():
    source = "import sys, fusefuzz.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert {"numpy", "onnx", "rich", "msgspec", "jinja2", "hypothesis"}.isdisjoint(modules)
