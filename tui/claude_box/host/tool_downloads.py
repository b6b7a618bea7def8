"""Finds what the user's tools have downloaded on the host: programs, and package caches."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.folders import Folders
from claude_box.host.installations import matching
from claude_box.host.links import is_clear_of
from claude_box.policy.choice import Choice
from claude_box.policy.layout import Bind, Grant, is_within
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Profile
from claude_box.policy.tool_caches import PACKAGES, PROGRAMS, Downloads
from claude_box.text import tilde

MAX_PROGRAMS = 200
"""Each is a mount, and a box starts more slowly with every one."""

_XDG = {".cache/": "XDG_CACHE_HOME", ".local/share/": "XDG_DATA_HOME"}


class Found(NamedTuple):
    row: Downloads
    folder: str
    """On the host, with no symlink in it."""
    parts: tuple[str, ...]
    """Below that folder, and with no symlink in them either."""


def choices(folders: Folders, environ: Mapping[str, str]) -> Iterator[Choice]:
    """Offer each package cache that the host has, for `claude-box setup`."""
    places: dict[str, list[str]] = {}
    for each in _find(PACKAGES, Path(environ.get("HOME") or Path.home()), environ, ()):
        places.setdefault(each.row.name, []).append(tilde(each.folder))
    for name, found in places.items():
        needs = (
            f"each workspace gets a copy of {' and '.join(found)}, without logins",
            "every box can then read all its packages, private ones too",
        )
        accepted = Profile(host_caches=(name,))
        yield Choice("Package caches", name, needs, False, accepted, Profile())


def chosen_packages(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> list[Found]:
    rows = (row for row in PACKAGES if row.name in plan.host_caches)
    return list(_find(rows, plan.home, environ, _closed(plan, folders)))


def packages(plan: Plan, folders: Folders, environ: Mapping[str, str]) -> Grant:
    """Say which caches are copied. A session makes the copies as it starts."""
    found = [tilde(each.folder) for each in chosen_packages(plan, folders, environ)]
    summary = f"a copy of your packages in {', '.join(found)}, without logins"
    return Grant("host-caches", summary if found else "")


def programs(
    plan: Plan, folders: Folders, environ: Mapping[str, str], given: Sequence[str]
) -> Grant:
    """Mount each program by itself, so that its tool can download another version beside it."""
    binds: list[Bind] = []
    names: dict[str, None] = {}
    for row, folder, parts in _find(PROGRAMS, plan.home, environ, _closed(plan, folders)):
        for part in parts:
            target = f"{plan.home}/{row.in_box}/{part}"
            if not any(is_within(target, each) for each in given):
                binds.append(Bind(Path(folder, part), target))
                names[f"{row.name} ({tilde(folder)})"] = None
    note = f"your tools have downloaded over {MAX_PROGRAMS} programs, so the box lacks some of them"
    return Grant(
        "downloaded-programs",
        f"programs that your tools downloaded, read-only: {', '.join(names)}" if names else "",
        tuple(binds[:MAX_PROGRAMS]),
        notes=(note,) if len(binds) > MAX_PROGRAMS else (),
    )


def _closed(plan: Plan, folders: Folders) -> tuple[Path, ...]:
    return (*untrusted_folders(plan.mounts), *(each.resolve() for each in folders.all))


def _find(
    rows: Iterable[Downloads], home: Path, environ: Mapping[str, str], closed: tuple[Path, ...]
) -> Iterator[Found]:
    """Take nothing in, above or by way of a `closed` folder, and follow no link in a cache."""
    for row in rows:
        spelled = _on_host(row, home, environ)
        if not os.path.isdir(spelled) or not is_clear_of(spelled, closed):
            continue
        folder = os.path.realpath(spelled)
        if is_within(os.path.realpath(home), folder):
            continue  # A variable names the home, where `*` would match anything.
        parts = tuple(
            os.path.relpath(path, folder)
            for path in dict.fromkeys(map(os.path.normpath, matching(folder, row.parts)))
            if os.path.realpath(path) == path
            and not any(is_within(path, str(c)) or is_within(str(c), path) for c in closed)
        )
        if parts:
            yield Found(row, folder, parts)


def _on_host(row: Downloads, home: Path, environ: Mapping[str, str]) -> str:
    for choice in row.on_host.split():
        name, slash, rest = choice.removeprefix("$").partition("/")
        value = environ.get(name, "").partition(os.pathsep)[0]  # GOPATH is a list.
        if os.path.isabs(value):
            return value + slash + rest
    for start, name in _XDG.items():
        if row.in_box.startswith(start) and os.path.isabs(environ.get(name, "")):
            return f"{environ[name]}/{row.in_box.removeprefix(start)}"
    return f"{home}/{row.in_box}"
