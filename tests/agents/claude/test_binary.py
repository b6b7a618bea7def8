import json
import shutil
import subprocess
import sys

import pytest

from claude_box.agents.claude.binary import PROGRAM, Binary, find_binary, missing_binary
from claude_box.policy.layout import Bind, Link
from tests.support.machine import bundled_claude


@pytest.fixture
def bin_folder(tmp_path, monkeypatch):
    """The only place where a `claude` is looked for."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("claude_box.host.programs.SYSTEM_PATH", ())
    return folder


def install(path, script=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if script:
        path.write_text(script)
    else:
        shutil.copy("/bin/true", path)
    path.chmod(0o755)
    return path


def npm_package(folder, version):
    folder.mkdir(parents=True)
    manifest = {"name": "@anthropic-ai/claude-code", "version": version}
    (folder / "package.json").write_text(json.dumps(manifest))
    return folder


def test_native_install_is_found_through_its_symlink(tmp_path, bin_folder):
    real = install(tmp_path / "share/claude/versions/2.1.300")
    (bin_folder / "claude").symlink_to(real)
    binary = find_binary(())
    assert binary.grant.placements == (Bind(real, PROGRAM),)
    assert binary.version(tmp_path / "cache") == (2, 1, 300)


def test_npm_install_of_the_native_binary(tmp_path, bin_folder):
    real = install(npm_package(tmp_path / "package", "2.1.310") / "bin/claude.exe")
    (bin_folder / "claude").symlink_to(real)
    binary = find_binary(())
    assert binary.grant.placements == (Bind(real, PROGRAM),)
    assert binary.version(tmp_path / "cache") == (2, 1, 310)


def test_npm_install_of_a_script_brings_its_package(tmp_path, bin_folder):
    package = npm_package(tmp_path / "package", "2.0.5")
    (bin_folder / "claude").symlink_to(install(package / "cli.js", "#!/usr/bin/env node\n"))
    binary = find_binary(())
    bind, link = binary.grant.placements
    assert (bind.source, link) == (package, Link(PROGRAM, f"{bind.target}/cli.js"))
    assert binary.version(tmp_path / "cache") == (2, 0, 5)


def test_claude_in_a_mount_is_passed_over_for_the_wheel(tmp_path, bin_folder):
    planted = install(bin_folder / "claude")
    assert find_binary(()).path == planted
    assert find_binary((tmp_path,)).path == bundled_claude().resolve()


@pytest.mark.parametrize("kind", ["script", "shim"])
def test_wrapper_is_passed_over_for_the_wheel(tmp_path, bin_folder, kind):
    if kind == "script":
        install(bin_folder / "claude", '#!/bin/sh\nexec elsewhere "$@"\n')
    else:
        (bin_folder / "claude").symlink_to(install(tmp_path / "mise"))
    assert find_binary(()).path == bundled_claude().resolve()
    assert "is a wrapper" in missing_binary(())[0]


def test_wheel_is_located_without_importing_it():
    code = (
        "import sys; from claude_box.agents.claude.binary import _from_wheel;"
        "print(_from_wheel().path.name, 'claude_agent_sdk' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "claude False\n"


def test_version_from_files_is_what_the_binary_reports(tmp_path):
    reported = subprocess.check_output([bundled_claude(), "--version"], text=True)
    version = Binary(bundled_claude()).version(tmp_path)
    assert reported.split()[0] == ".".join(map(str, version))


def test_version_is_asked_once_for_each_installed_file(tmp_path):
    calls = tmp_path / "calls"
    script = f"#!/bin/sh\necho >> {calls}\necho '%s (Claude Code)'\n"
    binary = Binary(install(tmp_path / "claude", script % "2.1.1"))
    assert [binary.version(tmp_path / "cache") for _ in range(2)] == [(2, 1, 1)] * 2
    assert calls.read_text() == "\n"
    install(binary.path, script % "2.1.22")
    assert binary.version(tmp_path / "cache") == (2, 1, 22)
