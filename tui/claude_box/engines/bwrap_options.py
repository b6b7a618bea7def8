"""A box's specification as bwrap's options."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claude_box.engines import seccomp, sysfs, system
from claude_box.engines.interface import BoxSpec
from claude_box.policy.layout import Bind, File, Link, Placement, Scratch, in_order, is_within

FIRST_INPUT = 6
"""The descriptor of the first of `Options.inputs`."""


class Options(NamedTuple):
    words: tuple[str, ...]
    inputs: tuple[bytes, ...]
    """What bwrap reads from descriptors."""
    files: Mapping[Path, File]
    """What must be written on the host first."""
    aliases: Mapping[str, str]
    """A mount whose host folder is part of the system, such as /usr/src/app, is there too."""


def environment(spec: BoxSpec) -> dict[str, str]:
    name = system.identity()[0]
    profile = filter(os.path.isdir, (system.PROFILE_PATH,))
    path = ":".join(dict.fromkeys((*spec.path, *system.PATH, *profile)))
    return {"PATH": path, "USER": name, "LOGNAME": name, "SHELL": system.shell(), **spec.env}


def other_routes(target: str, aliases: Mapping[str, str]) -> list[str]:
    return [
        alias + target.removeprefix(mount)
        for alias, mount in aliases.items()
        if is_within(target, mount)
    ]


def options(spec: BoxSpec, *, disable_userns: bool) -> Options:
    _, uid, gid = system.identity()
    words = [
        *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"),
        *(("--disable-userns",) if disable_userns else ()),
        *("--cap-drop", "ALL", "--uid", str(uid), "--gid", str(gid)),
        *("--hostname", system.HOSTNAME, "--proc", "/proc", "--dev", "/dev", "--dir", "/run"),
        *sysfs.options(),
    ]
    inputs: list[bytes] = []
    files: dict[Path, File] = {}

    def descriptor(content: bytes) -> str:
        inputs.append(content)
        return str(FIRST_INPUT + len(inputs) - 1)

    if program := seccomp.program():
        words += ["--seccomp", descriptor(program)]
    placements, aliases = _with_system(spec)
    folders = ("/proc", "/dev", "/sys", *(each.target for each in placements))
    mounted = tuple(f"{folder.rstrip('/')}/" for folder in folders)
    for placement in _with_pins_beneath(placements):
        match placement:
            case Bind(source, target, writable):
                words += ["--bind" if writable else "--ro-bind", str(source), target]
            case File(target, content, writable=True):
                # A copy, so that it can be replaced by rename as a mount point cannot.
                mode = "0700" if placement.executable else "0600"
                words += ["--perms", mode, "--file", descriptor(content), target]
            case File(target, content, executable=False) if not target.startswith(mounted):
                # The root is made read-only below, and a copy takes less time than a mount.
                words += ["--perms", "0444", "--file", descriptor(content), target]
            case File(target):
                source = spec.folder / str(len(files))
                files[source] = placement
                words += ["--ro-bind", str(source), target]
            case Scratch(target):
                words += ["--tmpfs", target]
            case Link(target, points_to):
                words += ["--symlink", points_to, target]
    # A box started by root is root to /proc/sys, unless /proc is read-only.
    words += ["--remount-ro", "/proc", "--remount-ro", "/", "--chdir", spec.workdir]
    return Options(tuple(words), tuple(inputs), files, aliases)


def _with_pins_beneath(placements: tuple[Placement, ...]) -> Iterator[Placement]:
    """Order the binds so that files can be renamed into and out of a pinned folder.

    A folder is pinned by binding it onto itself, since a mount point cannot be renamed. But no
    rename crosses a mount's edge either. So the folder that holds the pins is bound again on top
    of them: the kernel still refuses to rename them, and all files are on one mount.
    """
    pins: dict[Placement, list[Bind]] = {}
    holders: dict[str, Placement] = {}
    for placement in placements:
        above = placement.target
        while above and above not in holders:
            above = above.rpartition("/")[0]
        holder = holders.get(above)
        if isinstance(holder, Bind) and holder.writable:
            source = holder.source / placement.target[len(holder.target) + 1 :]
            if placement == (pin := Bind(source, placement.target, writable=True)):
                pins[holder].append(pin)
                continue
        holders[placement.target], pins[placement] = placement, []
    for holder, beneath in pins.items():
        yield from (holder, *beneath, holder) if beneath else (holder,)


def _with_system(spec: BoxSpec) -> tuple[tuple[Placement, ...], dict[str, str]]:
    base = system.system_placements(spec.home)
    placements: list[Placement] = []
    aliases: dict[str, str] = {}
    for placement in spec.placements:
        if not isinstance(placement, Link):
            placements.append(placement)
            continue
        above = [part for part in base if is_within(placement.target, part.target)]
        nearest = max(above, key=lambda part: len(part.target), default=None)
        if isinstance(nearest, Bind | Link):
            # No link can be made there, and the system would show the folder with no guards.
            if os.path.realpath(placement.target) == placement.target:
                aliases[placement.target] = placement.points_to
        elif not any(is_within(part.target, placement.target) for part in base):
            placements.append(placement)
    again = [
        replace(placement, target=route, writable=False)
        for placement in placements
        if isinstance(placement, Bind | File)
        for route in other_routes(placement.target, aliases)
    ]
    return in_order((*base, *again, *placements)), aliases
