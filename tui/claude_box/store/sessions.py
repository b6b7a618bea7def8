"""The sessions on disk: one folder each, with its record, log and kept output."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

from claude_box.errors import UsageError
from claude_box.folders import Folders, write_atomically
from claude_box.store.folder_lock import delete_folder, is_locked
from claude_box.store.lost import completed
from claude_box.store.record import FILE_NAME, Record, State, decode, encode

KEEP_DAYS = 30
"""A session that has not changed for this long, and is not running, is pruned at a launch."""

COPY_FILE = "copy.json"
"""While a session's folder has it, the session has a copy of its workspace, and must stay."""

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_DRAFT_SECONDS = 60
_EXIT_SECONDS, _POLL_SECONDS = 10.0, 0.03


def new_id() -> str:
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in os.urandom(6))


def await_supervisor(record: Record) -> None:
    """Wait for an exited session's supervisor, which has its last output and screen to save."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while record.state is State.EXITED and is_locked(record.folder) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


class Store:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def list(self) -> list[Record]:
        """Return every session, newest first."""
        named = (each for each in _children(self._folders.sessions) if each.name[0] != ".")
        records = filter(None, map(self._read, named))
        return sorted(records, key=lambda record: record.started, reverse=True)

    def get(self, session_id: str) -> Record | None:
        return self._read(self._folders.sessions / session_id)

    def find(self, name: str) -> Record:
        """Find a session by id, or else by label: the running one, or else the newest."""
        if name.isalnum() and (record := self.get(name)):
            return record
        labelled = [record for record in self.list() if record.label == name]
        if not labelled:
            raise UsageError(f"there is no session {name}", "`claude-box ls` lists them.")
        return max(labelled, key=lambda record: record.state is State.RUNNING)

    def running(self) -> tuple[Record, ...]:
        """Return the running sessions, without reading the records of the others."""
        names = (each.name for each in _children(self._folders.running) if each.name[0] != ".")
        return tuple(each for each in map(self.get, names) if each and each.state is State.RUNNING)

    def check_label(self, label: str, session_id: str) -> None:
        """Raise UsageError if this label would not name that session alone while it runs."""
        for other in self.list():
            if other.id != session_id and other.label == label and other.state is State.RUNNING:
                raise UsageError(f"a running session has the label {label}", "Choose another.")
            if other.id == label != session_id:
                raise UsageError(f"{label} is the id of another session", "Choose another label.")

    def save(self, record: Record) -> None:
        write_atomically(record.file, encode(record), sync=False)

    def remove(self, record: Record) -> None:
        """Delete an ended session's folder. Its conversation is kept."""
        if is_locked(record.folder):
            raise UsageError(
                f"session {record.name} is still running",
                f"Stop it first: claude-box stop {record.id}",
            )
        if (record.folder / COPY_FILE).exists():
            raise UsageError(
                f"session {record.name} still has its copy",
                f"Free it first: claude-box discard {record.id}",
            )
        delete_folder(record.folder)
        if record.folder.exists():
            raise UsageError(f"cannot remove {record.folder}", "Check that it is writable.")
        self.prune()

    def prune(self) -> None:
        """Drop old sessions, and what killed launches and supervisors have left."""
        now = time.time()
        for folder in _children(self._folders.sessions):
            if folder.name[0] != "." and _never_began(folder):
                delete_folder(folder)
        for parent, seconds in (
            (self._folders.sessions, KEEP_DAYS * 86400),
            (self._folders.running, 0),
            (self._folders.runtime, 0),
        ):
            for folder in _children(parent):
                # A name with a dot is a folder that is being made, and may not be locked yet.
                keep = _DRAFT_SECONDS if folder.name[0] == "." else seconds
                with contextlib.suppress(FileNotFoundError):
                    is_old = now - folder.stat().st_mtime >= keep
                    if is_old and not is_locked(folder) and not os.path.exists(folder / COPY_FILE):
                        delete_folder(folder)

    def _read(self, folder: Path) -> Record | None:
        # The lock is checked first, because a supervisor saves its exit before it unlocks.
        alive = is_locked(folder)
        try:
            record = decode((folder / FILE_NAME).read_bytes(), folder)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError) as error:
            problem = f"{folder / FILE_NAME} cannot be read: {error}"
            record = Record(folder.name, folder, self._folders.running / folder.name)
            # It is never saved over: a later release, or the user, may be able to read it.
            return replace(record, problem=problem, state=State.RUNNING if alive else State.LOST)
        if record.state is State.RUNNING and not alive:
            return completed(record, self.save)
        return record


def _never_began(folder: Path) -> bool:
    """Whether a launch made the folder and was killed before it had saved a record."""
    if os.path.lexists(f"{folder}/{FILE_NAME}") or is_locked(folder):
        return False
    # The log is looked for after the lock, since the session may have run and ended meanwhile.
    return not os.path.lexists(Record(folder.name, folder, folder).log)


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
