"""Says in plain words what each of a profile's settings does, and how much is at stake.

A setting that has no row here counts as widening a box, so a new one is never played down.
"""

import json
import os
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from claude_box.config.items import Item, items_of
from claude_box.config.settings import Shape
from claude_box.policy.profile import (
    UNLIMITED,
    Access,
    Auth,
    Label,
    MountRequest,
    NetworkMode,
    PathRule,
    Profile,
    Secrets,
    Snapshot,
    WorkspaceMode,
)
from claude_box.policy.verdict import Verdict
from claude_box.text import plain, tilde


class Stake(StrEnum):
    """Each value is the heading of its settings. The gravest comes first."""

    TAKES = "Takes from this machine"
    WIDENS = "Widens the box"
    OTHER = "Restricts or sets"


class Effect(NamedTuple):
    stake: Stake
    text: str
    """Plain text, on one line."""
    item: Item


_Said = tuple[Stake, str]


def effects_of(profile: Profile) -> list[Effect]:
    """Returns one effect for each item, the gravest first."""
    effects = []
    for item in items_of(profile):
        stake, text = _said(item)
        effects.append(Effect(stake, plain(text), item))
    return sorted(effects, key=lambda effect: list(Stake).index(effect.stake))


def effect_lines(profile: Profile) -> Iterator[tuple[Stake, str]]:
    """Yields each heading, and its effects indented under it."""
    effects = effects_of(profile)
    for stake in dict.fromkeys(effect.stake for effect in effects):
        yield stake, f"{stake}:"
        yield from ((stake, f"  {each.text}") for each in effects if each.stake is stake)


def _said(item: Item) -> _Said:
    setting = item.setting
    if item.value is not False and (taken := "; ".join(setting.takes(item.value))):
        return Stake.TAKES, taken
    if (words := _WORDS.get(setting.field)) and (said := words(item)):
        return said
    is_harmless = _HARMLESS.get(setting.field, lambda value: value is False)(item.value)
    stake = Stake.OTHER if is_harmless else Stake.WIDENS
    return Stake.TAKES if isinstance(item.value, Path) else stake, _as_written(item)


def _as_written(item: Item) -> str:
    setting, value = item.setting, item.value
    if isinstance(value, Path):
        shown = _place(value)
    elif setting.shape is Shape.JSON or setting.field == "claude_args":
        shown = json.dumps(value, ensure_ascii=False)
    else:
        shown = setting.value.spell(value)
    is_map = setting.shape in (Shape.MAP, Shape.JSON)
    return f"{setting.key}{f'.{item.name}' if is_map else ''}: {shown}"


def _place(path: Path) -> str:
    real = os.path.realpath(path)
    return tilde(path) if real == str(path) else f"{tilde(real)} (by the link {tilde(path)})"


def _mount(item: Item) -> _Said:
    mount: MountRequest = item.value
    access = "to read and WRITE" if mount.writable else "to read"
    return Stake.TAKES, f"the folder {_place(mount.path)}, {access}"


def _path_rule(item: Item) -> _Said:
    rule: PathRule = item.value
    words = [
        word
        for word, holds in (
            ("writable, even if the host runs it", rule.access is Access.WRITE),
            ("read-only", rule.access is Access.READ),
            ("masked", rule.access is Access.MASK),
            ("hidden", rule.access is Access.HIDE),
            ("readable, even if it holds a secret", rule.show),
            ("readable, and watched as a secret", rule.label is Label.SECRET),
            ("labelled untrusted", rule.label is Label.UNTRUSTED),
        )
        if holds
    ]
    opens = rule.access is Access.WRITE or rule.show or rule.label is Label.SECRET
    return Stake.WIDENS if opens else Stake.OTHER, f"{rule.pattern} is {'; '.join(words)}"


def _variable(item: Item) -> _Said:
    if item.value is None:
        return Stake.TAKES, f"the value of your ${item.name}"
    return Stake.OTHER, f"sets ${item.name} to {item.value} in the box"


def _when(value: object, stake: Stake, text: str) -> Callable[[Item], _Said | None]:
    return lambda item: (stake, text) if item.value is value else None


_WORDS: dict[str, Callable[[Item], _Said | None]] = {
    "workspace": lambda it: (Stake.TAKES, f"the folder {_place(it.value)}, as the workspace"),
    "mounts": _mount,
    "paths": _path_rule,
    "env": _variable,
    "toolchains": lambda it: (Stake.TAKES, f"the folder {_place(it.value)}, to read and on PATH"),
    "plugins": lambda it: (Stake.TAKES, f"the folder {_place(it.value)}, as a plugin in the box"),
    "ca_file": lambda it: (
        Stake.WIDENS,
        f"trusts the authorities in {_place(it.value)}, which can then pose as any host",
    ),
    "allow": lambda it: (Stake.WIDENS, f"can reach {it.name}"),
    "deny": lambda it: (Stake.OTHER, f"never reaches {it.name}"),
    "hosts": lambda it: (Stake.WIDENS, f"sends all that is meant for {it.name} to {it.value}"),
    "host_ports": lambda it: (Stake.TAKES, f"whatever listens on your port {it.value}"),
    "publish": lambda it: (Stake.WIDENS, f"the box listens on your port {it.value}"),
    "network_mode": _when(NetworkMode.UNRESTRICTED, Stake.WIDENS, "can reach ANY public host"),
    "secrets": _when(Secrets.SHOW, Stake.TAKES, "every secret in the mounts, such as .env"),
    "agent": lambda it: (Stake.TAKES, f"your model key, through the broker, for {it.value}"),
    "auth": _when(Auth.INSIDE, Stake.TAKES, "your real Claude credential"),
    "ssh_agent": _when(True, Stake.TAKES, "your ssh agent: the box can log in and sign as you"),
    "index_credentials": _when(True, Stake.TAKES, "your package index logins"),
    "notify": lambda it: (Stake.TAKES, f"runs {it.value} on this machine, to notify you"),
    "from_host": lambda it: (
        (Stake.TAKES, f"from your Claude Code set-up: {it.name}") if it.value else None
    ),
    "snapshot": _when(Snapshot.NEVER, Stake.WIDENS, "takes no snapshot, so nothing can be undone"),
    "after_secret": _when(Verdict.ALLOW, Stake.WIDENS, "stays online after a secret is read"),
}


def _always(_: object) -> bool:
    return True


_HARMLESS: dict[str, Callable[[Any], bool]] = {
    "github": lambda level: level == "off",
    **dict.fromkeys(("model", "snapshot", "engine", "layout"), _always),
    **dict.fromkeys(("memory", "pids", "timeout", "tokens"), lambda limit: limit != UNLIMITED),
    **dict.fromkeys(
        ("outside_roots", "after_secret", "after_untrusted", "tools"),
        lambda verdict: verdict is Verdict.DENY,
    ),
    "workspace_mode": lambda mode: mode is not WorkspaceMode.IN_PLACE,
    "network_mode": _always,
    "secrets": lambda secrets: secrets in (Secrets.HIDE, Secrets.MASK),
    "auth": _always,
    "read_only": bool,
    "selinux_label": bool,
}
"""Tells, for the values that `_WORDS` leaves, those that give a box nothing. By default: off."""
