"""The `pypi` and `npm` groups, asked of the real pip, uv and npm."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from claude_box.folders import Folders
from claude_box.host.indexes.registries import group_hosts
from claude_box.host.indexes.tool import TrustedHost, without_logins

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def write(path, text):
    file = Path.home() / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def ask(group):
    return group_hosts(group, Folders.of_user(), os.environ, (Path.home() / "shop",))


def hosts(group):
    found, notes = ask(group)
    assert notes == []
    return set(found)


@pytest.fixture
def uv(monkeypatch):
    folder = Path.home() / ".local/bin"
    folder.mkdir(parents=True)
    (folder / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_pips_default_index_comes_with_the_host_that_serves_its_files(monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    default = hosts("pypi")
    assert len(default) == 2
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://extra.test/simple")
    assert hosts("pypi") == default | {"extra.test:443"}


def test_a_configured_index_replaces_the_default_and_its_login_is_not_cached():
    write(".config/pip/pip.conf", "[install]\nindex-url = http://me:hunter2@mirror.test:81/simple")
    assert hosts("pypi") == {"mirror.test:81"}
    cached = "".join(file.read_text() for file in Folders.of_user().cache.rglob("*.json"))
    assert "mirror.test" in cached
    assert "hunter2" not in cached


def test_uv_adds_its_own_indexes_and_the_default_unless_it_replaces_it(uv, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://pip.test/simple")
    write(".config/uv/uv.toml", '[[index]]\nurl = "https://uv.test/simple"')
    assert len(hosts("pypi") - {"pip.test:443", "uv.test:443"}) == 2
    monkeypatch.setenv("UV_DEFAULT_INDEX", "main=https://main.test/simple")
    assert hosts("pypi") == {"pip.test:443", "uv.test:443", "main.test:443"}


@needs_npm
def test_npm_gives_its_registry_and_those_of_scopes_and_leaves_no_file(monkeypatch):
    assert len(hosts("npm")) == 1
    monkeypatch.setenv("COMPANY", "company.test")
    write(".npmrc", "registry=http://mirror.test:81/\n@us:registry=https://${COMPANY}/npm/")
    assert hosts("npm") == {"mirror.test:81", "company.test:443"}
    assert not (Path.home() / ".npm").exists()


@needs_npm
def test_nothing_in_a_workspace_is_run_or_obeyed(monkeypatch):
    write(".npmrc", "registry=https://mine.test/")
    write(".config/pip/pip.conf", "[global]\nindex-url = https://mine.test/")
    write("shop/package.json", "{}")
    write("shop/.npmrc", "registry=https://planted.test/")
    write("other/.venv/pyvenv.cfg", "")
    marker = Path.home() / "ran"
    write("shop/pip/__init__.py", f"open('{marker}', 'w')")
    for folder in ("shop/bin", "other/.venv/bin"):
        for name in ("npm", "node", "python3"):
            write(f"{folder}/{name}", f"#!/bin/sh\n: > {marker}").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path.home() / folder}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(Path.home() / "shop"))
    monkeypatch.chdir(Path.home() / "shop")

    assert hosts("npm") == hosts("pypi") == {"mine.test:443"}
    assert not marker.exists()

    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(Path.home() / "shop/.npmrc"))
    found, notes = ask("npm")
    assert found == ()
    assert "is in a mount" in notes[0]


def test_a_tool_is_asked_again_only_when_its_configuration_changes(monkeypatch):
    asked = []
    output = TrustedHost.output
    monkeypatch.setattr(TrustedHost, "output", lambda *args: asked.append(args) or output(*args))
    write(".config/pip/pip.conf", "[global]\nindex-url = https://one.test/")
    assert hosts("pypi") == {"one.test:443"}
    asked.clear()
    assert (hosts("pypi"), asked) == ({"one.test:443"}, [])
    write(".config/pip/pip.conf", "[global]\nindex-url = https://second.test/")
    assert hosts("pypi") == {"second.test:443"}


def test_a_broken_configuration_allows_nothing_and_says_so():
    write(".config/pip/pip.conf", "not a configuration")
    found, notes = ask("pypi")
    assert found == ()
    assert "pip did not say which index it uses" in notes[0]


@pytest.mark.parametrize(
    ("url", "bare"),
    [
        ("https://me@corp:p%2F@a.test/simple", "https://a.test/simple"),
        ("https://a.test/@scope/?token=1", "https://a.test/@scope/"),
        ("x=http://t@a.test http://u:p@b.test:81", "x=http://a.test http://b.test:81"),
    ],
)
def test_logins_are_taken_out_of_urls(url, bare):
    assert without_logins(url) == bare
