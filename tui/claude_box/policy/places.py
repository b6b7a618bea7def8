"""Where each mount really is in a box, and the translation between that and the mount's name.

Rules, guards and events call a path by its *name*, which starts with `/workspace` or `/mnt/NAME`.
Under the host layout a mount's *place* is its path on the host, and its name only leads there.
Under the workspace layout the two are the same.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from claude_box.policy.layout import TOOLS, Link, Placement, Scratch, is_within
from claude_box.policy.mounts import Mount, mount_of, routes

_SYSTEM = (
    *("/bin", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/sbin", "/usr", "/nix", "/gnu"),
    *("/run/current-system", "/var/lib/ca-certificates", TOOLS),
)
"""No mount is placed in or over one of these."""
_SCRATCH = ("/tmp", "/var/tmp", "/mnt")
"""A mount may be placed in one of these, but not over it."""


def overlap(path: str, other: str) -> bool:
    return is_within(path, other) or is_within(other, path)


def at_host_paths(mounts: Sequence[Mount], *, copies: bool) -> tuple[Mount, ...]:
    """Move each mount to its host path, unless the box needs that path for something else.

    One that lies inside an earlier mount stays, since the earlier one shows it at that path.
    """
    taken = [*_SYSTEM, *(mount.target for mount in mounts)]
    placed: list[Mount] = []
    for mount in mounts:
        path = str(mount.source)
        is_free = not (
            any(overlap(path, each) for each in taken)
            or any(is_within(each, path) for each in _SCRATCH)
            or any(is_within(path, each.place) for each in placed)
        )
        placed.append(mount._replace(at_host_path=is_free))
        if copies and len(placed) == 1:  # Another mount would show the original at the copy's path.
            taken.append(path)
    return tuple(placed)


def in_the_way(
    mounts: Sequence[Mount], granted: Iterable[Placement], masked: Iterable[str]
) -> set[Mount]:
    """Find the moved mounts that must go back to their names.

    `granted` is all else that the box gets, and `masked` names what its guards replace.
    """
    moved = [mount for mount in mounts if mount.at_host_path]
    clashing = {
        mount
        for each in granted
        for mount in moved
        if is_within(each.target, mount.place)
        or (is_within(mount.place, each.target) and not isinstance(each, Scratch))
    }
    for name in masked:  # A stand-in has no room for a mount inside it.
        outer = mount_of(moved, name)
        if outer and any(e != outer and is_within(e.place, place_of(moved, name)) for e in moved):
            clashing.add(outer)
    return clashing


def place_of(mounts: Iterable[Mount], name: str) -> str:
    mount = mount_of(mounts, name)
    return mount.place + name[len(mount.target) :] if mount else name


def name_of(mounts: Iterable[Mount], place: str) -> str:
    """Name a symlink-free path in the box, by the innermost mount that holds it."""
    holders = (mount for mount in mounts if mount.at_host_path and is_within(place, mount.place))
    mount = max(holders, key=lambda each: len(each.place), default=None)
    return mount.target + place[len(mount.place) :] if mount else place


def real_routes(mounts: Sequence[Mount], host: str) -> list[str]:
    """List what a host path can resolve to in a box. In a container a name may be no symlink."""
    names = routes(mounts, host)
    return list(dict.fromkeys((*(place_of(mounts, name) for name in names), *names)))


def relocated(mounts: Sequence[Mount], placements: Iterable[Placement]) -> Iterator[Placement]:
    """Move placements from names to places, and add a link from each moved mount's name.

    Whatever would land inside another mount is left out: that mount has guards of its own, and
    a mount point would be left behind in the user's folder.
    """
    moved = [mount for mount in mounts if mount.at_host_path]
    if not moved:
        yield from placements
        return
    for each in placements:
        place = place_of(moved, each.target)
        if name_of(moved, place) != each.target:
            continue
        if isinstance(each, Link | Scratch):
            yield each._replace(target=place)
        else:
            yield replace(each, target=place)
    yield from (Link(mount.target, mount.place) for mount in moved)
