"""Compares the mounts with how they were at launch, and raises an alert for what matters."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from claude_box.guards import hostrun
from claude_box.guards.alerts import Alerts
from claude_box.guards.hostrun import HostRun
from claude_box.guards.notes import shortened
from claude_box.guards.scan import untracked
from claude_box.guards.scan.findings import SOCKET, confirm, unreadable_folders
from claude_box.guards.scan.walk import Sightings
from claude_box.guards.survey import Survey
from claude_box.guards.watching import references
from claude_box.guards.watching.fingerprints import Fingerprints, snapshot
from claude_box.host.git import gitlfs
from claude_box.host.git.gitindex import GITLINK
from claude_box.host.git.repository import Tracking, common_folder, git_folder_of
from claude_box.host.untrusted import follow, real_path
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import host_path, routes
from claude_box.policy.paths import PathPolicy, Protection, Why, ancestors
from claude_box.policy.profile import Access
from claude_box.policy.tool_files import NAMED_KINDS
from claude_box.text import tilde

_FILE_CLOCK = 5
"""CLOCK_REALTIME_COARSE, from which the kernel takes the times of files."""


class Audit:
    def __init__(
        self,
        survey: Survey,
        home: str,
        alert: Alerts,
        is_guarded: Callable[[str], bool] = lambda host: False,
        has_stayed_read_only: Callable[[str], bool] = lambda host: False,
    ) -> None:
        """`is_guarded` says whether a host path has got a guard since the launch.

        `has_stayed_read_only` says whether the box has been unable to write it all along.
        """
        self._is_guarded, self._has_stayed_read_only = is_guarded, has_stayed_read_only
        self._survey, self._home, self._alert = survey, home, alert
        self._mounts = survey.policy.mounts
        # The audit opens nothing in a labelled path, since that could taint the session.
        self._labelled = [str(guard.host_path) for guard in survey.guards if guard.label]
        self.landmarks = {path for path in survey.landmarks if not self._is_labelled(path)}
        self._masked = {
            str(guard.host_path)
            for guard in survey.guards
            if guard.access is Access.HIDE or guard.label
        }
        self._known = {str(finding.host_path) for finding in survey.scan.findings} | self._masked
        self._known.update(survey.left_out)
        self.started = time.clock_gettime_ns(_FILE_CLOCK)
        self.host_run: list[HostRun] = []
        self.snapshot = self._take_snapshot(survey.host_run.values())
        self._at_launch = self.snapshot.files
        self._linked_at_launch = set(filter(_has_other_names, self._at_launch))
        self._named_at_launch = {item.path for item in self.host_run}
        self._in_git = {str(each.host_path) for each in survey.scan.findings if each.tracked}
        self._roots = {mount: _identity(mount.tree) for mount in self._mounts}
        self._indexes = {
            folder: (root, _identity(f"{folder}/index", changes=True))
            for root in (os.path.dirname(path) for path in self.landmarks if path[-5:] == "/.git")
            if (folder := git_folder_of(root))
        }
        self._without_lfs = {
            folder
            for folder, (root, _) in self._indexes.items()
            if not gitlfs.is_used(root, common_folder(folder))
        }
        self._repositories = {
            real_path(item.path) for item in self.host_run if item.kind == hostrun.REPOSITORY
        }

    def check_mounts(self) -> None:
        for mount, identity in self._roots.items():
            if _identity(mount.tree) != identity:
                self._alert(
                    "mount-gone",
                    mount.target,
                    f"{tilde(mount.tree)} was deleted or moved on the host, so {mount.target} "
                    "no longer leads there",
                )

    def check_secrets(self, seen: Sightings) -> None:
        self.landmarks.update(path for path in seen.landmarks if not self._is_labelled(path))
        kinds, closed = confirm(self._mounts, seen, self._is_known)
        kinds = self._judge_new(seen.others) | kinds
        for folder in unreadable_folders(self._mounts, (*seen.unreadable, *closed)):
            before = any(is_within(folder, str(each)) for each in self._survey.scan.unreadable)
            if not before and os.path.lexists(folder):
                path = routes(self._mounts, folder)[0]
                reason = (
                    f"{shortened(path)} is unreadable or nested too deeply to scan, so what is put "
                    "there goes unseen and is not hidden: look before running anything"
                )
                self._alert("unreadable-folder", path, reason)
        for host, kind in kinds.items():
            self._known.add(host)
            if not self._in_git.isdisjoint(self._originals(host)):
                continue
            path = routes(self._mounts, host)[0]
            what = "a unix socket" if kind == SOCKET else f"a secret-shaped file ({kind})"
            reason = f"{path} is {what} that appeared after launch, and is not hidden from this box"
            self._alert("new-secret", path, f"{reason}: move it away, or launch again to hide it")

    def check_host_run(self) -> None:
        self.landmarks = set(filter(os.path.lexists, self.landmarks))
        found = hostrun.inventory(self._mounts, sorted(self.landmarks), self._home)
        self.snapshot = self._take_snapshot({**self._survey.host_run, **found}.values())
        new: list[str] = []
        for host, (item, fingerprint) in sorted(self.snapshot.files.items()):
            before = self._at_launch.get(host)
            if (before and before[1] == fingerprint) or any(is_within(host, each) for each in new):
                continue
            if self._is_hosts_own_change(host):
                continue
            if before is None:
                if self._is_newly_named(item):
                    continue
                originals = filter(None, map(self._at_launch.get, self._originals(host)))
                if self._is_linked_worktree(item) or any(
                    each[1] == fingerprint for each in originals
                ):
                    continue
            if item.kind == hostrun.REPOSITORY:
                new.append(host)
            path = (routes(self._mounts, host) or [host])[0]
            happened = "changed" if before else "appeared"
            advice = hostrun.ADVICE[item.kind]
            reason = f"{path} ({item.kind}) {happened} during the session: {advice}"
            self._alert("host-run-file", path, reason, item.kind)

    def check_links(self) -> None:
        for link, target in self._survey.links.items():
            if follow(self._mounts, link) != target:
                path, guarded = routes(self._mounts, link)[0], routes(self._mounts, target)[0]
                reason = f"the symlink {path} no longer leads to {guarded}, which the next launch"
                self._alert("link-changed", path, f"{reason} may leave unguarded: put it back")

    def check_indexes(self) -> None:
        """Check what was staged in git. This is slow, so it runs once, when the session ends."""
        tracking = Tracking()
        changed = {
            folder: root
            for folder, (root, identity) in self._indexes.items()
            if _identity(f"{folder}/index", changes=True) != identity
        }
        for folder, root in changed.items():
            # `git status` enters a staged submodule, even one in a folder that is not scanned.
            self.landmarks.update(
                f"{root}/{name}/.git"
                for name, entry in tracking.index(folder).items()
                if entry.mode == GITLINK and ".." not in name.split("/")
            )
            if folder in self._without_lfs:
                self._check_lfs_hook(root, common_folder(folder))
        for guard in self._survey.guards if changed else ():
            if guard.rule == Why.SECRET and guard not in self._survey.tracked:
                entry = tracking.entry(str(guard.host_path))
                if entry and self._survey.hidden_files.doubts(guard.host_path, entry):
                    reason = f"the stand-in for {guard.path} was added to git"
                    self._alert("stand-in-staged", guard.path, f"{reason}: `git rm --cached` it")

    def _check_lfs_hook(self, root: str, common: str) -> None:
        """Without its pre-push hook, a push sends pointers to objects that the server lacks."""
        hooks = (
            item.path
            for item in self._survey.host_run.values()
            if item.kind == hostrun.GIT_HOOKS
            and (item.anchor == common or is_within(item.path, root))
        )
        paths = routes([mount for mount in self._mounts if not mount.copy], root)
        if (
            paths
            and gitlfs.is_used(root, common)
            and not any("pre-push" in gitlfs.active_hooks(folder) for folder in hooks)
        ):
            self._alert("lfs-hook-missing", paths[0], gitlfs.missing_hook(root))

    def _is_hosts_own_change(self, host: str) -> bool:
        """Return whether the box had no way to write this file, by any name."""
        return (
            self._has_stayed_read_only(host)
            and real_path(host) == host
            and not (host in self._linked_at_launch or _has_other_names(host))
        )

    def _take_snapshot(self, protected: Iterable[HostRun]) -> Fingerprints:
        """Fingerprint these files, the alert-only ones, and the files that any of them name."""
        alert_only = hostrun.alert_only(self._mounts, sorted(self.landmarks))
        loaded = [item for item in (*protected, *alert_only) if not self._is_labelled(item.path)]
        self.host_run = self._writable(loaded)
        taken = snapshot(self._mounts, self.host_run)
        # A file that needs no alert itself can still name a script that does.
        others = snapshot(self._mounts, set(filter(references.can_name, loaded)) - {*self.host_run})
        sources = {path: item for path, (item, _) in (others.files | taken.files).items()}
        named = self._writable(references.named_by(sources, self._home, self._may_open))
        self.host_run += named
        return Fingerprints(snapshot(self._mounts, named).files | taken.files, taken.folders)

    def _judge_new(self, paths: Iterable[str]) -> dict[str, str]:
        """Judge by content the untracked files that were written since the launch's scan."""
        new = (
            path
            for path in paths
            if (stamp := _identity(path, changes=True))
            and stamp[1] >= self.started
            and not self._is_known(path)
        )
        return untracked.among_few(self._mounts, new)

    def _is_known(self, host: str) -> bool:
        return host in self._known or self._is_guarded(host)

    def _may_open(self, path: str) -> bool:
        """Return whether the path is in a mount, and neither hidden nor labelled."""
        real = real_path(path)
        if real is None or not routes(self._mounts, real):
            return False
        return self._masked.isdisjoint(ancestors(real)) and not self._is_guarded(real)

    def _is_newly_named(self, item: HostRun) -> bool:
        """Return whether this is an untouched file that a changed one has begun to name."""
        if item.kind not in NAMED_KINDS or item.path in self._named_at_launch:
            return False
        stamps = (
            _identity(path, changes=True) for path in (item.path, real_path(item.path)) if path
        )
        return all(stamp and stamp[1] < self.started for stamp in stamps)

    def _writable(self, items: Iterable[HostRun]) -> list[HostRun]:
        """Return the items that are in a writable mount, and that no `write` rule names.

        The host runs nothing in a copy, and `apply` asks before it takes such a file.
        """
        writable = [mount for mount in self._mounts if mount.writable and not mount.copy]
        return [
            item
            for item in items
            if (routes(writable, item.path) or routes(writable, real_path(item.path) or ""))
            and not self._is_labelled(item.path)
            and not self._is_lifted(item)
        ]

    def _is_labelled(self, path: str) -> bool:
        return any(is_within(path, labelled) for labelled in self._labelled)

    def _is_lifted(self, item: HostRun) -> bool:
        policy = self._survey.policy
        protected = {item.path: [Protection(Why.HOST_RUNS, item.anchor)]}
        ruling = PathPolicy(policy.mounts, policy.states, protected).by_any_route(
            item.path, os.path.isdir(item.path)
        )
        return ruling.access is Access.WRITE

    def _originals(self, host: str) -> Iterator[str]:
        """For a file in a linked worktree, yield its path in each checkout that the launch saw."""
        for folder in ancestors(os.path.dirname(host)):
            dot_git = HostRun(f"{folder}/.git", hostrun.GIT_POINTER, folder)
            if os.path.isfile(dot_git.path) and self._is_linked_worktree(dot_git):
                yield from (root + host[len(folder) :] for root, _ in self._indexes.values())

    def _is_linked_worktree(self, item: HostRun) -> bool:
        """Return whether this is one of the pointers that `git worktree add` makes.

        They need no alert, since they lead to hooks and config that are guarded already.
        """
        folder, name = os.path.split(item.path)
        if item.kind == hostrun.REPOSITORY:
            git_folder: str | None = item.path
        elif item.kind == hostrun.GIT_POINTER:
            git_folder = git_folder_of(folder) if name == ".git" else folder
        else:
            return False
        if git_folder and not os.path.lexists(git_folder):  # It is named by its path in the box.
            git_folder = host_path(self._mounts, git_folder)
        common = common_folder(git_folder) if git_folder else None
        in_place = os.path.dirname(git_folder or "") == f"{common}/worktrees"
        return in_place and common in self._repositories


def _has_other_names(path: str) -> bool:
    try:
        return os.lstat(path).st_nlink > 1
    except OSError:
        return False


def _identity(path: str | Path, changes: bool = False) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns if changes else status.st_dev
