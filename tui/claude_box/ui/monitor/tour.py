"""The demo's caption, which says what to try next."""

from collections.abc import Sequence

from textual.widgets import Static

from claude_box.folders import Folders
from claude_box.session.changes import reviews
from claude_box.store.record import Record
from claude_box.ui.keys import pressable
from claude_box.ui.monitor.panes import Panes


class Tour(Static):
    """Goes by what the sessions are doing, so the steps can be taken in any order."""

    ALLOW_SELECT = False

    def __init__(self, folders: Folders) -> None:
        super().__init__()
        self._folders = folders

    def show(self, records: Sequence[Record], selected: Record | None, panes: Panes) -> None:
        caption = "Try it: " + pressable(self._next_step(records, selected, panes))
        if caption != self.content:
            self.update(caption)

    def _next_step(self, records: Sequence[Record], selected: Record | None, panes: Panes) -> str:
        to_undo = next(filter(self._has_work, records), None)
        if to_undo and selected is to_undo and panes.filtered is panes.detail.changes.files:
            return "press j for the next file's diff, then press U to undo it all."
        if any(record.questions for record in records):
            return "a connection is held. Press y to allow it once, or press x to deny it."
        if to_undo and selected is to_undo:
            return "this session changed your files. Press c to review them."
        if to_undo and panes.current is not panes.sessions:
            return "press 1 to go back to the sessions."
        if to_undo:
            return "another session changed your files. Press j until it is selected."
        return "press n to see what a new box could reach. Press q to end the demo."

    def _has_work(self, record: Record) -> bool:
        """It has changed files, and has never been undone."""
        if not (record.changes and record.changes.files):
            return False
        return not reviews.snapshots_of(record, self._folders).history_path(record.id).exists()
