"""Each trap is right through the JIT and through C++."""

import pytest

from suite import Case, Suite
from traps.builder import CASES, Builder, write_case


@pytest.fixture(scope="module")
def suite(tmp_path_factory, destination):
    folder, cases = tmp_path_factory.mktemp("traps"), {}
    for build in CASES:
        name = build.__name__
        write_case(build(Builder(name)), folder / name)
        cases[name] = Case(folder / name, rtol=1e-3, atol=1e-5)
    return Suite(cases, tmp_path_factory.mktemp("suite"), *destination)


@pytest.mark.parametrize("name", [build.__name__ for build in CASES])
def test_trap(suite, name):
    suite.assert_right(name)
