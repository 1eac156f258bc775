import pytest

from fusefuzz.records.target_name import get_target_label


@pytest.mark.parametrize(
    ("name", "expected_label"),
    [
        ("onnxsim", "onnxsim"),
        (r"C:\passes\fusion.py:optimizer.run", "optimizer.run"),
        ("command:build/my-optimizer --level=a:b {input} {output}", "my-optimizer"),
        ("command:/usr/bin/python3.14 -u 'my passes/fold.py' {input} {output}", "fold"),
        (r"command:C:\tools\fold.exe {input} {output}", "fold"),
        ("command:python {input} {output}", "command"),
    ],
)
def test_label(name, expected_label):
    assert get_target_label(name) == expected_label
