"""Sessions on disk with no box behind them, and a way to read the monitor as a user does."""

import asyncio
import contextlib
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from rich.cells import cell_len

from claude_box.folders import Folders
from claude_box.policy.events import Event, Kind
from claude_box.policy.verdict import Verdict
from claude_box.store.eventlog import to_json
from claude_box.store.folder_lock import LockedFolder
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store

NOON = datetime(2026, 1, 31, 12, tzinfo=UTC).timestamp()


def stamp(seconds):
    """The log's spelling of this many seconds after `NOON`."""
    moment = datetime.fromtimestamp(NOON + seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def egress(connection, host, verdict="allow", *, at=0, **more):
    reason = "allowlist" if verdict == "allow" else "not on the allowlist"
    more = {"port": 443, "via": "connect", "reason": reason, **more}
    return Event(Kind.EGRESS, stamp(at), connection, Verdict(verdict), host, **more)


def egress_end(connection, sent, received, *, at=0, **more):
    return Event(Kind.EGRESS_END, stamp(at), connection, sent=sent, received=received, **more)


def tool(name, path=None, verdict="allow", *, at=0, **more):
    return Event(Kind.TOOL, stamp(at), verdict=Verdict(verdict), tool=name, path=path, **more)


class Stage:
    """Writes records and logs as a supervisor would."""

    def __init__(self, folders):
        self.folders = folders
        self.store = Store(folders)
        self._claims = {}

    def session(self, session_id, *events, **fields):
        folder_lock = self._claims[session_id] = LockedFolder(self.folders.sessions / session_id)
        record = Record(session_id, folder_lock.folder, self.folders.runtime / session_id)
        usual = {"workspace": "/srv/shop", "profile": "default", "engine": "bubblewrap"}
        self.log(record, *events)
        return self.update(record, **{**usual, "command": "exec", "started": NOON, **fields})

    def update(self, record, **fields):
        record = replace(record, **fields)
        self.store.save(record)
        if record.state is not State.RUNNING:
            self.lose(record)
        return record

    def lose(self, record):
        """As when its supervisor dies."""
        if folder_lock := self._claims.pop(record.id, None):
            folder_lock.close()

    def log(self, record, *events):
        with record.log.open("a") as log:
            log.writelines(to_json(event) + "\n" for event in events)

    def close(self):
        for folder_lock in self._claims.values():
            folder_lock.close()


@pytest.fixture
def stage(cleared_environment):
    with contextlib.closing(Stage(Folders.of_user())) as stage:
        yield stage


class Viewer:
    """The monitor of a running app."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press
        self.monitor = pilot.app.screen
        self.panes = self.monitor.panes

    @property
    def lines(self):
        """What is on the screen, with each run of spaces as one."""
        strips = self.app.screen._compositor.render_strips()
        return [" ".join(strip.text.split()) for strip in strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def toasts(self):
        return [toast.message for toast in self.app._notifications]

    async def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still false after {seconds} s:\n{self.text}"
            await asyncio.sleep(0.02)
        return value

    async def see(self, *texts):
        """Wait for one line to show all of these."""
        await self.until(lambda: any(all(t in line for t in texts) for line in self.lines))

    async def see_row(self, *texts):
        """Wait for the selected session's two lines to show all of these."""

        def is_shown():
            strips = self.app.screen._compositor.render_strips()
            lines = [strip.text[1:].partition("│")[0] for strip in strips]
            rows = [" ".join(f"{a} {b}".split()) for a, b in pairwise(lines) if a.startswith(">")]
            return rows and all(text in rows[0] for text in texts)

        await self.until(is_shown)

    async def lose_sight_of(self, text):
        await self.until(lambda: text not in self.text)

    async def choose(self, key, rule):
        """Press an allow or deny key once its target has been in view for long enough."""
        from claude_box.ui.monitor.held import is_settled

        pane, held = self.panes.egress, self.app.held

        def is_ready():
            if pane.target:
                return pane.target.rule == rule and is_settled(pane.table.shifted)
            return held.target and held.target.rule == rule and held.settled

        await self.until(is_ready)
        await self.press(key)

    async def click(self, text, **options):
        for y, strip in enumerate(self.app.screen._compositor.render_strips()):
            if text in strip.text:
                x = cell_len(strip.text.partition(text)[0])
                return await self.pilot.click(offset=(x, y), **options)
        raise AssertionError(f"{text} is not on the screen:\n{self.text}")


@contextlib.asynccontextmanager
async def monitoring(folders, select="none", size=(120, 36)):
    from claude_box.ui.app import ClaudeBoxApp

    async with ClaudeBoxApp(None, folders, session=select).run_test(size=size) as pilot:
        await pilot.pause()
        yield Viewer(pilot)
