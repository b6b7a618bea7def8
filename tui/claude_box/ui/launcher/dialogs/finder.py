"""The dialog that finds a project or a profile by a few of its letters."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from claude_box.folders import Folders
from claude_box.text import plain, tilde
from claude_box.ui.columns import Column
from claude_box.ui.dialogs import Dialog
from claude_box.ui.launcher import places
from claude_box.ui.launcher.places import Place
from claude_box.ui.prompts import Field
from claude_box.ui.table import Table
from claude_box.ui.theme import MUTED


def matching(query: str, found: Sequence[Place]) -> list[Place]:
    """Keeps the places that have each word's letters in order, the closest matches first."""
    words = query.casefold().split()
    ranked = [([_rank(word, each.name.casefold()) for word in words], each) for each in found]
    kept = [(sum(filter(None, ranks)), each) for ranks, each in ranked if all(ranks)]
    return [each for _, each in sorted(kept, key=lambda pair: pair[0])]


def _rank(word: str, name: str) -> int | None:
    last = name.rpartition("/")[2]
    scattered = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, word)))
    tests = (last == word, last.startswith(word), word in last, word in name)
    tests_scattered = (scattered.match(last), scattered.match(name))
    return next((rank for rank, holds in enumerate((*tests, *tests_scattered), 1) if holds), None)


class Places(Table[Place], can_focus=False):
    COLUMNS = (
        Column("NAME", 20, share=1, keeps_end=True),
        Column("KIND", 10),
        Column("", 16, share=1),
    )

    def cells(self, row: Place) -> Sequence[Content]:
        return Content(plain(row.name)), Content(row.kind), Content.styled(plain(row.detail), MUTED)

    def action_open(self) -> None:
        self.app.simulate_key("enter")


class Finder(Dialog[Place]):
    BINDING_GROUP_TITLE = "Launcher: finding a project"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "down", "move(1)", "select", key_display="↓ ↑", priority=True, tooltip="Select a match"
        ),
        Binding("up", "move(-1)", show=False, priority=True),
        Binding("pagedown", "move(10)", show=False, priority=True),
        Binding("pageup", "move(-10)", show=False, priority=True),
    ]

    def __init__(self, title: str, folders: Folders, here: Path, *, profiles: bool = True) -> None:
        super().__init__(title)
        self._folders, self._here, self._with_profiles = folders, here, profiles
        self._found: list[Place] = []
        self._field = Field(placeholder="type a few letters, or a folder's path")
        self._table = Places(id="places")
        self._table.when_empty = "Looking…"

    def body(self) -> ComposeResult:
        yield from (self._field, self._table)

    def on_mount(self) -> None:
        self._looking = self.run_worker(self._look())

    def on_input_changed(self) -> None:
        self._show(None)

    async def on_input_submitted(self) -> None:
        if self._table.selected is None:  # Keys that were typed ahead of the list.
            await self._looking.wait()
        if self._table.selected:
            self.dismiss(self._table.selected)

    def action_move(self, rows: int) -> None:
        self._table.action_move(rows)

    async def _look(self) -> None:
        self._found = await asyncio.to_thread(places.recent_projects, self._folders)
        if self._with_profiles:
            self._found += await asyncio.to_thread(places.profiles, self._folders)
        self._show(None)
        nearby = await asyncio.to_thread(list, places.nearby_repositories(self._here))
        known = {each.folder for each in self._found}
        self._found += [each for each in nearby if each.folder not in known]
        self._table.when_empty = "Nothing matches. A folder's path works too, as ~/code/shop."
        self._show(self._table.selected if self._table.cursor else None)

    def _show(self, selected: Place | None) -> None:
        query = self._field.typed.strip()
        rows = matching(query, self._found)
        typed = Path(os.path.abspath(os.path.expanduser(query)))
        if query and os.path.isdir(typed) and all(each.folder != typed for each in rows):
            is_path = "/" in query or query == "."
            rows.insert(0 if is_path else len(rows), Place("folder", tilde(typed), folder=typed))
        self._table.set_rows(rows)
        self._table.select(rows.index(selected) if selected in rows else 0)
