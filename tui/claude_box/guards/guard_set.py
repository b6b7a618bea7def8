"""Keeps a survey's guards in force, from before the box is made until it has ended.

A box never runs without its guards:

    From      Event                                                   To
    running   a guard cannot be mounted                               paused
    paused    every guard is back (tried every POLL_SECONDS)          running
    paused    RETRY_SECONDS have passed                               ended
    running   a guard falls, on a host where none can be put back     ended
    any       an unexpected error in keeping the guards               ended

`states.py` has the states of each guarded path.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from claude_box.engines.interface import LASTING_GUARDS, Box
from claude_box.errors import BoxError
from claude_box.folders import private_folder
from claude_box.guards.alerts import Alerts
from claude_box.guards.enforcement import gitview, new_virtualenvs, new_worktrees
from claude_box.guards.enforcement.gitcopies import GitCopies
from claude_box.guards.enforcement.guard_watches import GuardWatches
from claude_box.guards.enforcement.idleness import Idleness
from claude_box.guards.enforcement.restorer import Restorer
from claude_box.guards.enforcement.sources import Sources
from claude_box.guards.enforcement.tripwire import Tripwires
from claude_box.guards.guard import Guard
from claude_box.guards.survey import Survey
from claude_box.guards.watching.audit import Audit
from claude_box.guards.watching.mount_watcher import MountWatcher
from claude_box.host.git.configedit import ConfigEdit
from claude_box.host.shared_inotify import SharedInotify
from claude_box.policy.events import Emit
from claude_box.policy.layout import Bind, Grant, Placement
from claude_box.policy.paths import Why
from claude_box.policy.places import place_of
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label
from claude_box.policy.taint import OnTaint
from claude_box.text import plain

POLL_SECONDS = 0.25
"""How often a failed guard is retried, and all are checked when inotify cannot report on them."""
RETRY_SECONDS = 10.0
"""How long a box stays paused for a guard before its session is ended."""

_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 0.5
"""Between checkpoints of a box that has run since the last one, and of one that has not."""
_REST = 200
"""A checkpoint is followed by at least this many times its cost, to bound their share of a CPU."""


class GuardSet:
    def __init__(
        self,
        plan: Plan,
        survey: Survey,
        folder: Path,
        emit: Emit,
        taint: OnTaint,
        end: Callable[[str], None] = lambda reason: None,
    ) -> None:
        """`end` is called at most once, with the reason, after the box has been killed."""
        self._plan, self._survey, self._folder = plan, survey, folder.resolve()
        self._alert, self._taint, self._on_end = Alerts(emit), taint, end
        self._idleness = Idleness()
        self._inotify = SharedInotify()
        self._tripwire_inotify = SharedInotify()
        """Only a session with labelled paths takes this second instance."""
        self._tripwires: Tripwires | None = None
        self._box: Box | None = None
        self._is_watching = False
        self._pause = contextlib.ExitStack()
        self._paused_at: float | None = None
        self._poll: asyncio.TimerHandle | None = None
        self._checkpoint: asyncio.TimerHandle | None = None
        self._cleanup = contextlib.ExitStack()
        self.on_progress: Callable[[], None] = lambda: None
        """Called at each step of the guards' work, which can hold up the event loop's timers."""
        self.summary: list[str] = []
        """What the user is told at the session's end. `close` fills it in."""
        self.config_edits: tuple[ConfigEdit, ...] = ()
        """What `close` has saved in the host's git configs."""

    def stage(
        self,
        granted: Iterable[Grant] = (),
        for_scripts: Path | None = None,
        *,
        can_mount_later: bool = True,
    ) -> Grant:
        """Make the stand-ins and copies. Raises BoxError or OSError.

        `for_scripts` is a folder whose files can be run, if the guards' own may not be one.
        """
        survey, mounts = self._survey, self._survey.policy.mounts
        git_folder = private_folder((for_scripts or self._folder) / "git").resolve()
        self._git_copies = GitCopies(survey.own_git, git_folder, can_mount_later=can_mount_later)
        for folder in survey.own_folders:
            private_folder(Path(folder))
        self._cleanup.callback(self._inotify.close)
        self._cleanup.callback(self._tripwire_inotify.close)
        has_run = self._idleness.has_run
        if any(guard.label for guard in survey.guards):
            opens = self._tripwire_inotify.subscribe(self.drain)
            self._tripwires = Tripwires(opens, self._taint, has_run)
        self._sources = sources = Sources(survey, self._folder, self._tripwires, self._git_copies)
        self._cleanup.callback(sources.close)
        watches = GuardWatches(self._inotify.subscribe(self.drain))
        self._restorer = Restorer(survey, sources, watches, has_run, self._report_gap)
        sources.on_mounted = self._on_mounted
        placements: list[Placement] = [Bind(pin.host_path, pin.path, True) for pin in survey.pins]
        for guard in survey.guards:
            placements.append(Bind(sources.of(guard), guard.path, guard.access is Access.WRITE))
        for path in survey.landmarks:
            if path.endswith("/.git"):
                repointed = gitview.repointed(mounts, path)
                placements += (f for f in repointed if survey.access(f.target)[0] != Access.HIDE)
        own_git = self._git_copies.stage()
        self._git_copies.watch(watches)
        git_files = tuple(sources.git_files(gitview.ignore_list(granted, self._plan.home)))
        self._audit = Audit(
            survey,
            str(self._plan.home),
            self._alert,
            self._restorer.is_guarded,
            self._has_stayed_read_only,
        )
        return Grant(
            "guards",
            placements=(*placements, *own_git.placements, *git_files),
            path=own_git.path,
            env=gitview.ENV if git_files else {},
            notes=tuple(sources.notes),
        )

    def confirm(self) -> None:
        """Raise ChangedDuringLaunch if a guarded path was replaced since `stage`."""
        self._restorer.confirm()

    def complete(self, box: Box) -> None:
        """Mount the symlinks to the box's own git configs, which no engine can. Raises BoxError."""
        for guard in () if _cannot_mount(box) else self._survey.own_git.configs:
            if link := self._git_copies.link_for(guard):
                box.cover(link, place_of(self._survey.policy.mounts, guard.path))

    def start(self, box: Box, on_deletion: Callable[[], None] | None = None) -> None:
        """Start to keep the guards of a box that has not run yet. Raises BoxError.

        `on_deletion` is called when a path leaves a watched folder of a mount.
        """
        self.confirm()
        self.complete(box)
        guards = self._survey.guards
        try:
            self._survey.hidden_files.remember(g.host_path for g in guards if g.rule == Why.SECRET)
            self._survey.hidden_files.forget(self._survey.in_git)
            for guard in guards:
                self._sources.watch(guard)
        except OSError as error:
            raise BoxError(f"cannot keep watch on the guarded files: {error}") from error
        self._box = self._sources.box = self._idleness.box = box
        self._is_watching = True
        self._tripwire_inotify.start()
        self._inotify.start()
        mount_watcher = MountWatcher(
            self._survey, self._inotify, self._audit, self._alert, self.drain, on_deletion
        )
        mount_watcher.start()
        self._cleanup.callback(self._finish, mount_watcher)
        if any(guard.rule != Why.HOST_RUNS for guard in guards):
            self._take_checkpoint()
        else:
            self.drain()

    @property
    def is_settled(self) -> bool:
        """Whether every guard was in place after the last `drain`."""
        return not (self._restorer.is_behind or self._failures())

    def drain(self) -> None:
        """Report every open that has happened by now, and put back every guard that fell."""
        with self._ending_on_error():
            self._take_events()
            self._keep_the_rule()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the box for the block, and put every guard right before it runs again.

        What the host does meanwhile taints nothing. Raises BoxError if the box cannot be paused.
        """
        self.drain()
        if self._box is None:
            yield
            return
        with self._idleness.paused(self.drain):
            try:
                yield
            finally:
                self._retry()
                while self._box and self._restorer.is_behind:
                    self.drain()

    def end(self, cause: str) -> None:
        """Kill the box and end its session. `cause` completes "the session is ended, because"."""
        if box := self._box:
            box.kill()
            self._let_go_of_box()
            advice = "Launch again; -c continues a conversation"
            self._on_end(plain(f"the session is ended, because {cause}. {advice}"))

    def close(self) -> None:
        """Scan the mounts a last time, if the box ran. Safe to call twice."""
        self._cleanup.close()

    def _on_mounted(self, guard: Guard, source: str) -> None:
        self._restorer.watch_source(guard, source)
        self.on_progress()

    def _has_stayed_read_only(self, host: str) -> bool:
        self.drain()  # A guard's fall may still be in the queue.
        return self._restorer.has_stayed_read_only(host)

    def _finish(self, mount_watcher: MountWatcher) -> None:
        self._let_go_of_box()
        self.drain()
        self._is_watching = False
        mount_watcher.close()
        new_worktrees.repair(self._survey)
        self.summary += new_virtualenvs.repair(self._survey, self._audit.started)
        self.summary += self._git_copies.finish()
        self.config_edits = tuple(self._git_copies.saved)

    def _let_go_of_box(self) -> None:
        self._box = self._sources.box = None
        self._pause.close()
        for timer in filter(None, (self._poll, self._checkpoint)):
            timer.cancel()

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.end(f"its guards failed with {type(error).__name__}: {error}")
            raise

    def _take_events(self, *, retry: bool = False) -> None:
        if self._is_watching:
            if self._tripwires:
                self._tripwires.drain()
            self._restorer.drain(retry=retry)
            self._git_copies.catch_up()

    def _failures(self) -> list[tuple[Guard, str]]:
        return self._restorer.failures if self._box else []

    def _keep_the_rule(self) -> None:
        """Pause, resume or end the box, as the table at the top of this file says."""
        if failures := self._failures():
            self._pause_or_end(failures)
        if self._paused_at is not None and not self._failures():
            self._paused_at = None
            self._pause.close()
        if self._box and self._restorer.needs_polling and self._poll is None:
            delay = (
                0 if self._restorer.is_behind and not self._restorer.watches.blind else POLL_SECONDS
            )
            self._poll = asyncio.get_running_loop().call_later(delay, self._polled)
            if self._restorer.watches.blind:
                reason = f"guards are now checked every {POLL_SECONDS} s, and not at once"
                self._alert(
                    "watch-limit", None, f"{reason}, because {self._restorer.watches.blind}"
                )

    def _pause_or_end(self, failures: list[tuple[Guard, str]]) -> None:
        assert self._box is not None
        surveyed = [guard for guard, _ in failures if guard in self._survey.guards]
        if surveyed and _cannot_mount(self._box):
            again = "hidden" if surveyed[0].access is Access.HIDE else "guarded"
            path = surveyed[0].path
            self.end(f"{path} was replaced on the host and cannot be {again} again here")
        elif self._paused_at is None:
            self._paused_at = time.monotonic()
            try:
                self._pause.enter_context(self._idleness.paused(self._take_events))
            except BoxError as error:
                self.end(f"{failures[0][0].path} has no guard ({failures[0][1]}), and {error}")
        for guard, failure in self._failures():
            if self._restorer.is_lost(guard):
                reason = f"{guard.path} changed on the host and is no longer guarded: {failure}"
                waiting = f"The box is paused until it is, for up to {RETRY_SECONDS:g} s"
                self._alert("guard-lost", guard.path, f"{reason}. {waiting}")

    def _polled(self) -> None:
        self._poll = None
        self._retry()

    def _retry(self) -> None:
        with self._ending_on_error():
            self._take_events(retry=True)
            self._keep_the_rule()
            if self._paused_at and time.monotonic() - self._paused_at >= RETRY_SECONDS:
                for guard, failure in self._failures()[:1]:
                    self.end(f"{guard.path} could not be guarded in {RETRY_SECONDS:g} s: {failure}")

    def _take_checkpoint(self) -> None:
        began = time.thread_time()
        with self._ending_on_error():
            has_run = self._idleness.checkpoint(self.drain)
        rest = min(_REST * (time.thread_time() - began), 2.0)
        if self._box:
            delay = max(_BUSY_SECONDS if has_run else _IDLE_SECONDS, rest)
            self._checkpoint = asyncio.get_running_loop().call_later(delay, self._take_checkpoint)

    def _report_gap(self, guard: Guard) -> None:
        doing = "read" if guard.is_sensitive else "changed"
        reason = f"{guard.path} was replaced on the host, and may have been {doing} by the box"
        advice = (
            "If it was your own program that opened it, run `claude-box untaint`"
            if guard.is_sensitive
            else "Check its content"
        )
        self._alert("guard-gap", guard.path, f"{reason} before its guard was in place. {advice}")
        for label in [Label.SECRET] if guard.access is Access.HIDE else sorted(guard.labels):
            self._taint(label, guard.path, False)


def _cannot_mount(box: Box) -> bool:
    return any(each.name == LASTING_GUARDS for each in box.shortfalls)
