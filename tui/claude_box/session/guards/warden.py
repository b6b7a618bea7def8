"""Keeps a survey's guards in force, from before the box is made until it has ended."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from claude_box.engines.interface import Box
from claude_box.errors import BoxError
from claude_box.folders import private_folder
from claude_box.host.repository import Tracking, is_own_config
from claude_box.policy.events import Emit
from claude_box.policy.layout import Bind, Grant, Placement
from claude_box.policy.paths import Why, lineage
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access, Label
from claude_box.session.guards import gitview, standins
from claude_box.session.guards.alerts import Alerts
from claude_box.session.guards.audit import Audit
from claude_box.session.guards.guard import Guard
from claude_box.session.guards.lookout import Lookout
from claude_box.session.guards.sentry import Sentry
from claude_box.session.guards.survey import Survey
from claude_box.session.guards.tripwire import Taint, Tripwires

POLL_SECONDS = 0.25
"""How often guards are checked when inotify has no room to report on them."""


class Warden:
    def __init__(
        self,
        plan: Plan,
        survey: Survey,
        folder: Path,
        emit: Emit,
        taint: Taint,
        end: Callable[[str], None] = lambda reason: None,
    ) -> None:
        self._end = end
        self._plan, self._survey, self._taint = plan, survey, taint
        folder = folder.resolve()
        self._places = (folder / str(number) for number in itertools.count())
        self._alert = Alerts(emit)
        self._tracking = Tracking()
        self._git = gitview.GitView(survey.policy.mounts, self._tracking)
        self._inside: dict[Guard, list[Guard]] = {guard: [] for guard in survey.guards}
        """The guards directly within each."""
        self._sources: dict[Guard, Path] = {}
        self._notes: list[str] = []
        self._tripwires: Tripwires | None = None
        self._box: Box | None = None
        self._poll: asyncio.TimerHandle | None = None
        self._restoring = True
        self._cleanup = contextlib.ExitStack()
        by_path = {guard.path: guard for guard in survey.guards}
        for guard in survey.guards:
            around = [by_path[path] for path in lineage(guard.path) if path in by_path][:-1]
            if around:
                self._inside[around[-1]].append(guard)

    def stage(self, granted: Iterable[Grant] = ()) -> Grant:
        """Make the stand-ins and copies. Raises BoxError or OSError."""
        survey, mounts = self._survey, self._survey.policy.mounts
        for folder in survey.own_folders:
            private_folder(Path(folder))
        if any(guard.label for guard in survey.guards):
            self._tripwires = Tripwires(self._taint)
            self._cleanup.callback(self._tripwires.close)
        roots = [str(mount.host) for mount in mounts]
        self._sentry = Sentry(
            survey.guards, roots, self._restore, self._refresh, self._alert, self._taint
        )
        self._cleanup.callback(self._sentry.close)
        placements: list[Placement] = [Bind(pin.host_path, pin.path, True) for pin in survey.pins]
        for guard in survey.guards:
            self._sources[guard] = self._source(guard)
            placements.append(Bind(self._sources[guard], guard.path, guard.access is Access.WRITE))
        for path in survey.landmarks:
            if path.endswith("/.git"):
                repointed = gitview.repointed(mounts, path)
                placements += (f for f in repointed if survey.access(f.target)[0] != Access.HIDE)
        git_files = self._git.files(gitview.ignore_list(granted, self._plan.home))
        self._audit = Audit(survey, str(self._plan.home), self._alert)
        return Grant(
            "guards",
            placements=(*placements, *git_files),
            env=gitview.ENV if git_files else {},
            notes=tuple(self._notes),
        )

    def start(self, box: Box) -> None:
        """Raises BoxError if the guards are not as planned. Nothing has run in the box yet."""
        self._sentry.confirm()
        try:
            self._survey.ledger.remember(
                guard.host_path for guard in self._survey.guards if guard.rule == Why.SECRET
            )
            self._survey.ledger.forget(self._survey.in_git)
            for guard in self._survey.guards:
                self._arm(guard)
        except OSError as error:
            raise BoxError(f"cannot keep watch on the guarded files: {error}") from error
        self._box = box
        loop = asyncio.get_running_loop()
        for descriptor in (self._sentry.fileno(), self._tripwires and self._tripwires.fileno()):
            if descriptor is not None:
                loop.add_reader(descriptor, self.drain)
                self._cleanup.callback(loop.remove_reader, descriptor)
        lookout = Lookout(self._survey, self._audit, self._alert, self.drain)
        lookout.start()
        self._cleanup.callback(self._last_look, lookout)
        self.drain()

    def drain(self) -> None:
        """Report every open that has happened by now."""
        if self._box is None:
            return
        if self._tripwires:
            self._tripwires.drain()
        self._sentry.drain()
        if self._sentry.needs_polling and self._poll is None:
            self._poll = asyncio.get_running_loop().call_later(POLL_SECONDS, self._polled)
            if self._sentry.blind:
                reason = f"guards are now checked every {POLL_SECONDS} s, and not at once"
                self._alert("watch-limit", None, f"{reason}, because {self._sentry.blind}")

    def confirm(self) -> None:
        """Raises ChangedDuringLaunch if a guarded path was replaced since `stage`."""
        self._sentry.confirm()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Put every guard right after the block."""
        yield
        self.drain()

    def close(self) -> None:
        """Take the last look, if the box ran. Safe to call twice."""
        self._cleanup.close()

    def _last_look(self, lookout: Lookout) -> None:
        self._restoring = False  # The box has ended.
        self.drain()
        self._box = None
        if self._poll:
            self._poll.cancel()
        lookout.close()

    def _polled(self) -> None:
        self._poll = None
        self.drain()

    def _source(self, guard: Guard) -> Path:
        """What is mounted at the guard's path."""
        place, inside, host = next(self._places), self._inside[guard], str(guard.host_path)
        if guard.access is Access.HIDE:
            self._hide(place, guard)
            return place
        # git could not stash a read-only file, nor leave a branch to which it had been added.
        is_obeyed = guard.rule == Why.HOST_RUNS
        if guard.label is Label.SECRET or (is_obeyed and ".git" not in host.split("/")):
            self._git.ignore(guard.path, host)
        if self._tripwires and guard.label:
            if self._tripwires.copy(place, guard, inside):
                return place
            self._notes.append(
                f"{guard.path} cannot be copied, so it is watched in place: opening it on the "
                "host taints the session too"
            )
        elif is_obeyed and standins.is_submodule_config(host) and os.access(host, os.R_OK):
            place.write_bytes(standins.git_config(host))
            return place
        return guard.host_path

    def _hide(self, place: Path, guard: Guard) -> None:
        inside, host, tracked = self._inside[guard], str(guard.host_path), {}
        if guard in self._survey.tracked:
            tracked = standins.tracked_files(guard, inside, self._tracking)
        if len(tracked) > standins.MOST_TRACKED:
            self._notes.append(
                f"git in the box sees the {len(tracked):,} tracked files in {guard.path} as "
                "deleted, and `git add -A` would stage that"
            )
            tracked = {}
        standins.make(place, guard, inside, tracked)
        for path in tracked:
            self._git.freeze(guard.path + path[len(host) :], path)
        notice = f"/{standins.NOTICE_NAME}" if guard.is_folder else ""
        self._git.ignore(guard.path + notice, host + notice, is_stand_in=host not in tracked)

    def _arm(self, guard: Guard) -> None:
        if self._tripwires and guard.label:
            self._tripwires.watch(self._sources[guard], guard, self._inside[guard])

    def _restore(self, guard: Guard) -> None:
        """A writable guard is left: what can be mounted in a running box is read-only."""
        if self._box is None or not self._restoring or guard.access is Access.WRITE:
            return
        self._arm(guard)
        self._box.cover(self._sources[guard], guard.path)

    def _refresh(self, guard: Guard) -> None:
        """Bring a copy up to date. If that fails, the old one is still a guard."""
        is_copy = guard.label or is_own_config(str(guard.host_path))
        if is_copy and not guard.is_folder and self._sources[guard] != guard.host_path:
            with contextlib.suppress(BoxError, OSError):
                self._sources[guard] = self._source(guard)
                self._restore(guard)
