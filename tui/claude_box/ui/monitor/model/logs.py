"""The logs that the monitor follows: the selected session's, and those for the common view."""

import asyncio
from collections.abc import Sequence

from claude_box.store.record import Record, State
from claude_box.ui.monitor.model.history import EventHistory

ENDED_SESSIONS = 20
"""How many of the newest ended sessions are read without being selected."""


class Logs:
    def __init__(self) -> None:
        self.read_to_end: dict[str, EventHistory] = {}
        """By session id. A log is shown only once it is here."""
        self._followed: dict[str, EventHistory] = {}

    def follow(self, records: Sequence[Record], selected: Record | None) -> None:
        """`records` are in the list's order, so the running ones come first."""
        running = sum(record.state is State.RUNNING for record in records)
        wanted = [*filter(None, [selected]), *records[: running + ENDED_SESSIONS]]
        self._followed = {
            each.id: self._followed.get(each.id) or EventHistory(each.log, each.id)
            for each in wanted
        }
        for gone in self.read_to_end.keys() - self._followed.keys():
            del self.read_to_end[gone]
        if selected and selected.id not in self.read_to_end:
            self._read(selected.id)  # Most logs are short, and show with no moment of emptiness.

    @property
    def behind(self) -> bool:
        return any(history.behind for history in self._followed.values())

    async def read(self) -> bool:
        """Take the next part of each log, and say whether there is something new to show."""
        is_new = False
        for session, history in list(self._followed.items()):
            is_new |= session in self._followed and self._read(session)
            if is_new or history.behind:
                await asyncio.sleep(0)
        return is_new

    def _read(self, session: str) -> bool:
        history = self._followed[session]
        has_changed = history.read()
        if session in self.read_to_end:
            return has_changed
        if not history.behind:
            self.read_to_end[session] = history
        return not history.behind
