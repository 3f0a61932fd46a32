"""Runtimes for each chip, which the tests of a module share."""

import pytest
from c_api import A2

import spmd_ascend


def _runtime(**options):
    return spmd_ascend.Runtime(backend="local", workers=1, timeout=60, **options)


@pytest.fixture(scope="module")
def a2():
    with _runtime(device=A2) as runtime:
        yield runtime


@pytest.fixture(scope="module")
def checked():
    with _runtime(check=True) as runtime:
        yield runtime


@pytest.fixture(scope="module")
def checked_a2():
    with _runtime(device=A2, check=True) as runtime:
        yield runtime
