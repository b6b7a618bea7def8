"""What `claude-box setup` offers of the user's Claude Code."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.memory import SETTING
from claude_box.agents.claude.setup.needs import Extra, Kind, Needs
from claude_box.agents.claude.setup.parts import Part, parts
from claude_box.agents.claude.setup.selection import surroundings
from claude_box.folders import Folders
from claude_box.policy.choice import Choice
from claude_box.policy.hosts import LOOPBACK_NAMES
from claude_box.policy.profile import Profile

_MEMORY = Choice(
    "Memory",
    "auto memory, kept for each workspace",
    ("what one session writes there reaches the prompt of every later one, with its taint",),
    False,
    Profile(settings={SETTING: True}),
    Profile(settings={SETTING: False}),
)


def choices(folders: Folders, environ: Mapping[str, str]) -> Iterator[Choice]:
    host = HostConfig(Path(environ.get("HOME") or os.path.expanduser("~")), environ)
    around = surroundings(host, folders, environ)
    for part in parts(host):
        needs = Needs(part, around, environ, lambda extra: True)
        yield from _for_part(part, needs)
        yield from (_for_extra(part, extra) for extra in needs.extras)
    yield _MEMORY


def _choice(
    part: Part, key: str, title: str, lines: list[str], default: bool, more: Profile
) -> Choice:
    accepted = replace(more, from_host={key: True})
    return Choice(part.group, title, (*lines,), default, accepted, Profile(from_host={key: False}))


def _for_part(part: Part, needs: Needs) -> Iterator[Choice]:
    ports = tuple(rule.port or 80 for rule in needs.hosts if rule.host in LOOPBACK_NAMES)
    hosts = tuple(str(rule) for rule in needs.hosts if rule.host not in LOOPBACK_NAMES)
    reach = Profile(allow=(*hosts, *needs.groups), host_ports=ports)
    names = () if ":" in part.key else dict.fromkeys(entry.name for entry in part.entries)
    lines = _lines(
        ("", tuple(names)),
        ("runs, from the box's PATH: ", tuple(needs.programs)),
        ("needs, read-only: ", tuple(needs.files.code)),
        ("needs the variables: ", tuple(n for n in needs.env if not _is_token(n, needs))),
    )
    network = _lines(
        ("lets every program in a box reach: ", reach.allow),
        ("lets it use a service on this machine, outside the box, at port ", ports),
    )
    if part.key.startswith("mcp:"):  # A server is of no use without its host.
        yield _choice(part, part.key, part.title, lines + network, not ports, reach)
        return
    yield _choice(part, part.key, part.title, lines, True, Profile())
    if network:
        yield _choice(part, f"{part.key}/hosts", f"{part.title}: hosts", network, False, reach)


def _for_extra(part: Part, extra: Extra) -> Choice:
    if extra.host:
        title, risk = str(extra), "no program in a box can read it, but each can use it there"
    elif extra.kind is Kind.TOKEN:
        title, risk = str(extra), "every program in a box can then read it"
    else:
        title, risk = extra.name, "every program in a box can then read it, but not write to it"
    return _choice(part, extra.key(part), f"{part.title}: {title}", [risk], False, Profile())


def _is_token(variable: str, needs: Needs) -> bool:
    return Extra(Kind.TOKEN, f"${variable}") in needs.extras


def _lines(*lists: tuple[str, tuple[object, ...]]) -> list[str]:
    return [start + ", ".join(map(str, members)) for start, members in lists if members]
