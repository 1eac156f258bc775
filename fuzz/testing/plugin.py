"""The pytest plugin, which fails a `@given` test whose pass never fired. It imports nothing that is slow."""

from collections.abc import Generator

import pytest

from .firing import CURRENT_TEST


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None]:
    CURRENT_TEST.clear()
    yield
    if message := CURRENT_TEST.describe_unfired_passes():
        pytest.fail(message, pytrace=False)
