"""Looks for what has been lost since a session's last checkpoint, and reports each loss once.

A look has two stages. The first only lists folders and reads refs, so it can follow every tool
call. The second takes a snapshot, and is needed only when the first finds something new.
"""

import contextlib
import os
import time
from collections.abc import Iterator

from claude_box.changes import live, recorder
from claude_box.changes.display import short
from claude_box.changes.git import Git
from claude_box.changes.losses import deletions, history
from claude_box.changes.losses.interval import Interval
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.snapshots.trees import Entry, join
from claude_box.changes.store import SnapshotStore
from claude_box.changes.timeline import Timeline
from claude_box.policy.events import Event, Kind
from claude_box.text import counted

HISTORY_LOST, MASS_DELETION = "git-history-lost", "mass-deletion"

_SECOND_LOOK_SECONDS = 0.3
"""A command such as a checkout passes through states that look like a loss."""


class LossWatch:
    def __init__(self, store: SnapshotStore, session: str) -> None:
        self._store, self._session = store, session
        self._reported: set[tuple[str, str]] = set()
        self._examined: frozenset[object] = frozenset()
        self._barren: set[bytes] = set()

    def look(self) -> list[Event]:
        """Looks at the roots as they are now, in the middle of a turn."""
        with self._store.objects() as objects:
            timeline = self._store.timeline(self._session)
            if timeline is None or (signs := _signs(objects, timeline)) <= self._examined:
                return []
            for pause in (0, _SECOND_LOOK_SECONDS):
                time.sleep(pause)
                present = recorder.extended(self._store, objects, timeline, ends_a_turn=True)
                if not (found := self._new_losses(objects, present, with_ignored=False)):
                    break
            self._examined = signs
            return self._once(found)

    def after_checkpoint(self, timeline: Timeline) -> list[Event]:
        """Looks at the turn that has just been recorded."""
        with self._store.objects() as objects:
            found = self._once(self._new_losses(objects, timeline, with_ignored=True))
        self._reported, self._examined = set(), frozenset()
        return found

    def _once(self, found: dict[tuple[str, str], Event]) -> list[Event]:
        self._reported |= found.keys()
        return list(found.values())

    def _new_losses(
        self, objects: Objects, timeline: Timeline, *, with_ignored: bool
    ) -> dict[tuple[str, str], Event]:
        """Compares the timeline's last two checkpoints."""
        *_, old, new = timeline.checkpoints
        interval = Interval(objects, timeline.roots, old.trees, new.trees)
        turn = len(timeline.checkpoints) - 1
        undo = f"claude-box undo {self._session}" + f" --turn {turn}" * (turn > 1)
        advice = f"After the session: {undo}"
        found = {}
        for number, root in enumerate(timeline.roots):
            for path, what in self._lost_history(interval, number, timeline):
                reason = f"git history is lost in {short(path)}: {what}. {advice}"
                found[path, what] = Event(Kind.ALERT, rule=HISTORY_LOST, path=path, reason=reason)
            if gone := deletions.mass_deletion(interval, number, with_ignored=with_ignored):
                path = join(root.target, os.path.commonpath(gone)).rstrip("/")
                reason = f"{counted(len(gone), 'file')} were deleted in {short(path)}. {advice}"
                found[root.target, MASS_DELETION] = Event(
                    Kind.ALERT, rule=MASS_DELETION, path=path, reason=reason
                )
        return {key: loss for key, loss in found.items() if key not in self._reported}

    def _lost_history(
        self, interval: Interval, number: int, timeline: Timeline
    ) -> Iterator[tuple[str, str]]:
        objects, root = interval.objects, interval.roots[number]
        states = (timeline.checkpoints[0].trees, interval.old, interval.new)
        first, old, new = (history.repositories(objects, x[number], self._barren) for x in states)
        written = [folder for each in interval.roots for folder in (each.source, each.tree)]
        git = Git(objects, self._store.folder, written)
        moved_here = [new[folder] for folder in new.keys() - old.keys()]
        for folder, before in old.items():
            path = f"{root.target}/{folder}".rstrip("/")
            if after := new.get(folder):
                # An agent often stashes and pops, so only the stashes from before it matter.
                stashes = first[folder].stashes if folder in first else frozenset()
                lost = history.what_is_lost(
                    objects, git, root.tree / folder, before, after, stashes
                )
                yield from ((path, what) for what in lost)
            elif (before.tips or before.has_reftable) and not any(
                before.tips <= each.tips for each in moved_here
            ):
                yield path, "the git folder was deleted or emptied"


def _signs(objects: Objects, timeline: Timeline) -> frozenset[object]:
    """Returns what could mean a loss: missing paths if they are several or git's, and new refs."""
    signs: set[object] = set()
    for root, tree in zip(timeline.roots, timeline.checkpoints[-1].trees, strict=True):
        missing: list[str] = []
        with nofollow.top_folder(root.tree) as top:
            for path, in_git, now in _differences(objects, top, tree, "", None):
                if in_git:
                    signs.add((root.target, path, now))
                else:
                    missing.append(path)
        if len(missing) >= deletions.FEWEST:
            signs.update((root.target, path) for path in missing)
    return frozenset(signs)


def _differences(
    objects: Objects, descriptor: int, tree: bytes, folder: str, in_git: str | None
) -> Iterator[tuple[str, bool, Entry | None]]:
    """Yields each recorded path that is missing, and each ref that has other content now.

    `in_git` is the folder's path from its git folder, if it has one.
    """
    listing, names = trees.read(objects, tree), set(os.listdir(descriptor))
    in_git = "" if history.is_repository(listing) else in_git
    for name, entry in listing.items():
        path, inner = join(folder, name), None if in_git is None else join(in_git, name)
        if entry.omission:
            continue
        if entry.is_folder and name in names:
            with (
                contextlib.suppress(OSError),
                nofollow.listed_folder(descriptor, name, entry.mode) as below,
            ):
                yield from _differences(objects, below, entry.id, path, inner)
                continue
        if entry.is_folder or name not in names:
            inside = trees.compare(objects, None, trees.subtree(entry), path)
            for each in (path, *(change.path for change in inside)):
                yield each, inner is not None or "/.git/" in f"/{each}/", None
        elif _is_ref(inner or "") and (now := live.entry_in(descriptor, name)) != entry:
            yield path, True, now


def _is_ref(in_git: str) -> bool:
    return in_git.startswith("refs/") or in_git in ("packed-refs", "logs/refs/stash")
