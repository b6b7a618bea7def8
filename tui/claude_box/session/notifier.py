"""Runs the user's `notify` command on the host, when a session has news for them.

The box chose some of the event's text. So the event goes to stdin alone, and nothing in a mount
is on the command's PATH or is its working folder.
"""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping

from claude_box.host.programs import SYSTEM_PATH
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import untrusted_folders
from claude_box.session.journal import Journal
from claude_box.store import status
from claude_box.store.record import Record, State
from claude_box.store.status import Notice, NoticeKind

BURST, REFILL_SECONDS = 10, 5.0
"""After so many runs at once there is one in this time, since a box can forge its hooks."""
MOST_RUNNING = 8
"""With so many still running, the oldest is taken to hang, and is killed."""
MOST_LOGGED_BYTES = 1 << 20
"""Once `supervisor.log` is this large, the command's stderr is no longer added to it."""
_POLL = 0.02
_EXIT_SECONDS = 1.0
"""How long an ending session waits to see the last command fail. It then runs on by itself."""


class Notifier:
    def __init__(self, command: str, blueprint: Blueprint, journal: Journal) -> None:
        self._command, self._journal = command, journal
        self._env = _environment(blueprint)
        self._told = journal.record
        self._allowance, self._counted = float(BURST), time.monotonic()
        self._running: list[subprocess.Popen[bytes]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._has_failed = False

    def look(self) -> None:
        """Tell of what has happened since the last look. News that comes too fast waits."""
        self._reap()
        record, now = self._journal.record, time.monotonic()
        earned = (now - self._counted) / REFILL_SECONDS
        self._allowance, self._counted = min(self._allowance + earned, BURST), now
        notice = status.notice(self._told, record)
        if not notice or self._allowance >= 1 or notice.kind is NoticeKind.ENDED:
            self._told = record
            if notice:
                self._allowance -= 1
                self._run(notice, record)
        if self._timer:
            self._timer.cancel()
        if (self._running or self._told is not record) and record.state is State.RUNNING:
            self._timer = asyncio.get_running_loop().call_later(1, self.look)

    async def finish(self) -> None:
        deadline = time.monotonic() + _EXIT_SECONDS
        while self._running and time.monotonic() < deadline:
            await asyncio.sleep(_POLL)
            self._reap()

    def _run(self, notice: Notice, record: Record) -> None:
        try:
            if len(self._running) >= MOST_RUNNING:
                os.killpg(self._running[0].pid, signal.SIGKILL)
            # A file in memory, unlike a pipe, cannot block the supervisor.
            with open(os.memfd_create("event"), "w+b") as event:
                event.write(json.dumps(_as_object(notice, record)).encode() + b"\n")
                event.seek(0)
                with record.faults.open("ab") as errors:
                    process = subprocess.Popen(
                        ("/bin/sh", "-c", self._command),
                        stdin=event,
                        stdout=subprocess.DEVNULL,
                        stderr=errors if errors.tell() < MOST_LOGGED_BYTES else subprocess.DEVNULL,
                        cwd="/",
                        env=self._env,
                        start_new_session=True,
                    )
            self._running.append(process)
        except OSError as error:
            self._report(f"cannot be started: {error.strerror}")

    def _reap(self) -> None:
        ended = [each for each in self._running if each.poll() is not None]
        self._running = [each for each in self._running if each not in ended]
        for code in (each.returncode for each in ended if each.returncode):
            self._report(f"exited with status {code}; see {self._journal.record.faults}")

    def _report(self, problem: str) -> None:
        if not self._has_failed:
            self._has_failed = True
            self._journal.alert("notify-failed", f"the notify command {problem}")


def _as_object(notice: Notice, record: Record) -> dict[str, object]:
    return {
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "event": notice.kind,
        "message": notice.text,
        "session": record.id,
        "label": record.label,
        "title": record.title,
        "workspace": record.workspace,
        "waiting_for": status.waiting_for(record),
        "exit_code": record.exit_code,
        "end_reason": record.end_reason,
    }


def _environment(blueprint: Blueprint) -> Mapping[str, str]:
    mounted = [str(folder) for folder in untrusted_folders(blueprint.plan.mounts)]
    path = [
        entry
        for entry in os.get_exec_path(blueprint.environ)
        if os.path.isabs(entry)
        and not any(
            is_within(route, folder)
            for route in (os.path.normpath(entry), os.path.realpath(entry))
            for folder in mounted
        )
    ]
    return {**blueprint.environ, "PATH": os.pathsep.join(path or SYSTEM_PATH)}
