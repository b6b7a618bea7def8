"""Keeps the tokens used on each day, apart from the sessions, so that `rm` does not lower them.

`usage/2026-01-31/ID.json` has one session's part of one local day. Only that session's supervisor
writes it, so no lock is needed.
"""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from claude_box import codec
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.policy.usage import Usage, added
from claude_box.store.folder_lock import delete_folder

FORMAT_VERSION = 1
KEEP_DAYS = 90
"""So many days with any use are kept."""


class Ledger:
    """One session's entries."""

    def __init__(self, folders: Folders, session: str) -> None:
        self._folders, self._session = folders, session
        self._days: dict[str, Usage] = {}
        self._unsaved: set[str] = set()

    def add(self, usage: Usage) -> None:
        day = _today()
        self._days[day] = added((self._days.get(day, Usage()), usage))
        self._unsaved.add(day)

    def save(self) -> None:
        """Write what was added. Raises OSError, and a later call tries again."""
        for day in sorted(self._unsaved):
            folder = _folder(self._folders) / day
            if not folder.exists():
                for old in _days(self._folders)[KEEP_DAYS - 1 :]:
                    delete_folder(old)
            content = json.dumps({"version": FORMAT_VERSION, **codec.encode(self._days[day])})
            file = private_folder(folder) / f"{self._session}.json"
            write_atomically(file, content.encode(), sync=False)
            self._unsaved.remove(day)


def used_today(folders: Folders) -> Usage:
    """Add up every session's tokens since local midnight. It reads a small file for each."""
    return added(_entries(_folder(folders) / _today()))


def used_by_day(folders: Folders) -> dict[str, Usage]:
    """Return each day's tokens, the newest first."""
    return {folder.name: added(_entries(folder)) for folder in _days(folders)}


def _folder(folders: Folders) -> Path:
    return folders.state / "usage"


def _today() -> str:
    return time.strftime("%Y-%m-%d")


def _days(folders: Folders) -> list[Path]:
    return sorted(_folder(folders).glob("????-??-??"), reverse=True)


def _entries(day: Path) -> Iterator[Usage]:
    for file in day.glob("[!.]*.json"):
        with contextlib.suppress(OSError, ValueError):
            yield codec.decode(Usage, json.loads(file.read_bytes()), numbers=codec.INT64)
