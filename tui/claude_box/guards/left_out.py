"""Decides what a copy of the workspace lacks, and carries the guards over to the copy."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from claude_box.changes.copying.edits import CopyEditor
from claude_box.changes.copying.repositories import Layout
from claude_box.guards.editors_copies import Originals, lines_of
from claude_box.guards.enforcement import standins
from claude_box.guards.guard import ChangedDuringLaunch, Guard
from claude_box.guards.scan.signatures import has_git_login, signatures_for
from claude_box.guards.survey import Inherited, Survey
from claude_box.host.git.repository import Tracking, is_own_config
from claude_box.host.untrusted import names_in
from claude_box.policy.layout import is_within
from claude_box.policy.paths import Protection, Why, ancestors
from claude_box.policy.profile import Access

_SAVE_NANOSECONDS = 2_000_000_000
"""A file that changed this shortly before the scan may be part of a save that is under way."""


class Substitute(Enum):
    """The kind of file that the copy has in place of a hidden path."""

    MOUNT_POINT = auto()
    """An empty or masked file, or a folder, under the usual guard: a rule or git names it."""
    STAND_IN = auto()
    """A plain file, which is in the way of no git command."""
    CONFIG = auto()
    """git's config without its logins."""
    NOTHING = auto()


class LeftOut:
    def __init__(self, survey: Survey, layout: Layout, tree: Path) -> None:
        """`survey` is that of the user's folder."""
        self._survey, self._layout, self._tree = survey, layout, tree
        self.judged_at = survey.began - _SAVE_NANOSECONDS
        self._hidden = {
            str(guard.host_path): guard
            for guard in survey.guards
            if guard.access is Access.HIDE and self._in_copy(str(guard.host_path))
        }
        self._substitutes = {host: self._substitute(each) for host, each in self._hidden.items()}
        self._ways_through = self._find_ways_through_hidden_folders()
        self._dropped: defaultdict[str, set[str]] = defaultdict(set)
        self.fingerprints: set[tuple[int, int]] = set()
        self.labelled: set[int] = set()
        for guard in survey.guards:
            with contextlib.suppress(OSError):
                self.labelled.update([guard.host_path.lstat().st_ino] if guard.labels else [])
        for host, substitute in self._substitutes.items():
            if substitute is not Substitute.CONFIG and host not in self._ways_through:
                self._dropped[os.path.dirname(host)].add(os.path.basename(host))
                with contextlib.suppress(OSError):
                    status = os.lstat(host)
                    self.fingerprints.add((status.st_ino, status.st_mtime_ns))

    def choose(self, folder: str, names: Collection[str]) -> Collection[str]:
        """Returns the names in a host folder that may be copied."""
        if folder in self._ways_through:
            names = [name for name in names if name in self._ways_through[folder]]
        if folder in self._dropped:
            names = [name for name in names if name not in self._dropped[folder]]
        return names

    def substitute(
        self, edits: CopyEditor, git_folders: Collection[str], hides_logins: bool
    ) -> None:
        """Changes a new copy to what the box may see."""
        for path in list(self._saves_under_way()):
            edits.remove(path)
        for host, substitute in self._substitutes.items():
            path = self._layout.in_copy(host) or ""
            masked = self._survey.masks.content(host) if self._hidden[host].masked else None
            if substitute is Substitute.STAND_IN:
                edits.write(path, standins.notice(host) if masked is None else masked, 0o444)
            elif substitute is Substitute.MOUNT_POINT and self._hidden[host].is_folder:
                edits.make_folder(path)
            elif substitute is Substitute.MOUNT_POINT:
                edits.write(path, masked or b"")
        for folder in git_folders if hides_logins else ():
            for path in (f"{folder}/config", f"{folder}/config.worktree"):
                if has_git_login(config := edits.read(path) or b"") and not self._is_shown(path):
                    edits.rewrite(path, standins.without_logins(config))

    def scrub(self, edits: CopyEditor, of_copy: Survey) -> None:
        """Empties what only the copy's own survey hides, as a secret that the host just made."""
        expected = set(map(self._in_copy, self._hidden))
        for guard in of_copy.guards:
            host = str(guard.host_path)
            if guard.access is not Access.HIDE or host in expected:
                continue
            if not is_within(host, str(self._tree)):
                continue
            if any(each.path.startswith(f"{guard.path}/") for each in of_copy.guards):
                raise ChangedDuringLaunch.at(guard.path)
            edits.remove(path := os.path.relpath(host, self._tree))
            if guard.is_folder:
                edits.make_folder(path)
            else:
                edits.write(path, b"")

    def inherited(self) -> Inherited:
        """Returns what a survey of the copy could not find out by itself."""
        survey, policy = self._survey, self._survey.policy
        protections = {
            moved: [each._replace(anchor=self._in_copy(each.anchor) or moved) for each in found]
            for host, found in policy.protections.items()
            if (moved := self._in_copy(host))
        }
        for mount in policy.mounts:
            if not mount.writable and (moved := self._in_copy(str(mount.tree))):
                protections.setdefault(moved, []).append(Protection(Why.READ_ONLY_MOUNT, moved))
        states = {moved: s for host, s in policy.states.items() if (moved := self._in_copy(host))}
        marked = {
            moved: guard.is_folder
            for guard in survey.guards
            if (moved := self._in_copy(host := str(guard.host_path)))
            and self._substitutes.get(host) in (None, Substitute.MOUNT_POINT)
            and os.path.lexists(moved)
        }
        if not is_within(str(self._tree), self._layout.source):
            # A read-only mount may show the user's folder too, and the rules hold there as well.
            states |= policy.states
            marked |= {str(guard.host_path): guard.is_folder for guard in survey.guards}
        findings = {
            path: replace(finding, path=f"{self._layout.target}/{path}")
            for finding in survey.secrets
            if survey.treatment(finding) in ("hidden", "masked")
            and (path := self._layout.in_copy(str(finding.host_path)))
        }
        return Inherited(
            states,
            protections,
            marked,
            tuple(findings.values()),
            left_out=tuple(filter(None, map(self._in_copy, self._hidden))),
            stand_ins=tuple(
                self._in_copy(host) or ""
                for host, substitute in self._substitutes.items()
                if substitute is Substitute.STAND_IN
            ),
            notes=survey.notes,
        )

    def _in_copy(self, host: str) -> str | None:
        path = self._layout.in_copy(host)
        return None if path is None else str(self._tree / path)

    def _substitute(self, guard: Guard) -> Substitute:
        host = str(guard.host_path)
        if guard in self._survey.tracked:
            return Substitute.MOUNT_POINT
        if host in self._survey.policy.copies or guard.rule in (Why.SOCKET, Why.OWN_FOLDER):
            return Substitute.NOTHING
        if guard.rule != Why.SECRET:
            return Substitute.MOUNT_POINT
        return Substitute.CONFIG if is_own_config(host) else Substitute.STAND_IN

    def _find_ways_through_hidden_folders(self) -> dict[str, set[str]]:
        """Returns, for each hidden folder, the names that lead to what a deeper rule shows."""
        ways_through: defaultdict[str, set[str]] = defaultdict(set)
        for guard in self._survey.guards:
            for path in ancestors(str(guard.host_path)) if guard.access is not Access.HIDE else ():
                folder, name = os.path.split(path)
                if self._in_copy(folder) and self._is_hidden(folder, is_folder=True):
                    ways_through[folder].add(name)
        if self._layout.source in self._hidden:
            ways_through.setdefault(self._layout.source, set())
        return dict(ways_through)

    def _is_hidden(self, host: str, is_folder: bool = False) -> bool:
        return self._survey.policy.by_any_route(host, is_folder).access is Access.HIDE

    def _is_shown(self, path: str) -> bool:
        """Says whether a rule lifts the protection that a secret at this path would get."""
        host, policy = self._layout.on_host(path), self._survey.policy
        policy = policy._replace(protections={host: [Protection(Why.SECRET, host)]})
        return policy.by_any_route(host, is_folder=False).access is not Access.HIDE

    def _saves_under_way(self) -> Iterator[str]:
        """Yields the paths in the copy that an editor made beside a hidden file since the scan."""
        originals, tracking = Originals(self._hidden.values(), self._survey.links), Tracking()
        for folder, beside in originals.by_folder.items():
            moved = self._in_copy(folder)
            if moved is None or os.path.realpath(moved) != moved:
                continue
            for name in names_in(moved):
                copied = f"{moved}/{name}"
                host = self._layout.on_host(path := os.path.relpath(copied, self._tree))
                if host in self._hidden or not self._is_new(host):
                    continue
                if os.path.isdir(copied) or tracking.entry(host):
                    continue
                if (
                    not os.path.lexists(host)
                    or originals.candidates(host)
                    or any(_shares_a_secret(copied, each) for each in beside.values())
                ) and not self._is_shown(path):
                    yield path

    def _is_new(self, host: str) -> bool:
        try:
            return os.lstat(host).st_ctime_ns >= self.judged_at
        except OSError:
            return True


def _shares_a_secret(path: str, original: str) -> bool:
    shared = b"\n".join(lines_of(path) & lines_of(original))
    signatures = signatures_for(original)
    return bool(shared) and (not signatures or any(each.confirm(shared) for each in signatures))
