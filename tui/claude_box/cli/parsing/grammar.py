"""The options that describe a session, and how they become a request."""

import os
from collections.abc import Callable
from typing import Any

from claude_box.agents.table import agent_flags
from claude_box.cli.parsing.words import Option, Words
from claude_box.config import values
from claude_box.config.items import read_word
from claude_box.config.settings import PATH_FLAGS, SETTINGS, Setting, Shape
from claude_box.errors import UsageError
from claude_box.policy.profile import MountRequest, Profile
from claude_box.policy.request import Request

_VALUED = {setting.flag: setting for setting in SETTINGS if setting.flag}
_SWITCHES = {flag: setting for setting in SETTINGS for flag in setting.switches}
_ITEM = values.Value(read_word)
CLAUDE_OPTIONS = {flag.name: Option(flag.value, flag.choices) for flag in agent_flags().known}
_PATH_HELP = {
    "--hide": "make these paths unreadable",
    "--mask": "show a dotenv file with placeholders for its secrets",
    "--protect": "make them read-only",
    "--write": "lift a default protection",
    "--show": "leave a secret-shaped file readable",
    "--watch": "leave it readable, and label it secret",
    "--untrusted": "opening these files marks the session untrusted",
}


def options_of(setting: Setting) -> dict[str, Option]:
    """Returns the flags of one setting."""
    choices = () if setting.shape is Shape.MAP else setting.value.choices
    valued = Option(setting.metavar or "|".join(choices) or "VALUE", choices)
    switches = dict.fromkeys(setting.switches, Option())
    switches.pop(setting.flag or "", None)  # A flag whose value is optional is a switch too.
    return {setting.flag: valued, **switches} if setting.flag else switches


RUN_OPTIONS = {
    "--profile": Option("NAME|FILE", help="default, review, dev, governed, or your own"),
    "--without": Option("KEY[=ITEM]", help="leave out something that the profile brings"),
    "--print": Option("[PROMPT]", help="run the agent headless"),
    "--exec": Option("COMMAND", help="run this in place of the agent"),
    "--shell": Option(help="run a shell in place of the agent"),
    "--detach": Option(help="print the session's id and return"),
    "--label": Option("NAME", help="a name to use in place of the id"),
    "--ro": Option("DIR", help="another mount, read-only; NAME=DIR names it"),
    "--rw": Option("DIR", help="another mount, writable"),
    **{flag: Option("PATTERN", help=_PATH_HELP[flag]) for flag in PATH_FLAGS},
}
"""The options that are not rows of the table of settings."""

SESSION_OPTIONS = {
    **RUN_OPTIONS,
    **{flag: option for setting in SETTINGS for flag, option in options_of(setting).items()},
    **CLAUDE_OPTIONS,
}


def to_request(words: Words) -> Request:
    """Reads the options that describe a session, and skips a command's own, such as `--json`."""
    _refuse_conflicts(words)
    given: dict[str, Any] = {"claude_args": words.rest}
    claude_flags = []
    for flag, text in words.items:
        if flag in CLAUDE_OPTIONS:
            claude_flags.append(flag if text is None else f"{flag}={text}")
        elif flag == "--no-ask" and words.has("--unrestricted-network"):
            continue  # Nothing is asked there, so both can hold.
        elif flag in _SWITCHES and text is None:
            given[_SWITCHES[flag].field] = _SWITCHES[flag].switches[flag]
        elif text is not None:
            checked(flag or "directory", lambda: _take(given, flag, text))  # noqa: B023
    profile, label = words.last("--profile"), words.last("--label")
    return Request(
        profile="default" if profile is None else read("--profile", values.WORD, profile),
        overrides=Profile(**given),
        print=words.has("--print"),
        claude_flags=tuple(claude_flags),
        exec=words.last("--exec"),
        shell=words.has("--shell"),
        label=None if label is None else read("--label", values.LABEL, label),
        detach=words.has("--detach"),
        names_default=profile == "default",
        without=tuple(read("--without", _ITEM, word) for word in words.values("--without")),
    )


def read(flag: str, value: values.Value, text: str) -> Any:
    return checked(flag, lambda: value.read(text))


def checked(flag: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _take(given: dict[str, Any], flag: str | None, text: str) -> None:
    def add(field: str, item: object) -> None:
        given[field] = (*given.get(field, ()), item)

    if flag is None and "workspace" not in given:
        given["workspace"] = values.absolute(text)
    elif flag is None:
        add("mounts", MountRequest(values.absolute(text), writable=True))
    elif flag in ("--ro", "--rw"):
        add("mounts", _mount(text, writable=flag == "--rw"))
    elif flag in PATH_FLAGS:
        add("paths", PATH_FLAGS[flag]._replace(pattern=values.PATTERN.read(text)))
    elif flag == "--print":
        given["prompt"] = values.TEXT.read(text)
    elif setting := _VALUED.get(flag):
        if setting.shape is Shape.MAP:
            given.setdefault(setting.field, {}).update([_pair(setting, text)])
        elif setting.shape is Shape.LIST:
            add(setting.field, setting.value.read(text))
        else:
            given[setting.field] = setting.value.read(text)


def _mount(text: str, writable: bool) -> MountRequest:
    name, equals, path = text.partition("=")
    if not equals or "/" in name or os.path.isdir(text):
        return MountRequest(values.absolute(text), writable)
    return MountRequest(values.absolute(path), writable, values.MOUNT_NAME.read(name))


def _pair(setting: Setting, text: str) -> tuple[str, object]:
    name, joiner, value = text.partition(setting.joiner)
    if not joiner and not setting.bare:
        raise ValueError(f"'{text}' is not {setting.metavar}")
    return setting.name.read(name), setting.value.read(value) if joiner else None


def _refuse_conflicts(words: Words) -> None:
    instead = [flag for flag in ("--exec", "--shell") if words.has(flag)]
    if len(instead) == 2:
        raise UsageError("give --exec or --shell, not both")
    if words.has("--copy") and words.has("--ro-workspace"):
        raise UsageError("give --copy or --ro-workspace, not both")
    unused = [
        flag for flag in ("--print", "--prompt", "--model", *CLAUDE_OPTIONS) if words.has(flag)
    ]
    if instead and (unused or words.rest):
        what = unused[0] if unused else "what follows --"
        raise UsageError(f"{instead[0]} runs in place of the agent, so {what} would do nothing")
    prompts = words.values("--print") + words.values("--prompt")
    if len(prompts) > 1:
        raise UsageError("two prompts were given; give one, with -p or --prompt")
    if words.has("--detach") and words.has("--print") and not (any(prompts) or words.rest):
        raise UsageError("a detached run has no stdin to read a prompt from; use -p PROMPT")
