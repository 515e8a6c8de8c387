"""Each of operator_cases/ is right through the JIT and through C++, and with a bounded dimension."""

import pytest

from operator_cases.registry import CASES
from suite import Case, Suite
from traps.builder import Builder, write_case

each_case = pytest.mark.parametrize("build", CASES, ids=lambda build: build.__name__)


def free(case, axes):
    for value in case.model.graph.input:
        if value.name in axes:
            value.type.tensor_type.shape.dim[axes[value.name]].dim_param = "free"
    return case


def model_of(build):
    return build(Builder(build.__name__)).model


@pytest.fixture(scope="module")
def suite(request, tmp_path_factory, destination):
    folder, cases = tmp_path_factory.mktemp("cases"), {}
    selected = {
        item.callspec.params["build"] for item in request.session.items if item.module is request.module
    }
    for build in filter(selected.__contains__, CASES):
        name = build.__name__
        write_case(free(build(Builder(name)), CASES[build]), folder / name)
        cases[name] = Case(folder / name, rtol=1e-3, atol=1e-5)
    return Suite(cases, tmp_path_factory.mktemp("suite"), *destination)


@each_case
def test_fixed(suite, build):
    suite.assert_right(build.__name__)


@each_case
def test_bounded(suite, build):
    verdict = suite.verify(suite.cases[build.__name__], "--dim", "free=1..40")
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
