"""Follows a host path one symlink at a time, to see all that it passes through."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from claude_box.host.untrusted import read_start
from claude_box.policy.layout import Link, is_within
from claude_box.policy.mounts import Mount
from claude_box.policy.paths import PathPolicy, starting_states
from claude_box.policy.profile import Access, PathRule
from claude_box.policy.roots import resolve


class LinkChain(NamedTuple):
    end: str
    links: tuple[Link, ...]

    def touches(self, folders: Iterable[Path]) -> bool:
        """Whoever can write in such a folder decides where the route ends, or what is there."""
        steps = [self.end, *(link.target for link in self.links)]
        steps = [
            os.path.join(os.path.realpath(os.path.dirname(s)), os.path.basename(s)) for s in steps
        ]
        return any(is_within(step, str(folder)) for folder in folders for step in steps)


def trace(path: str | Path, home: str | Path = "/") -> LinkChain | None:
    """None for a loop or a relative path. As in a box, no link leads to `home`."""
    links = []

    def read_link(step: str) -> str | None:
        if is_within(str(home), step) or not os.path.islink(step):
            return None
        links.append(Link(step, os.readlink(step)))
        return links[-1].points_to

    end = resolve(str(path), read_link) if os.path.isabs(path) else None
    return None if end is None else LinkChain(end, tuple(links))


def is_clear_of(path: str | Path, folders: Iterable[Path]) -> bool:
    route = trace(path)
    return route is not None and not route.touches(folders)


def read_if_clear(path: str | Path, folders: Iterable[Path], limit: int) -> bytes:
    """The start of a file of the user's. Empty if a box could have had a say in what it is."""
    return (is_clear_of(path, folders) and read_start(os.path.realpath(path), limit)) or b""


def can_change(file: Path, mounts: tuple[Mount, ...], rules: tuple[PathRule, ...]) -> bool:
    """Whether a box can change what this host path reads as, by its content or by a link."""
    writable = [mount.tree for mount in mounts if mount.writable]
    if (route := trace(file)) is None:
        return True
    if not route.touches(writable):
        return False
    if any(is_within(link.target, str(folder)) for link in route.links for folder in writable):
        return True
    policy = PathPolicy(mounts, starting_states(mounts, rules), {})
    return policy.by_any_route(os.path.realpath(file), is_folder=False).access is Access.WRITE
