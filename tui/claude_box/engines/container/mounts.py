"""A box's placements in a container's terms, which are only binds and empty folders.

| Placement                      | Becomes                                                      |
|--------------------------------|--------------------------------------------------------------|
| read-only bind                 | that, and one for each mount below it, which `ro` leaves out |
| writable file, link in scratch | the entry point makes it, so it is never on the host's disk  |
| any other file                 | a bind of a copy in the session's folder                     |
| any other link                 | a bind, over the link's parent, of a folder that holds it    |
| folder on the way, in scratch  | scratch too: the engine would make it, and root would own it |
| the link at `/workspace`       | every bind at or below where it leads, once more             |
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from claude_box.policy.layout import Bind, File, Link, Placement, Scratch, in_order, is_within
from claude_box.policy.plan import WORKSPACE

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr", "/var/lib")
_SHARED = ("/", "/opt", "/var")


@dataclass(frozen=True)
class ContainerMounts:
    mounted: tuple[Bind | Scratch, ...]
    """By the engine. Parents first."""
    inside: tuple[File | Link, ...]
    """Made by the entry point."""
    files: Mapping[Path, File]
    links: Mapping[Path, Link]
    """These two are made on the host first."""
    unlinked: tuple[Link, ...]
    """Making them would hide a part of the image."""
    workspace: str = WORKSPACE
    """The folder that `/workspace` repeats, if it is another."""

    def routes(self, target: str) -> list[str]:
        """Return a path, and the one at which `/workspace` repeats it."""
        return _routes(target, self.workspace)

    @property
    def binds(self) -> list[Bind]:
        return [mount for mount in self.mounted if isinstance(mount, Bind)]


def arrange(
    placements: Iterable[Placement], folder: Path, host_mounts: Iterable[str]
) -> ContainerMounts:
    mounted: dict[str, Bind | Scratch] = {}
    inside: list[File | Link] = []
    files: dict[Path, File] = {}
    links: dict[Path, Link] = {}
    unlinked: list[Link] = []
    ordered, workspace = _without_root_link(tuple(placements))

    for link in (each for each in ordered if isinstance(each, Link)):
        parent = os.path.dirname(link.target)
        is_in_image = not any(is_within(parent, each.target) for each in ordered)
        is_needed = parent in _SHARED or any(is_within(parent, each) for each in _SYSTEM)
        if is_in_image and not is_needed:
            mounted[parent] = Bind(folder / "links" / parent.lstrip("/"), parent)
    holders = set(mounted)

    for placement in ordered:
        target, above = placement.target, mount_above(placement.target, mounted)
        if isinstance(above, Scratch):
            for parent in map(str, PurePosixPath(target).parents):
                if is_within(parent, above.target):
                    mounted[parent] = Scratch(parent)
        match placement:
            case File(writable=True) | Link() if isinstance(above, Scratch):
                inside.append(placement)
            case File():
                source = folder / str(len(files))
                files[source] = placement
                mounted[target] = Bind(source, target, placement.writable)
            case Link() if above and above.target in holders:
                links[folder / "links" / target.lstrip("/")] = placement
            case Link():
                unlinked.append(placement)
            case _:
                mounted[target] = placement

    submounts = _submounts(mounted, tuple(host_mounts))
    by_depth = sorted((*mounted.values(), *submounts), key=lambda each: each.target.count("/"))
    return ContainerMounts(tuple(by_depth), tuple(inside), files, links, tuple(unlinked), workspace)


def _without_root_link(placements: tuple[Placement, ...]) -> tuple[tuple[Placement, ...], str]:
    """Replace a link at `/workspace` with binds, since none can be made in an image's root."""
    for link in placements:
        if isinstance(link, Link) and link.target == WORKSPACE:
            again = (
                replace(each, target=route)
                for each in placements
                if isinstance(each, Bind | File)
                for route in _routes(each.target, link.points_to)
            )
            return in_order((*placements, *again)), link.points_to
    return in_order(placements), WORKSPACE


def _routes(target: str, workspace: str) -> list[str]:
    if workspace == WORKSPACE or not is_within(target, workspace):
        return [target]
    return [target, WORKSPACE + target.removeprefix(workspace)]


def mount_above(path: str, mounted: Mapping[str, Bind | Scratch]) -> Bind | Scratch | None:
    """The mount that a path's parent is on. None is the image."""
    parents = map(str, PurePosixPath(path).parents)
    return next((mounted[parent] for parent in parents if parent in mounted), None)


def mount_points(pid: int | str = "self") -> list[str]:
    lines = Path(f"/proc/{pid}/mountinfo").read_bytes().split(b"\n")[:-1]
    escaped = dict.fromkeys(line.split(b" ")[4] for line in lines)
    return [
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), point))
        for point in escaped
    ]


def _submounts(mounted: Mapping[str, Bind | Scratch], host_mounts: tuple[str, ...]) -> list[Bind]:
    found = []
    for bind in mounted.values():
        if isinstance(bind, Bind) and not bind.writable:
            source = os.path.realpath(bind.source)
            for point in (each for each in host_mounts if is_within(each, source)):
                target = bind.target + point.removeprefix(source)
                # One that is behind a mask has to stay there.
                is_seen = target not in mounted and mount_above(target, mounted) is bind
                if is_seen and os.path.lexists(point):
                    found.append(Bind(Path(point), target))
    return found
