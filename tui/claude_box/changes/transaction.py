"""Carries out the steps of an undo or an apply, so that no interruption leaves it half done.

    state       file in the store   what happens                      after a crash or an error
    staging     staging.json        new content is written beside     it is rolled back: those
                                    its place, under passing names    files are deleted
    committed   committed.json      paths are deleted, made, renamed  it is finished
    done        neither             the session's history is replaced

Only staging needs room on the disk, apart from new folders.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.store import SnapshotStore, load, save
from claude_box.changes.timeline import History
from claude_box.changes.writer import Writer
from claude_box.errors import ClaudeBoxError
from claude_box.folders import private_folder
from claude_box.text import tilde

_STAGING, _COMMITTED, _NEXT_HISTORY = "staging.json", "committed.json", "next-history.json"


class Edits(NamedTuple):
    folder: Path
    steps: bytes
    """The id of a list of changes."""


class _Intent(NamedTuple):
    session: str
    name: str
    """The start of each staged file's name."""
    edits: tuple[Edits, ...]


def carry_out(
    store: SnapshotStore,
    objects: Objects,
    session: str,
    edits: Sequence[Edits],
    before: History,
    after: History,
) -> list[Path]:
    """Returns the paths that changed at the last moment, and so were left alone."""
    intent = _Intent(session, f".claude-box-{os.urandom(4).hex()}", tuple(edits))
    with store.locked("transaction"):
        if is_unfinished(store) or store.history(session) != before:
            raise ClaudeBoxError("another undo or apply came first", "Run this one again.")
        try:
            objects.commit()
            objects.sync()  # They are about to hold the only copy of what is replaced.
            private_folder(store.history_path(session).parent)
            save(store.folder / _NEXT_HISTORY, after, sync=True)
            save(store.folder / _STAGING, intent, sync=True)
            for writer in _writers(objects, intent):
                writer.stage()
            os.rename(store.folder / _STAGING, store.folder / _COMMITTED)
        except BaseException as error:
            _roll_back(store, objects, intent)
            if isinstance(error, OSError):
                raise ClaudeBoxError(_cannot_write(error), "Nothing was changed.") from error
            raise
        return _finish(store, objects, intent)


def is_unfinished(store: SnapshotStore) -> bool:
    return any((store.folder / name).exists() for name in (_STAGING, _COMMITTED))


def recover(store: SnapshotStore, objects: Objects) -> str | None:
    """Finishes or rolls back what an earlier command left, and says which it did."""
    if not is_unfinished(store):
        return None
    with store.locked("transaction"):
        if intent := load(store.folder / _STAGING, _Intent):
            _roll_back(store, objects, intent)
            return f"an interrupted undo or apply of session {intent.session} is rolled back"
        if intent := load(store.folder / _COMMITTED, _Intent):
            left = ", ".join(map(tilde, _finish(store, objects, intent)))
            but = f", but for what has changed since: {left}" if left else ""
            return f"an interrupted undo or apply of session {intent.session} is finished{but}"
    return None


def _roll_back(store: SnapshotStore, objects: Objects, intent: _Intent) -> None:
    for writer in _writers(objects, intent):
        writer.drop_staged()
    for name in (_STAGING, _NEXT_HISTORY):
        (store.folder / name).unlink(missing_ok=True)


def _finish(store: SnapshotStore, objects: Objects, intent: _Intent) -> list[Path]:
    try:
        left = [path for writer in _writers(objects, intent) for path in writer.commit()]
        with contextlib.suppress(FileNotFoundError):  # An earlier try got this far.
            os.replace(store.folder / _NEXT_HISTORY, store.history_path(intent.session))
    except OSError as error:
        raise ClaudeBoxError(
            _cannot_write(error),
            f"Nothing is lost. Mend that, and `claude-box diff {intent.session}` finishes the job.",
        ) from error
    (store.folder / _COMMITTED).unlink()
    return left


def _cannot_write(error: OSError) -> str:
    return f"cannot write {tilde(error.filename or 'the snapshot')}: {error.strerror}"


def _writers(objects: Objects, intent: _Intent) -> Iterator[Writer]:
    for folder, stored in intent.edits:
        if folder.is_dir():  # One that the user has deleted since must not block every command.
            with nofollow.top_folder(folder) as top:
                yield Writer(objects, folder, top, intent.name, trees.read_changes(objects, stored))
