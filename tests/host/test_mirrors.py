"""The groups and settings of Go, cargo, Maven, Gradle and yarn, from the real tools' files."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from claude_box.config.values import HOST_RULE, TOOL_GROUPS
from claude_box.folders import Folders
from claude_box.host.indexes.registries import TOOLS, group_hosts
from claude_box.host.indexes.tool import TrustedHost
from claude_box.launch.caches.seeding import has_login
from tests.support.twins import TOOL_FOLDERS

SECRET = "hunter2"
URL = f"https://me:{SECRET}@mirror.test/all"
MAVEN = f"""\ufeff<?xml version="1.0"?>\r
<settings xmlns="urn:maven"><!-- {SECRET} -->
<servers>
  <server><id>ours</id><password>${{env.PASSWORD}}</password></server>
  <server><id>releases</id><password>unrelated</password></server>
</servers>
<proxies><proxy><password>unrelated</password></proxy></proxies>
<mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url> ${{base}}/all </url></mirror></mirrors>
<profiles><profile><id>a</id><properties>
  <base>https://mirror.test</base><gpg.passphrase>unrelated</gpg.passphrase>
</properties></profile></profiles></settings>
"""
GRADLE = f"""// {SECRET}
def word = '{SECRET}'
allprojects {{ repositories {{ maven {{
    url = uri(mirrorUrl); credentials {{ username = "me"; password = word }}
}} }} }}
"""
# tool: its group, and files that set a mirror with a login
MIRRORS = {
    "go": ("go", {".config/go/env": f"GOPROXY={URL}|direct\r\nGOSUMDB=off\r\nGOAUTH=unrelated"}),
    "cargo": (
        "cargo",
        {
            ".cargo/config.toml": "\ufeff[source.crates-io]\nreplace-with = 'ours'\n[env]\n"
            "A = 'unrelated'\n[registries.ours]\nindex = 'sparse+https://mirror.test/'",
            ".cargo/credentials.toml": "[registry]\ntoken = 'unrelated'\n"
            f"[registries.ours]\ntoken = '{SECRET}'",
        },
    ),
    "maven": ("maven", {".m2/settings.xml": MAVEN}),
    "gradle": (
        "gradle",
        {
            ".gradle/init.d/mirror.gradle": GRADLE,
            ".gradle/init.d/scans.gradle": "accessKey = 'unrelated'",
            ".gradle/gradle.properties": f"mirrorUrl={URL}\nsigning.password=unrelated",
        },
    ),
    "yarn": (
        "npm",
        {
            ".yarnrc.yml": "npmScopes:\n  us:\n    npmRegistryServer: https://mirror.test\n"
            "    npmAuthToken: ${PASSWORD}\nhttpProxy: unrelated",
        },
    ),
}


def write(files):
    for path, text in files.items():
        (Path.home() / path).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / path).write_text(text)


def ask(group):
    return group_hosts(group, Folders.of_user(), os.environ, (Path.home() / "shop",))


def in_box(group, name, logins=False):
    tool = next(each for each in TOOLS[group] if each.name == name)
    return tool.setup(TrustedHost(os.environ, ()), Folders.of_user(), logins=logins)


@pytest.fixture
def need(monkeypatch):
    monkeypatch.setenv("PATH", ":".join((*TOOL_FOLDERS, os.environ["PATH"])))
    return lambda name: shutil.which(name) or pytest.skip(f"needs {name}, which .ci/tools installs")


@pytest.mark.parametrize("name", MIRRORS)
def test_a_mirror_is_followed_and_its_login_comes_only_when_asked_for(name, monkeypatch):
    group, files = MIRRORS[name]
    monkeypatch.setenv("PASSWORD", SECRET)
    write(files)
    assert "mirror.test:443" in ask(group)[0]

    def given(setup):
        return json.dumps([setup.config, setup.env, setup.more_files])

    bare, whole = in_box(group, name), in_box(group, name, logins=True)
    assert bare.has_login
    assert "mirror.test" in given(bare)
    assert SECRET not in given(bare)
    assert SECRET in given(whole)
    assert "unrelated" not in given(whole)
    assert not any(SECRET in each.read_text() for each in Folders.of_user().cache.rglob("*.json"))


@pytest.mark.parametrize(
    ("group", "program", "count"), [("go", "go", 2), ("maven", "mvn", 1), ("gradle", "gradle", 3)]
)
def test_a_tool_names_its_default_hosts_until_a_mirror_replaces_them(need, group, program, count):
    need(program)
    hosts, notes = ask(group)
    assert (len(hosts), notes) == (count, [])
    write(MIRRORS[group][1])
    replaced = () if group != "gradle" else hosts  # What a script replaces cannot be told.
    assert set(ask(group)[0]) == {"mirror.test:443", *replaced}


def test_cargo_names_its_index_and_the_host_of_its_downloads_once_it_knows_it(need):
    need("cargo")
    (index,), notes = ask("cargo")
    assert "lacks the host that serves crates" in notes[0]
    assert not (Path.home() / ".cargo").exists()
    known = {index.partition(":")[0]: "files.test", "used-once.test": "other.test"}
    for name, files in known.items():
        write({f".cargo/registry/index/{name}-1f/config.json": f'{{"dl": "https://{files}/a"}}'})
    assert ask("cargo") == ((index, "files.test:443"), [])

    write(MIRRORS["cargo"][1])
    assert ask("cargo") == (("mirror.test:443",), [])
    assert tomllib.loads(in_box("cargo", "cargo").config)["source"]


def test_yarn_adds_its_own_default_unless_it_follows_npms_mirror(need):
    need("yarn")
    assert len(ask("npm")[0]) == 2
    write({".npmrc": "registry=https://mirror.test/\nignore-scripts = true\r\notp=123456"})
    assert ask("npm")[0] == ("mirror.test:443",)
    assert in_box("npm", "npm").config.split()[1:] == ["ignore-scripts=true"]


def test_a_group_whose_tool_is_missing_is_empty_and_says_so(monkeypatch):
    monkeypatch.setattr(TrustedHost, "program", lambda *_: None)
    for group in ("go", "cargo", "maven", "gradle"):
        hosts, notes = ask(group)
        assert hosts == ()
        assert f"the group {group} is empty" in notes[0]


@pytest.mark.parametrize(
    ("group", "path", "text"),
    [
        ("cargo", ".cargo/config.toml", "source = 1"),
        ("cargo", ".cargo/config", "[source"),
        ("maven", ".m2/settings.xml", "<settings>"),
        ("npm", ".yarnrc.yml", "a: ["),
    ],
)
def test_a_broken_file_is_reported(group, path, text):
    write({path: text})
    assert "did not say which index it uses" in ask(group)[1][0]


def test_a_tools_name_is_never_taken_for_a_host():
    assert set(TOOL_GROUPS) == set(TOOLS)
    assert [HOST_RULE.read(word) for word in ("Go", " cargo", "go:443")] == [
        "go",
        "cargo",
        "go:443",
    ]
    for word, group in {"golang": "go", "rust": "cargo", "mvn": "maven", "pip": "pypi"}.items():
        with pytest.raises(ValueError, match=f"did you mean {group}"):
            HOST_RULE.read(word)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (b'{"key": "https://a.test/@scope/b", "from": "git+ssh://git@a.test"}', False),
        (b"https://a.test/b?format=json", False),
        (b"https://token@a.test/b", True),
        (b"https\\://me\\:word@a.test/.lastUpdated=1", True),
        (b"https://a.test/b?X-Amz-Signature=1", True),
        (b'"Authorization": "Bearer 1"', True),
        (b"\xaaSet-Cookie\xa3a=1", True),
    ],
)
def test_a_caches_record_with_a_login_is_recognised(record, expected):
    assert has_login(record) == expected
