"""Works out from a survey which folders a box can write, so that each is recorded once."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from claude_box.changes.snapshots.roots import Fingerprint, Root
from claude_box.guards.editors_copies import Originals
from claude_box.guards.scan.signatures import GIT_LOGIN
from claude_box.guards.survey import Survey
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, mount_of
from claude_box.policy.profile import Access


def roots_of(survey: Survey) -> tuple[Root, ...]:
    """Returns the folders to record. One that is mounted twice is named by its first mount."""
    closed = _closed(survey)
    sensitive = [str(guard.host_path) for guard in survey.guards if guard.is_sensitive]
    secrets = tuple(_fingerprints((*sensitive, *survey.stand_ins)))
    beside = Originals(survey.guards, survey.links).by_folder
    hidden = [f"{folder}/{name}" for folder, names in beside.items() for name in names]
    hidden += survey.stand_ins
    roots: list[Root] = []
    for mount, folder, only in _openings(survey, closed):
        if any(_covers(root, os.path.join(folder, *only[:1])) for root in roots):
            continue
        earlier = [str(root.tree.joinpath(*root.only[:1])) for root in roots]
        root = Root(
            mount.in_box(folder),
            mount.source / os.path.relpath(folder, mount.tree),
            Path(folder),
            guarded=_below(folder, (*closed, *earlier)),
            secrets=secrets,
            is_git_folder=folder in survey.git_folders or folder.endswith("/.git"),
            hidden=_below(folder, hidden),
            only=only,
        )
        roots.append(root)
    return tuple(roots)


def _closed(survey: Survey) -> set[str]:
    """Returns the host paths that are never recorded."""
    mounts = survey.policy.mounts
    return {
        *(
            str(guard.host_path)
            for guard in survey.guards
            if guard.access is not Access.WRITE
            and (mount := mount_of(mounts, guard.path))
            and mount.writable
        ),
        *(str(each.host_path) for each in survey.scan.findings if each.kind == GIT_LOGIN),
        *survey.left_out,
    }


def _openings(survey: Survey, closed: set[str]) -> Iterator[tuple[Mount, str, tuple[str, ...]]]:
    """Yields each writable mount, and then what a rule reopens in it.

    Reopened files are given as their folder and their names.
    """
    mounts = survey.policy.mounts
    for mount in mounts:
        if mount.writable and str(mount.tree) not in closed:
            yield mount, str(mount.tree), ()
        files: dict[str, list[str]] = {}
        for guard in survey.guards:
            if guard.access is Access.WRITE and mount_of(mounts, guard.path) == mount:
                if guard.is_folder:
                    yield mount, str(guard.host_path), ()
                else:
                    files.setdefault(str(guard.host_path.parent), []).append(guard.host_path.name)
        yield from ((mount, folder, tuple(names)) for folder, names in files.items())


def _covers(root: Root, host: str) -> bool:
    if root.only:
        return host in (f"{root.tree}/{name}" for name in root.only)
    guarded = (f"{root.tree}/{path}" for path in root.guarded)
    return is_within(host, str(root.tree)) and not any(is_within(host, each) for each in guarded)


def _below(folder: str, hosts: Iterable[str]) -> tuple[str, ...]:
    inside = (host for host in hosts if host != folder and is_within(host, folder))
    return tuple(sorted(os.path.relpath(host, folder) for host in inside))


def _fingerprints(hosts: Iterable[str]) -> Iterator[Fingerprint]:
    for host in set(hosts):
        with contextlib.suppress(OSError):
            status = os.lstat(host)
            yield Fingerprint(status.st_ino, status.st_mtime_ns)
