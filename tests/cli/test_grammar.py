"""What a command line means."""

import contextlib
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_box.cli.parsing.grammar import SESSION_OPTIONS
from claude_box.config.command_line import command_line
from claude_box.config.settings import SETTINGS
from claude_box.errors import UsageError
from claude_box.policy.profile import UNLIMITED, MountRequest, NetworkMode, Profile
from tests.support import strategies
from tests.support.arguments import parse_request


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def parse(*words):
    return parse_request(words)


@given(strategies.requests())
def test_a_request_spelled_as_arguments_parses_back_to_itself(request_):
    assert parse_request(command_line(request_)) == request_


@given(st.lists(st.sampled_from([*SESSION_OPTIONS, "-pn", "repo", "4g"]) | strategies.texts))
def test_any_arguments_give_a_request_that_can_be_spelled_or_a_usage_error(arguments):
    with contextlib.suppress(UsageError):
        request = parse_request(arguments)
        assert parse_request(command_line(request)) == request


@given(st.lists(strategies.texts))
def test_all_after_the_double_dash_reaches_claude_code_verbatim(rest):
    request = parse("repo", "-p", "--", *rest)
    assert request.overrides.claude_args == tuple(rest)
    assert request.overrides.prompt is None


def test_every_field_of_a_profile_has_a_key_and_a_strategy():
    names = {field.name for field in fields(Profile)}
    assert {setting.field for setting in SETTINGS} == names
    assert {*strategies.FLAGGED, *strategies.FILE_ONLY} == names


def test_first_directory_is_the_workspace_and_the_others_are_writable(here):
    overrides = parse("--ro", "/a", "repo", "--rw", "b=/c", "/d").overrides
    assert overrides.workspace == here / "repo"
    assert overrides.mounts == (
        MountRequest(Path("/a"), False),
        MountRequest(Path("/c"), True, "b"),
        MountRequest(Path("/d"), True),
    )


def test_a_word_that_is_a_directory_is_not_split_at_its_equals_sign(here):
    assert parse("--ro", "a=b").overrides.mounts == (MountRequest(here / "b", False, "a"),)
    (here / "a=b").mkdir()
    assert parse("--ro", "a=b").overrides.mounts == (MountRequest(here / "a=b", False),)


def test_a_tilde_after_a_name_is_expanded():
    assert parse("--ro", "mine=~/x").overrides.mounts[0].path == Path.home() / "x"


def test_dot_dot_after_a_symlink_means_what_it_means_to_the_kernel(here):
    (here / "repo/deep").mkdir()
    (here / "link").symlink_to("repo/deep")
    assert parse("link/..").overrides.workspace == here / "repo"


@pytest.mark.parametrize(
    ("words", "flags", "workspace"),
    [
        (["-r", "abc123"], ("--resume=abc123",), None),
        (["-r", "repo"], ("--resume",), "repo"),
        (["--resume=repo"], ("--resume=repo",), None),
        (["-r", "-c"], ("--resume", "--continue"), None),
        (["--debug", "!hooks", "repo"], ("--debug=!hooks",), "repo"),
        (["--rc", "repo", "--cloud", "--teleport"], ("--rc", "--cloud", "--teleport"), "repo"),
        (["--effort", "repo"], ("--effort=repo",), None),
        (["--append-system-prompt", "- be brief"], ("--append-system-prompt=- be brief",), None),
    ],
)
def test_an_optional_value_is_the_next_word_unless_an_option_or_a_directory(
    here, words, flags, workspace
):
    request = parse(*words)
    assert request.claude_flags == flags
    assert request.overrides.workspace == (workspace and here / workspace)


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        (["-p"], None),
        (["-p", "repo"], None),
        (["--print=repo"], "repo"),
        (["-p", "--help me with this"], "--help me with this"),
        (["-p", "x" * 5000], "x" * 5000),
        (["-cp", "go on"], "go on"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_print_takes_a_prompt_or_leaves_it_to_stdin(words, prompt):
    request = parse(*words)
    assert (request.print, request.overrides.prompt) == (True, prompt)


def test_limits_take_units_and_none():
    overrides = parse("--memory", "1.5GiB", "--pids", "NONE", "--timeout", "1h30m").overrides
    assert (overrides.memory, overrides.pids, overrides.timeout) == (3 << 29, UNLIMITED, 5400)


def test_no_ask_does_not_take_back_an_unrestricted_network():
    assert parse("-n", "--no-ask").overrides.network_mode is NetworkMode.UNRESTRICTED
    assert parse("--ask", "--no-ask").overrides.network_mode is NetworkMode.ALLOWLIST


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--name", "foo"], "claude-box . -- --name"),
        (["--alow", "a.test"], "did you mean --allow?"),
        (["--ro-w"], "unknown option"),
        (["--model"], "--model needs a value"),
        (["--model", "--shell"], "--model needs a value"),
        (["--shell=yes"], "takes no value"),
        (["--engine", "podmn"], "did you mean podman?"),
        (["--memory", "4"], "give a unit"),
        (["--memory", "0"], "none"),
        (["--pids", "0"], "--pids"),
        (["--timeout", "0"], "none means no limit"),
        (["--timeout", "soon"], "not a duration"),
        (["--allow", "https://a.test/"], "no scheme"),
        (["--deny", "githb"], "did you mean github?"),
        (["--add-host", "a.test"], "NAME:IP"),
        (["--add-host", "a.test:b.test"], "not an IP address"),
        (["--publish", "70000"], "not a port"),
        (["--env", "1A=b"], "environment variable"),
        (["--hide", "!keep"], "cannot be negated"),
        (["--hide", "../x"], "cannot hold `..`"),
        (["--ro", "..=/a"], "cannot be the name"),
        (["--label", "a/b"], "not a label"),
        ([""], "empty"),
        (["--exec", "true", "--shell"], "not both"),
        (["--exec", "true", "-c"], "--continue would do nothing"),
        (["--shell", "--", "x"], "would do nothing"),
        (["-p", "a", "--prompt", "b"], "two prompts"),
        (["--detach", "-p"], "no stdin"),
    ],
)
def test_bad_usage_is_refused_with_the_reason(words, message):
    with pytest.raises(UsageError) as refusal:
        parse(*words)
    assert message in str(refusal.value)
