"""Decides whether the box may have used a path in a gap: the time that it had no guard."""

import os
from collections.abc import Callable

from claude_box.guards.enforcement.guard_watches import FOLDER_MASK, GuardWatches
from claude_box.guards.enforcement.states import GuardedPath
from claude_box.guards.guard import Guard
from claude_box.policy.paths import Why


class Gaps:
    def __init__(
        self,
        watches: GuardWatches,
        box_has_run: Callable[[], bool],
        on_gap: Callable[[Guard], None],
    ) -> None:
        self._watches, self._box_has_run, self._on_gap = watches, box_has_run, on_gap
        self._suspect: set[GuardedPath] = set()

    def suspect(self, entry: GuardedPath) -> None:
        """Have the next `judge` look at a path."""
        self._suspect.add(entry)

    def judge(self) -> None:
        """Report each suspect use, unless the box cannot have been behind it."""
        if not self._suspect:
            return
        suspect = [e for e in self._suspect if e.guards and (e.maybe_read or e.maybe_changed)]
        self._suspect.clear()
        has_run = bool(suspect) and self._box_has_run()
        for entry in sorted(suspect, key=lambda entry: entry.guards[0].path):
            # git reads its config as soon as it has replaced it, and that harms nothing.
            at_risk = [g for g in entry.guards if entry.maybe_changed or g.rule != Why.HOST_RUNS]
            if has_run and not self._has_been_empty(entry):
                for guard in at_risk:
                    self._on_gap(guard)
            elif has_run:
                entry.maybe_held = any(guard.is_sensitive for guard in at_risk)
            entry.maybe_read = entry.maybe_changed = False

    def _has_been_empty(self, entry: GuardedPath) -> bool:
        if entry.had_content or entry.maybe_changed:
            return False
        host = str(entry.guards[0].host_path)
        try:
            if entry.is_folder:
                self._watches.add_folder(host, FOLDER_MASK)
                return self._watches.blind is None and not os.listdir(host)
            return self._watches.blind is None and os.lstat(host).st_size == 0
        except OSError:
            return False

    def content_landed(self, entry: GuardedPath) -> None:
        """Report a file or folder that the box may have opened while it was empty."""
        if entry.maybe_held:
            entry.maybe_held = False
            for guard in entry.guards:
                self._on_gap(guard)
