"""Rings the bell and sends a desktop notification when a session has news for the user."""

import contextlib
import html
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from claude_box.folders import private_folder
from claude_box.host.programs import find_program
from claude_box.store.record import EndReason, Record
from claude_box.store.status import Notice, NoticeKind, notice
from claude_box.text import plain
from claude_box.ui.base import BaseApp

QUIET_SECONDS = 5.0
"""One kind of news from one session comes no more often, since a box can make news at will."""

_LONGEST_TEXT = 200
_SENDING_SECONDS = 10


class Announcer:
    def __init__(self, app: BaseApp, write: Callable[[str], None]) -> None:
        """`write` sends text to the terminal as it is."""
        self._app, self._write = app, write
        self._before: Mapping[str, Record] | None = None
        self._told: dict[tuple[str, NoticeKind], float] = {}
        self._switch = app.folders.config / "quiet"

    @property
    def is_quiet(self) -> bool:
        return self._switch.exists()

    def toggle(self) -> None:
        if self.is_quiet:
            self._switch.unlink(missing_ok=True)
        else:
            private_folder(self._switch.parent)
            self._switch.touch()

    def forget(self) -> None:
        """What has happened until the next `update` is no news."""
        self._before = None

    def update(self, records: Mapping[str, Record]) -> None:
        before, self._before = self._before, records
        if before is None or before is records:
            return
        for record in records.values():
            # A session can be held, or over, before it is first seen.
            known = before.get(record.id) or Record(record.id, record.folder, record.runtime)
            if record.id in before and record.alerts > known.alerts:
                said = f"{plain(record.name)} raised an alert. See its Activity tab."
                self._app.notify(said, severity="warning", markup=False)
            news = notice(known, record) if record.end_reason is not EndReason.STOPPED else None
            if news and self._is_due(record, news):
                self._announce(news.text[:_LONGEST_TEXT], records.values())

    def _is_due(self, record: Record, news: Notice) -> bool:
        key, now = (record.id, news.kind), time.monotonic()
        if now - self._told.get(key, -math.inf) < QUIET_SECONDS or self.is_quiet:
            return False
        self._told[key] = now
        return True

    def _announce(self, text: str, records: Iterable[Record]) -> None:
        self._write("\a")
        mounted = {Path(mount.host) for each in records for mount in each.mounts if mount.writable}
        has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if has_desktop and (program := find_program("notify-send", mounted)):
            self._app.run_worker(partial(_send, program, text), thread=True)
        else:
            self._write(for_terminal(text, in_tmux="TMUX" in os.environ))


def for_terminal(text: str, *, in_tmux: bool) -> str:
    """OSC 9, which reaches the user's own desktop over ssh too."""
    sequence = f"\x1b]9;claude-box: {plain(text)}\a"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if in_tmux else sequence


def _send(program: Path, text: str) -> None:
    # notify-send expands backslashes in the body, and the desktop reads it as markup.
    body = html.escape(text, quote=False).replace("\\", "\\\\")
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # The bell has rung.
        subprocess.run(
            [program, "--app-name=claude-box", "--", "claude-box", body],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SENDING_SECONDS,
            cwd="/",
        )
