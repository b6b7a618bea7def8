"""One look at the mounts, from which every guard is derived. It changes nothing."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from claude_box.checks.scan import SOCKET, Finding, ScanReport, report
from claude_box.checks.signatures import GIT_LOGIN
from claude_box.checks.walk import Progress, Walk
from claude_box.errors import BoxError, UsageError
from claude_box.folders import Folders
from claude_box.host.repository import Tracking
from claude_box.host.untrusted import real_path
from claude_box.policy import paths
from claude_box.policy.layout import Grant, is_within
from claude_box.policy.paths import PathPolicy, Protection, Why
from claude_box.policy.plan import Mount, Plan
from claude_box.policy.profile import Access, Label, Secrets
from claude_box.session.guards import hostrun, notes, worktrees
from claude_box.session.guards.guard import Guard as Guard
from claude_box.session.guards.guard import Pin, lay_out
from claude_box.session.guards.ledger import Ledger
from claude_box.text import tilde

Treatment = Literal["hidden", "watched", "shown", "in git"]


@dataclass(frozen=True)
class Survey:
    scan: ScanReport
    guards: tuple[Guard, ...]
    """Within a mount, parents first."""
    pins: tuple[Pin, ...]
    grants: tuple[Grant, ...]
    notes: tuple[str, ...]
    policy: PathPolicy
    """Its mounts are the plan's, and the git folders that were granted."""
    walked: tuple[str, ...]
    landmarks: tuple[str, ...]
    host_run: Mapping[str, hostrun.HostRun]
    git_folders: tuple[str, ...]
    own_folders: tuple[str, ...]
    """Those of claude-box's that are in a mount. They may not exist yet."""
    in_git: frozenset[Path]
    """Findings that would be hidden if git did not track them."""
    tracked: frozenset[Guard]
    """Those hidden or labelled that git in the box tracks."""
    ledger: Ledger

    @property
    def folders(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.walked))

    def treatment(self, finding: Finding) -> Treatment:
        ruling = self.policy.by_any_route(str(finding.host_path), is_folder=False)
        if ruling.access is Access.HIDE:
            return "hidden"
        if Label.SECRET in ruling.labels:
            return "watched"
        return "in git" if finding.host_path in self.in_git else "shown"

    def access(self, path: str) -> tuple[Access | None, Label | None, str]:
        """For a path in the box that has no symlink in it. It need not exist."""
        mount = paths.mount_of(self.policy.mounts, path)
        if mount is None:
            return None, None, Why.OUTSIDE.value
        host = f"{mount.host}{path[len(mount.target) :]}"
        ruling = self.policy.ruling(mount, host, os.path.isdir(host))
        return ruling.access, ruling.label, ruling.rule.value


def survey(plan: Plan, folders: Folders, progress: Progress | None = None) -> Survey:
    for rule in plan.paths:
        try:
            paths.check_pattern(rule.pattern)
        except ValueError as error:
            raise UsageError(f"bad path pattern {rule.pattern!r}: {error}") from None
    granted = worktrees.git_folders(plan.mounts)
    mounts = plan.mounts + granted.mounts
    own = _own_folders(mounts, folders)
    # A git folder is not walked: it is large, and holds nothing that the scan looks for.
    git_folders = tuple(str(mount.host) for mount in granted.mounts)
    leave_out = {*own, *git_folders}
    walk = Walk(mounts, paths.starting_states(mounts, plan.paths), leave_out=leave_out)
    seen = walk.run(progress)
    seen.candidates += [f"{folder}/config" for folder in git_folders]
    tracking = Tracking()
    scan = report(mounts, seen, tracking)
    ledger = Ledger(folders.state / "hidden")
    host_run = hostrun.inventory(mounts, seen.landmarks, str(plan.home))
    in_git = frozenset(_in_git(plan, mounts, scan, tracking, ledger))

    protections = defaultdict(list)
    for host, protection in (
        *((folder, Protection(Why.OWN_FOLDER, folder)) for folder in own),
        *_for_secrets(plan, scan, in_git),
        *_for_host_run(mounts, host_run.values(), tracking),
    ):
        protections[host].append(protection)
    policy = PathPolicy(mounts, walk.states, dict(protections))
    marked = {host: host in own or os.path.isdir(host) for host in protections}
    guards, pins = lay_out(policy, seen.matches | marked)

    tracked = frozenset(
        guard
        for guard in guards
        if (guard.access is Access.HIDE or guard.label)
        and _git_sees(mounts, tracking, str(guard.host_path), guard.is_folder)
    )
    said = (
        *granted.notes,
        *notes.on_secrets(plan, policy, scan, in_git),
        *notes.on_guards(guards, tracked),
        *notes.on_rules(plan.paths, seen.used_rules),
        *notes.on_git_pointers(mounts, host_run.values()),
    )
    briefing = Grant("guards", briefing=notes.briefing(guards, pins))
    repositories = (path for path, item in host_run.items() if item.kind == hostrun.REPOSITORY)
    markers = worktrees.absent_worktrees(mounts, repositories)
    return Survey(
        scan,
        guards,
        pins,
        grants=(*granted.grants, markers, briefing),
        notes=said,
        policy=policy,
        walked=tuple(seen.folders),
        landmarks=tuple(seen.landmarks),
        host_run=host_run,
        git_folders=git_folders,
        own_folders=own,
        in_git=in_git,
        tracked=tracked,
        ledger=ledger,
    )


def _git_sees(mounts: Iterable[Mount], tracking: Tracking, host: str, is_folder: bool) -> bool:
    """It is tracked, by a repository that is in the box too."""
    repository = tracking.repository(host if is_folder else os.path.dirname(host))
    if repository is None or not paths.routes(mounts, repository.git_folder):
        return False
    return tracking.holds(host, is_folder)


def _own_folders(mounts: tuple[Mount, ...], folders: Folders) -> tuple[str, ...]:
    own = set()
    for folder in folders.all:
        real = os.path.realpath(folder)
        for mount in mounts:
            if is_within(str(mount.host), real):
                raise UsageError(
                    f"{tilde(mount.host)} cannot be mounted",
                    f"  claude-box keeps its own files in {tilde(folder)}, and no box may see them",
                )
        for link in _links_on_the_way(str(folder)):
            if paths.routes((mount for mount in mounts if mount.writable), link):
                raise BoxError(
                    f"the box could redirect claude-box's own folder {tilde(folder)}",
                    f"  the symlink {tilde(link)} is in a writable mount",
                    "Mount that folder read-only, or mount only the part that you need",
                )
        if paths.routes(mounts, real):
            own.add(real)
    return tuple(sorted(own))


def _links_on_the_way(path: str, depth: int = 0) -> Iterator[str]:
    for part in paths.lineage(path):
        if os.path.islink(part) and depth < 8:
            folder = os.path.realpath(os.path.dirname(part))
            yield os.path.join(folder, os.path.basename(part))
            yield from _links_on_the_way(os.path.join(folder, os.readlink(part)), depth + 1)


def _in_git(
    plan: Plan, mounts: tuple[Mount, ...], scan: ScanReport, tracking: Tracking, ledger: Ledger
) -> Iterator[Path]:
    for finding in scan.findings if plan.secrets is Secrets.HIDE else ():
        host = str(finding.host_path)
        entry = tracking.entry(host) if finding.tracked and finding.kind != SOCKET else None
        if entry is None or ledger.doubts(finding.host_path, entry):
            continue
        if _git_sees(mounts, tracking, host, is_folder=False):
            yield finding.host_path


def _for_secrets(
    plan: Plan, scan: ScanReport, in_git: frozenset[Path]
) -> Iterator[tuple[str, Protection]]:
    if plan.secrets is Secrets.SHOW:
        return
    for_files = Why.SECRET if plan.secrets is Secrets.HIDE else Why.WATCHED_SECRET
    for finding in scan.findings:
        if finding.host_path not in in_git:
            host = str(finding.host_path)
            # A socket is never opened, and git's config is opened by every git command.
            why = {SOCKET: Why.SOCKET, GIT_LOGIN: Why.SECRET}.get(finding.kind, for_files)
            yield host, Protection(why, host)
    for folder in map(str, scan.unreadable):
        # A box can reach into a folder that it may enter, and can open up one that it owns.
        if os.path.isdir(folder) and (
            os.access(folder, os.X_OK) or os.stat(folder).st_uid == os.getuid()
        ):
            yield folder, Protection(Why.UNSCANNED, folder)


def _for_host_run(
    mounts: tuple[Mount, ...], items: Iterable[hostrun.HostRun], tracking: Tracking
) -> Iterator[tuple[str, Protection]]:
    """A mount over a tracked file breaks checkout, and one over a missing file leaves litter."""
    for item in items:
        if item.kind == hostrun.REPOSITORY:
            continue
        real = real_path(item.path)
        if real is None or not os.path.exists(real) or not paths.routes(mounts, real):
            continue
        is_folder = os.path.isdir(real)
        if is_folder and item.kind == hostrun.GIT_POINTER:
            continue
        if not _git_sees(mounts, tracking, real, is_folder):
            yield real, Protection(Why.HOST_RUNS, item.anchor if real == item.path else real)
