"""Every row of the table of settings reaches the plan, by its key and by its flags."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import trustme
import yaml

from claude_box.cli.parsing.help import help_for
from claude_box.config import values
from claude_box.config.settings import SETTINGS, Shape
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.launch.planning import make_plan
from claude_box.policy.profile import Snapshot, WorkspaceMode
from tests.support.arguments import parse_request

TEXTS = ("77m", "7777", "a.test", "192.0.2.7", "NAME", "KEY@a.test")
PATHS = ("~/docs", "~/ca.pem")
PLANNED = [setting for setting in SETTINGS if setting.key != "description"]
FLAGGED = [setting for setting in SETTINGS if setting.flag or setting.switches]


def each(settings):
    return pytest.mark.parametrize("setting", settings, ids=lambda setting: setting.key)


@pytest.fixture(autouse=True)
def home(cleared_environment, monkeypatch):
    for name in ("shop", "docs"):
        (Path.home() / name).mkdir()
    monkeypatch.chdir(Path.home() / "shop")
    for words in (["init", "-q"], ["remote", "add", "origin", "git@github.com:acme/shop"]):
        subprocess.run(["git", *words], check=True)


def plan(*words, **keys):
    """Plans a run with these words, under a profile that has these dotted keys."""
    document = {}
    for key, value in keys.items():
        section, _, name = key.rpartition(".")
        (document.setdefault(section, {}) if section else document)[name] = value
    file = Path.home() / "profile.yaml"
    file.write_text(yaml.safe_dump(document))
    request = parse_request(["--profile", str(file), *words])
    return replace(make_plan(request, Folders.of_user(), os.environ, terminal=False), notes=())


def accepted(value):
    """Yields texts that this kind of value takes."""
    groups = value is values.HOST_RULE  # Some of them would run the host's pip and npm.
    for text in PATHS if value is values.HOST_PATH else (*value.choices * (not groups), *TEXTS):
        try:
            value.read(text)
        except ValueError:
            continue
        yield text


def samples(setting):
    """Yields values as a profile writes them, each with the word that says the same to a flag."""
    for text in accepted(setting.value):
        if setting.shape in (Shape.MAP, Shape.JSON):
            name = next(accepted(setting.name))
            yield {name: text}, name + setting.joiner + text
        elif setting.shape is Shape.PATHS:
            yield [{"path": text, "access": "hide"}], None
        else:
            yield "~/docs" if setting.shape is Shape.MOUNTS else text, text


def plans(setting):
    """Yields each sample that can be planned, with its plan."""
    if setting.value is values.HOST_PATH:
        trustme.CA().cert_pem.write_to_path(Path.home() / "ca.pem")
    for written, word in samples(setting):
        try:
            yield word, plan(**{setting.key: written})
        except UsageError:
            continue


@each(PLANNED)
def test_a_key_reaches_the_plan(setting):
    default = plan()
    assert any(made != default for _, made in plans(setting))


@each(FLAGGED)
def test_a_flag_gives_the_plan_that_its_key_gives(setting):
    for word, made in plans(setting) if setting.flag else ():
        assert plan(setting.flag, word) == made
    for switch, value in setting.switches.items():
        made = plan(**{setting.key: setting.value.spell(value)})
        assert plan(switch) == made
        for other in setting.value.choices:
            assert plan(switch, **{setting.key: other}) == made


@each(FLAGGED)
def test_a_flag_is_explained_in_the_help(setting):
    assert setting.help
    assert setting.help in " ".join(help_for("run").split())


@each(SETTINGS[1:])
def test_a_key_is_in_the_manual(setting):
    assert f"`{setting.key}`" in (Path(__file__).parents[2] / "docs/profiles.md").read_text()


@pytest.mark.parametrize(
    ("words", "takes"),
    [
        ([], True),
        (["--no-snapshot"], False),
        (["--exec", "true"], False),
        (["--shell"], False),
        (["--shell", "--snapshot"], True),
        (["--shell", "--copy"], True),
    ],
)
def test_by_default_only_an_agent_or_a_copy_takes_snapshots(words, takes):
    assert plan(*words).takes_snapshots is takes


def test_the_plan_tells_an_explicit_snapshot_from_the_default():
    assert (plan().snapshot, plan(snapshot=True).snapshot) == (Snapshot.AUTO, Snapshot.ALWAYS)


def test_a_copy_is_writable_and_a_read_only_workspace_is_not():
    assert plan("--copy").copies
    assert plan("--copy").workspace.writable
    for flag in ("--ro-workspace", "--read-only"):
        assert plan(flag).workspace_mode is WorkspaceMode.READ_ONLY
        assert not plan(flag).workspace.writable


@pytest.mark.parametrize("flag", ["--no-snapshot", "--ro-workspace", "--read-only"])
def test_a_copy_is_refused_without_snapshots_or_writing(flag):
    for words in (["--copy", flag], [flag, "--copy"]):
        with pytest.raises(UsageError, match="copy"):
            plan(*words)
