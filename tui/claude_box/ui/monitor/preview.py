"""The Screen tab: what a session's terminal shows, or the end of its output."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.content import Content

from claude_box.control import client
from claude_box.errors import ClaudeBoxError
from claude_box.store.record import Record, State
from claude_box.text import plain
from claude_box.ui.line_view import LineView
from claude_box.ui.monitor import words
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.theme import BAD, MUTED

BUSY_SECONDS = 0.25
STILL_SECONDS = 2.0
"""While the screen is still, the pause between two fetches doubles from the one to the other."""

_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")


class Preview(LineView, Filtered):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, from_end=True)
        self._watched: tuple[str, State] | None = None
        self._all: Sequence[Content] = ()

    def refilter(self) -> None:
        lines = [line for line in self._all if self.matches(line.plain)]
        self.show(lines or ([self.no_match] if self._all else []))

    def _show_all(self, lines: Sequence[Content]) -> None:
        self._all = lines
        self.refilter()

    def watch_session(self, record: Record | None) -> None:
        watched = (record.id, record.state) if record else None
        if watched == self._watched:
            return
        self._watched = watched
        self._show_all([])
        self.workers.cancel_node(self)
        if record:
            self.call_later(self._start, record)

    def _start(self, record: Record) -> None:
        if self._watched == (record.id, record.state):
            self.run_worker(self._follow(record), exclusive=True)

    async def _follow(self, record: Record) -> None:
        running = record.state is State.RUNNING
        shown: list[str] | None = None
        pause = BUSY_SECONDS
        while True:
            pause = min(2 * pause, STILL_SECONDS)
            try:
                lines = await asyncio.to_thread(client.screen, record)
            except ClaudeBoxError as error:
                shown = None
                self._show_all([words.text(line, BAD) for line in error.lines])
            else:
                if lines != shown:
                    shown, pause = lines, BUSY_SECONDS
                    nothing = "No output yet." if running else "No output was kept."
                    screen = self._condensed(lines) or [words.text(nothing, MUTED)]
                    self._show_all([*screen, *_way_back(record)])
            if not running:
                return
            await asyncio.sleep(pause)

    def _condensed(self, lines: Iterable[str]) -> list[Content]:
        """The pane is lower than the screen, so a run of blank lines becomes one."""
        kept: list[Content] = []
        for line in lines:
            content = Content.from_rich_text(_coloured(line), self.app.console).rstrip()
            if content or (kept and kept[-1]):
                kept.append(content)
        return kept[:-1] if kept and not kept[-1] else kept


def _way_back(record: Record) -> list[Content]:
    """An agent's last screen gives a command of its own, which fails on the host."""
    if record.state is State.RUNNING or not (record.terminal and record.conversation):
        return []
    return [Content(), words.text(f"To go on in a box: claude-box resume {record.id}", "bold")]


def _coloured(line: str) -> Text:
    """Colours keep their meaning, and nothing else has any."""
    parts = _COLOUR.split(line.replace("\xa0", " ").expandtabs())
    parts[::2] = map(plain, parts[::2])
    return Text.from_ansi("".join(parts))
