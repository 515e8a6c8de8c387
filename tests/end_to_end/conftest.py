import pytest

from emulation.toolchains import ROUTES
from suite import all_nodes

SKIPPED_STATUS = 77


def pytest_addoption(parser):
    add = parser.getgroup("onnx2cpp", "suites of small models").addoption
    add("--operator", action="append", default=[], help="run only the cases that have this operator")
    add(
        "--target",
        default="native",
        help="generate them for this target, and run them under QEMU if it is Arm",
    )
    add("--route", choices=ROUTES, default="gcc", help="how to compile them for Arm")
    add("--sanitize", action="store_true", help="run them under ASan and UBSan, on extreme inputs too")


def pytest_collection_modifyitems(config, items):
    """A module takes part in --operator through `model_of`, which is given a test's parameters."""
    if not (wanted := set(config.getoption("operator"))):
        return

    def operators_of(item):
        if not (hasattr(item.module, "model_of") and hasattr(item, "callspec")):
            return set()
        return {node.op_type for node in all_nodes(item.module.model_of(**item.callspec.params).graph.node)}

    found = {item: operators_of(item) & wanted for item in items}
    if unknown := wanted.difference(*found.values()):
        raise pytest.UsageError(f"no case has the operator {min(unknown)}")
    config.hook.pytest_deselected(items=[item for item in items if not found[item]])
    items[:] = [item for item in items if found[item]]


@pytest.fixture(scope="session")
def destination(pytestconfig):
    """The target and the route of a Suite, and whether it sanitizes."""
    return [pytestconfig.getoption(name) for name in ("target", "route", "sanitize")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionfinish(session, exitstatus):
    """Lets ctest report a run in which everything was skipped as skipped."""
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and "passed" not in stats:
        session.exitstatus = SKIPPED_STATUS
