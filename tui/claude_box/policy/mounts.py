"""A folder that a box is given, and the translation of paths between the host and the box."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from claude_box.policy.layout import is_within


class Mount(NamedTuple):
    source: Path
    """The user's folder, with symlinks resolved."""
    target: str
    """The path by which rules and events name it, and which leads to it in the box."""
    writable: bool
    spelled: Path | None = None
    """The absolute path that the user gave, if a symlink makes it another than `source`."""
    copy: Path | None = None
    """A copy of `source` that the box gets in its place."""
    at_host_path: bool = False
    """The box has it at `source`, and `target` leads there. See `places.py`."""

    @property
    def place(self) -> str:
        """Where it really is in the box: what `pwd -P` prints there."""
        return str(self.source) if self.at_host_path else self.target

    @property
    def tree(self) -> Path:
        """The host folder that the box reads and writes, and that the guards watch."""
        return self.copy or self.source

    def in_box(self, host: str) -> str:
        """Translates a host path that is within the tree."""
        return self.target + host[len(str(self.tree)) :]

    def on_host(self, path: str) -> str:
        """Translates a path in the box that is within the target."""
        return f"{self.tree}{path[len(self.target) :]}"


def routes(mounts: Iterable[Mount], host: str) -> list[str]:
    """Returns every path in the box that leads to this host path."""
    return [mount.in_box(host) for mount in mounts if is_within(host, str(mount.tree))]


def mount_of(mounts: Iterable[Mount], path: str) -> Mount | None:
    """Returns the mount that holds a path in the box."""
    return next((mount for mount in mounts if is_within(path, mount.target)), None)


def host_path(mounts: Iterable[Mount], path: str) -> str | None:
    mount = mount_of(mounts, path)
    return mount.on_host(path) if mount else None


def untrusted_folders(mounts: Iterable[Mount]) -> tuple[Path, ...]:
    """Returns the host folders in which nothing may be run or obeyed, since boxes write there."""
    return tuple(dict.fromkeys(path for mount in mounts for path in (mount.source, mount.tree)))
