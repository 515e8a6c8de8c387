import pytest

SKIPPED_STATUS = 77


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionfinish(session, exitstatus):
    """Lets ctest report a run in which everything was skipped as skipped."""
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and "passed" not in stats:
        session.exitstatus = SKIPPED_STATUS
