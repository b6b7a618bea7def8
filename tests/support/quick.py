"""The quick run: every test that needs no box, on the machine's own network.

A test needs a box if it is end-to-end, uses a fixture that gives it a machine to run boxes on, or
is marked `box`. A test that needs a network of its own is marked `namespace`. A quick run leaves
those out, and fails any other test that starts an engine or reaches past loopback.
"""

import ipaddress
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import settings

IS_QUICK = bool(os.environ.get("CLAUDE_BOX_TEST_QUICK"))

_TESTS = Path(__file__).parents[1]
_BOX_FOLDERS = ("e2e", "parity", "vm")
_BOX_FIXTURES = {"engine_machine", "container_machine", "machine", "shop"}
_ENGINES = ("bwrap", "podman", "docker")
_INSTALLED_ENGINES = set(map(os.path.realpath, filter(None, map(shutil.which, _ENGINES))))
_EXAMPLES = 10
_trespasses = []


def sized(full, quick=None):
    """Return the size of a load: `full`, or in a quick run `quick`, by default a tenth."""
    return (quick or full // 10) if IS_QUICK else full


def needs_box(item):
    return bool(
        item.path.relative_to(_TESTS).parts[0] in _BOX_FOLDERS
        or _BOX_FIXTURES.intersection(item.fixturenames)
        or item.get_closest_marker("box")
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "box: starts a box, though none of its fixtures says so")
    config.addinivalue_line("markers", "namespace: needs a network namespace of its own")
    if IS_QUICK:
        sys.addaudithook(_audit)


def pytest_ignore_collect(collection_path):
    is_left_out = IS_QUICK and collection_path in [_TESTS / name for name in _BOX_FOLDERS]
    return is_left_out or None


def pytest_collection_modifyitems(config, items):
    if IS_QUICK:
        left_out = {i for i in items if needs_box(i) or i.get_closest_marker("namespace")}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]
        for item in items:
            _try_fewer_examples(item.function)


def _try_fewer_examples(test):
    """A test's own `@settings` outrank a profile, and hypothesis has no public way past them."""
    own = getattr(test, "_hypothesis_internal_use_settings", None)
    if own and own.max_examples > _EXAMPLES:
        test._hypothesis_internal_use_settings = settings(own, max_examples=_EXAMPLES)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fails the test even if the code under test caught the refusal."""
    report = yield
    if _trespasses:
        report.outcome, report.longrepr = "failed", _trespasses[0]
        _trespasses.clear()
    return report


def replace_engines(folder):
    """Shadows each engine on a scratch machine's PATH, since no hook sees a child's children."""
    for name in filter(shutil.which, _ENGINES if IS_QUICK else ()):
        (folder / name).write_text(f"#!/bin/sh\necho {name} >'{folder}/.started'; exit 1\n")
        (folder / name).chmod(0o755)


def check_engines_unused(folder):
    if (folder / ".started").exists():
        _note(f"start {(folder / '.started').read_text().strip()}", "box")


def _note(what, marker):
    _trespasses.append(f"A quick run cannot {what}. Mark the test with pytest.mark.{marker}.")


def _refuse(what, marker):
    _note(what, marker)
    raise PermissionError(_trespasses[-1])


def _audit(event, arguments):
    if event == "subprocess.Popen":
        program = shutil.which(os.fsdecode(arguments[0]))
        if program and os.path.realpath(program) in _INSTALLED_ENGINES:
            _refuse(f"start {program}", "box")
    elif event in ("socket.connect", "socket.sendto", "socket.bind"):
        if arguments[0].family in (socket.AF_INET, socket.AF_INET6):
            _require_loopback(arguments[1][0])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and not _address(arguments[0]):
        _require_loopback(arguments[0] or "localhost")


def _address(host):
    try:
        address = ipaddress.ip_address(os.fsdecode(host or ""))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _require_loopback(host):
    address = _address(host)
    if host != "localhost" and not (address and address.is_loopback):
        _refuse(f"reach {host!r}", "namespace")
