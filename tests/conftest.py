"""Keeps every test away from this machine's network, home and environment."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.isolation import enter_loopback_only_network

UNDER_CI = bool(os.environ.get("CI"))
IS_QUICK = bool(os.environ.get("CLAUDE_BOX_TEST_QUICK"))

pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).with_name("support").glob("[a-z]*.py"))
    if path.stem != "isolation"
]
pytest.register_assert_rewrite(*pytest_plugins)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

if not IS_QUICK:  # `support/quick.py` keeps such a run to loopback.
    enter_loopback_only_network()

# A run in the background or under nohup ignores these, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """One folder for every test's home, since pytest lists its own before each `mktemp`."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def cleared_environment(monkeypatch, homes):
    """Code that runs inside the test's own process gets a scratch home too."""
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "CLAUDE_BOX_TEST_", "TEXTUAL_SNAPSHOT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin")
    monkeypatch.setenv("LANG", "C.UTF-8")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if UNDER_CI and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"Under CI a skipped test is a failure: {report.longrepr}"
    return report
