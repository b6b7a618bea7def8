"""Keeps each agent's conversations for one workspace, apart from every other agent's.

A box writes these files, so they are read as untrusted: no symlink is followed, only regular
files are opened, and only their beginnings are read.
"""

import contextlib
import itertools
import json
import os
import re
import stat
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.interface import Conversation, Conversations, Summary
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.host.untrusted import read_start
from claude_box.text import plain

_MAX_LISTED, _MAX_ENTRIES, _MAX_TITLE = 200, 20_000, 100
_HEAD_BYTES, _LONG_HEAD_BYTES = 256 << 10, 4 << 20

Records = list[Mapping[str, object]]


def kept_folder(folders: Folders, workspace: Path, agent: str) -> Path:
    return folders.workspace_state(workspace) / f"conversations-{agent}"


class ConversationFiles(Conversations):
    """For an agent that keeps each conversation as a file of JSON lines, at any depth."""

    id_pattern = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    """It must match nothing that is unsafe as a file's name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @abstractmethod
    def id_of(self, file: Path) -> str | None:
        """Return the id of the conversation in a file, from its name or from `read`."""

    @abstractmethod
    def title_of(self, records: Records) -> str:
        """Return the conversation's name, or else its first prompt."""

    def origin_of(self, records: Records) -> str:
        """Identify the first message, in a way that a fork shares with its parent."""
        return self.title_of(records)

    def read(self, file: Path) -> Records:
        """Read a file's first records, and more of it if the first prompt is a long one."""
        found = _records_in(file, _HEAD_BYTES)
        return found if self.title_of(found) else _records_in(file, _LONG_HEAD_BYTES)

    def newest(self) -> list[Conversation]:
        found: dict[str, Conversation] = {}
        for modified, conversation, file in itertools.islice(self._files(), _MAX_LISTED):
            title = " ".join(self.title_of(self.read(file)).split())[:_MAX_TITLE]
            shown = plain(title)[:_MAX_TITLE] or "(untitled)"
            found.setdefault(conversation, Conversation(conversation, shown, modified))
        return list(found.values())

    def summary(self, conversation: str) -> Summary:
        return Summary(self.title_of(self._records(conversation)))

    def checked_id(self, text: str) -> str | None:
        return next((t for t in (text, text.lower()) if re.fullmatch(self.id_pattern, t)), None)

    def first_message(self, conversation: str) -> bytes | None:
        return self.origin_of(self._records(conversation)).encode(errors="replace") or None

    def on_host(self, environ: Mapping[str, str]) -> list[Conversation]:
        return []

    def import_from_host(self, conversation: str, environ: Mapping[str, str]) -> None:
        raise UsageError("only Claude Code's conversations can be imported")

    def _records(self, conversation: str) -> Records:
        found = (self.read(file) for _, each, file in self._files() if each == conversation)
        return next(found, [])

    def _files(self) -> Iterator[tuple[float, str, Path]]:
        """Yield each conversation's time, id and file, the newest first."""
        for modified, file in sorted(_regular_files(self._folder), reverse=True):
            if conversation := self.checked_id(self.id_of(file) or ""):
                yield modified, conversation, file


def _records_in(file: Path, size: int) -> Records:
    """Read the JSON objects on a file's first lines."""
    found: Records = []
    for line in (read_start(str(file), size) or b"").splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                found.append(record)
    return found


def _regular_files(top: Path) -> Iterator[tuple[float, Path]]:
    """A time is capped at now, since a box can set one that no date can show."""
    pending, left = [str(top)], _MAX_ENTRIES
    while pending and left:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            listed = list(itertools.islice(entries, left))
            left -= len(listed)
            for entry in sorted(listed, key=lambda entry: entry.name):  # Dates: the latest first.
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
                elif stat.S_ISREG(status.st_mode):
                    yield max(1, min(status.st_mtime, time.time())), Path(entry.path)
