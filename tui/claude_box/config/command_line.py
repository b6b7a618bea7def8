"""Spells a request as the arguments that parse back to it."""

from collections.abc import Iterator
from dataclasses import replace

from claude_box.config.settings import PATH_FLAGS, SETTINGS, Setting, Shape
from claude_box.policy.profile import PathRule, Profile
from claude_box.policy.request import Request


def command_line(request: Request) -> list[str]:
    """Returns a request's arguments. Values that have no flag, such as plugins, are left out."""
    overrides = request.overrides
    flagged = replace(overrides, prompt=None) if request.print else overrides
    words = [] if request.takes_project_settings else _option("--profile", request.profile)
    for word in request.without:
        words += _option("--without", word)
    for setting in SETTINGS:
        words += _setting(setting, flagged)
    for rule in overrides.paths:
        words += _path_rule(rule)
    if request.exec is not None:
        words += _option("--exec", request.exec)
    if request.label is not None:
        words += _option("--label", request.label)
    words += ["--shell"] * request.shell + ["--detach"] * request.detach
    words += _directories(overrides)
    # A flag whose value is optional comes last, so that it cannot take a directory for it.
    words += request.claude_flags
    if request.print:
        words.append("--print" if overrides.prompt is None else f"--print={overrides.prompt}")
    if overrides.claude_args:
        words += ["--", *overrides.claude_args]
    return words or ["run"]


def _option(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def _setting(setting: Setting, profile: Profile) -> Iterator[str]:
    given = getattr(profile, setting.field)
    if given is None:
        return
    if switch := next((flag for flag, value in setting.switches.items() if value is given), None):
        yield switch
    elif setting.flag and setting.shape is Shape.MAP:
        for name, value in given.items():
            tail = "" if value is None else setting.joiner + setting.value.spell(value)
            yield from _option(setting.flag, name + tail)
    elif setting.flag:
        for value in given if setting.shape is Shape.LIST else (given,):
            yield from _option(setting.flag, setting.value.spell(value))


def _path_rule(rule: PathRule) -> Iterator[str]:
    parts = (
        PathRule("", rule.access),
        PathRule("", label=rule.label),
        PathRule("", show=rule.show),
    )
    for flag, part in PATH_FLAGS.items():
        if part in parts:
            yield from _option(flag, rule.pattern)


def _directories(profile: Profile) -> Iterator[str]:
    """Spells the mounts in order, with the workspace as the first bare word."""
    workspace = [] if profile.workspace is None else [str(profile.workspace)]
    for mount in profile.mounts:
        if mount.writable and mount.name is None and profile.workspace is not None:
            yield from (*workspace, str(mount.path))
            workspace = []
        else:
            named = str(mount.path) if mount.name is None else f"{mount.name}={mount.path}"
            yield from _option("--rw" if mount.writable else "--ro", named)
    yield from workspace
