"""The built-in protections: which host paths get one, with no rule from the user."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.guards import hostrun
from claude_box.guards.hidden_files import HiddenFiles
from claude_box.guards.scan.findings import SOCKET, Finding, ScanReport
from claude_box.guards.scan.signatures import DOTENV, GIT_LOGIN
from claude_box.host.git.repository import Tracking
from claude_box.host.untrusted import real_path
from claude_box.policy import paths
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import Protection, Why
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Secrets
from claude_box.text import tilde

_TEMPLATES = (".example", ".sample", ".template", ".dist")


def git_sees(mounts: Iterable[Mount], tracking: Tracking, host: str, is_folder: bool) -> bool:
    """Whether a path is tracked by a repository that is in the box too."""
    repository = tracking.repository(host if is_folder else os.path.dirname(host))
    if repository is None or not routes(mounts, repository.git_folder):
        return False
    return tracking.holds(host, is_folder)


def own_folders(mounts: tuple[Mount, ...], folders: Folders) -> tuple[str, ...]:
    own = set()
    for folder in folders.all:
        real = os.path.realpath(folder)
        for mount in mounts:
            if is_within(str(mount.source), real):
                raise UsageError(
                    f"{tilde(mount.source)} cannot be mounted",
                    f"  claude-box keeps its own files in {tilde(folder)}, and no box may see them",
                )
        for link in _links_on_the_way(str(folder)):
            if routes((mount for mount in mounts if mount.writable), link):
                raise BoxError(
                    f"the box could redirect claude-box's own folder {tilde(folder)}",
                    f"  the symlink {tilde(link)} is in a writable mount",
                    "Mount that folder read-only, or mount only the part that you need",
                )
        if routes(mounts, real):
            own.add(real)
    return tuple(sorted(own))


def check_beside_copy(mounts: tuple[Mount, ...], folders: Folders) -> None:
    """Refuses a mount that would undo what a copy of the workspace is for."""
    workspace, state = str(mounts[0].source), os.path.realpath(folders.state)
    for mount in mounts[1:]:
        source = str(mount.source)
        if is_within(state, source):
            problem, remedy = f"holds {tilde(state)}, where the copy is kept", "Mount less of it"
        elif mount.writable and (is_within(source, workspace) or is_within(workspace, source)):
            problem, remedy = f"would let the box write in {tilde(workspace)}", "Mount it read-only"
        else:
            continue
        raise UsageError(f"with --copy, the mount {tilde(source)} {problem}", f"{remedy}.")


def _links_on_the_way(path: str, depth: int = 0) -> Iterator[str]:
    for part in paths.ancestors(path):
        if os.path.islink(part) and depth < 8:
            folder = os.path.realpath(os.path.dirname(part))
            yield os.path.join(folder, os.path.basename(part))
            yield from _links_on_the_way(os.path.join(folder, os.readlink(part)), depth + 1)


def left_in_git(
    plan: Plan,
    mounts: tuple[Mount, ...],
    scan: ScanReport,
    tracking: Tracking,
    hidden_files: HiddenFiles,
) -> Iterator[Path]:
    for finding in scan.findings if plan.secrets in (Secrets.HIDE, Secrets.MASK) else ():
        if _is_in_git(finding, mounts, tracking, hidden_files):
            yield finding.host_path


def _is_in_git(
    finding: Finding, mounts: tuple[Mount, ...], tracking: Tracking, hidden_files: HiddenFiles
) -> bool:
    host = str(finding.host_path)
    entry = tracking.entry(host) if finding.tracked and finding.kind != SOCKET else None
    if entry is None or hidden_files.doubts(finding.host_path, entry):
        return False
    return git_sees(mounts, tracking, host, is_folder=False)


def for_listed(
    plan: Plan,
    mounts: tuple[Mount, ...],
    scan: ScanReport,
    tracking: Tracking,
    hidden_files: HiddenFiles,
) -> Iterator[tuple[str, Protection]]:
    """Mask the dotenv files in which the scan saw no secret too, since it may have missed one."""
    for each in scan.listed if plan.secrets is Secrets.MASK else ():
        host = str(each.host_path)
        if not (host.endswith(_TEMPLATES) or _is_in_git(each, mounts, tracking, hidden_files)):
            yield host, Protection(Why.SECRET, host, masks=True)


def for_secrets(
    plan: Plan, scan: ScanReport, in_git: frozenset[Path]
) -> Iterator[tuple[str, Protection]]:
    if plan.secrets is Secrets.SHOW:
        return
    for_files = Why.WATCHED_SECRET if plan.secrets is Secrets.WATCH else Why.SECRET
    for finding in scan.findings:
        if finding.host_path not in in_git:
            host = str(finding.host_path)
            # A socket is never opened, and git's config is opened by every git command.
            why = {SOCKET: Why.SOCKET, GIT_LOGIN: Why.SECRET}.get(finding.kind, for_files)
            masks = plan.secrets is Secrets.MASK and finding.kind == DOTENV
            yield host, Protection(why, host, masks)
    for folder in map(str, scan.unreadable):
        # A box can reach into a folder that it may enter, and can open up one that it owns.
        if os.path.isdir(folder) and (
            os.access(folder, os.X_OK) or os.stat(folder).st_uid == os.getuid()
        ):
            yield folder, Protection(Why.UNSCANNED, folder)


def closed_to_the_box(mounts: tuple[Mount, ...], hosts: Iterable[str]) -> Iterator[str]:
    """Other users' private folders above these paths, which root can enter but its box cannot."""
    if os.getuid() != 0:
        return
    for folder in {parent for host in hosts for parent in paths.ancestors(os.path.dirname(host))}:
        roots = [mount.tree for mount in mounts if is_within(folder, str(mount.tree))]
        with contextlib.suppress(OSError):
            status = os.lstat(folder)
            is_open = status.st_mode & (stat.S_IXGRP if status.st_gid == 0 else stat.S_IXOTH)
            if roots and not is_open and status.st_uid not in (0, roots[0].stat().st_uid):
                yield folder


def for_host_run(
    mounts: tuple[Mount, ...],
    items: Iterable[hostrun.HostRun],
    tracking: Tracking,
    copied: Collection[str] = (),
) -> Iterator[tuple[str, Protection]]:
    """Protect each file that the host runs, if it exists and git does not track it.

    A mount over a tracked file breaks checkout, and one over a missing file leaves litter. The
    host runs nothing in a copy.
    """
    for item in items:
        if item.kind == hostrun.REPOSITORY:
            continue
        real = real_path(item.path)
        if real is None or not os.path.exists(real) or not routes(mounts, real):
            continue
        if any(is_within(real, folder) for folder in copied):
            continue
        is_folder = os.path.isdir(real)
        if is_folder and item.kind == hostrun.GIT_POINTER:
            continue
        if not git_sees(mounts, tracking, real, is_folder):
            yield real, Protection(Why.HOST_RUNS, item.anchor if real == item.path else real)
