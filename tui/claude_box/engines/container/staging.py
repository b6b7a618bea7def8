"""The host's side of a container's mounts: made ready before it starts, and checked after."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from claude_box.engines.container.mounts import ContainerMounts, mount_above
from claude_box.errors import BoxError
from claude_box.policy.layout import Bind, is_within
from claude_box.text import tilde

_FOLDER = os.O_PATH | os.O_DIRECTORY


def stage(mounts: ContainerMounts) -> None:
    for path, file in mounts.files.items():
        path.write_bytes(file.content)
        path.chmod((0o555 if file.executable else 0o444) | (0o200 if file.writable else 0))
    for path, link in mounts.links.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(link.points_to)
    holders = {path.parent for path in mounts.links}
    by_target = {mount.target: mount for mount in mounts.mounted}
    for mount in mounts.mounted:
        is_folder = not isinstance(mount, Bind) or stat.S_ISDIR(mount.source.stat().st_mode)
        above = mount_above(mount.target, by_target)
        if isinstance(above, Bind) and (above.writable or above.source in holders):
            way = PurePosixPath(mount.target).relative_to(above.target).parts
            _make_mount_point(above.source, way, is_folder)


def _make_mount_point(start: Path, way: tuple[str, ...], is_folder: bool) -> None:
    """Make a mount point, following no symlink. The engine would make it as root."""
    *folders, last = way
    at = os.open(start, _FOLDER)
    try:
        for name in folders:
            _make(name, at, is_folder=True)
            parent, at = at, os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=at)
            os.close(parent)
        _make(last, at, is_folder)
    except NotADirectoryError:
        place = tilde(start.joinpath(*way))
        raise BoxError(f"cannot mount over {place}: a symlink or a file is in the way") from None
    finally:
        os.close(at)


def _make(name: str, folder: int, is_folder: bool) -> None:
    try:
        if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            raise NotADirectoryError
    except FileNotFoundError:
        if is_folder:
            os.mkdir(name, dir_fd=folder)
        else:
            os.mknod(name, dir_fd=folder)


def confirm(mounts: ContainerMounts, root: int, points: Iterable[str]) -> None:
    """Check that each mount is the planned file, and read-only where planned.

    The engine follows symlinks, and a daemon may see other files than the user does.
    `root` is the container's root folder, and `points` are all its mount points.
    """
    inside = f"/proc/self/fd/{root}"
    writable = [str(bind.source) for bind in mounts.binds if bind.writable]
    for bind in mounts.binds:
        expected, real = bind.source.stat(), os.path.realpath(bind.source)
        is_diverted = any(
            real != os.path.realpath(folder) + str(bind.source).removeprefix(folder)
            for folder in writable
            if is_within(str(bind.source), folder)
        )
        if is_diverted or not os.path.samestat(expected, os.stat(inside + bind.target)):
            raise BoxError(
                f"the container has something else at {bind.target} than {tilde(bind.source)}",
                "The path changed during the launch, or the engine does not see this mount of it.",
            )
    by_target = {mount.target: mount for mount in mounts.mounted}
    for point in points:
        mount = by_target.get(point) or mount_above(point, by_target)
        path = inside + point
        is_guarded = isinstance(mount, Bind) and not mount.writable and os.path.exists(path)
        if is_guarded and not os.statvfs(path).f_flag & os.ST_RDONLY:
            raise BoxError(f"{point} is writable in the container, and should not be")
