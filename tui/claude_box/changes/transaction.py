"""Carries out the steps of an undo or an apply, so that no interruption leaves it half done.

    state       file in the store   what happens                      after a crash or an error
    staging     staging.json        new content is written beside     it is rolled back: those
                                    its place, under passing names    files are deleted
    committed   committed.json      paths are deleted, made, renamed; it is finished
                                    then branches are moved
    done        neither             the session's history is replaced

Only staging needs room on the disk, apart from new folders. Ctrl-C rolls staging back. Later, and
for SIGTERM or a closed terminal, the work is finished first, and the signal takes effect then.
"""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.changes.branches import repository
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.objects import Objects
from claude_box.changes.store import SnapshotStore, load, save
from claude_box.changes.timeline import History, Ids, Move
from claude_box.changes.writer import Writer
from claude_box.errors import ClaudeBoxError
from claude_box.folders import private_folder
from claude_box.text import tilde

_STAGING, _COMMITTED, _NEXT_HISTORY = "staging.json", "committed.json", "next-history.json"
_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
"""These end the process at once, with no chance to roll back."""


class Edits(NamedTuple):
    folder: Path
    steps: bytes
    """The id of a list of changes."""


class Intent(NamedTuple):
    """All that a later command needs to finish the work."""

    session: str
    edits: tuple[Edits, ...]
    """One for each root, and then those that add objects to git folders."""
    moves: tuple[Move, ...]
    base: Ids
    expected: Ids
    """With `base`, what the history goes on saying of a path that is left alone."""
    untrusted: tuple[Path, ...]
    """No program in these folders is run."""
    name: str = ""
    """The start of each staged file's name."""


def carry_out(
    store: SnapshotStore,
    objects: Objects,
    intent: Intent,
    before: History,
    after: History,
    once_staged: Callable[[], None],
) -> list[Path]:
    """Returns the paths that changed at the last moment, and so were left alone.

    `once_staged` makes a change that cannot be staged. If it fails, nothing else is changed.
    """
    intent = intent._replace(name=f".claude-box-{os.urandom(4).hex()}")
    with store.locked("transaction"), _put_off(*_ENDINGS):
        if is_unfinished(store) or store.history(intent.session) != before:
            raise ClaudeBoxError("another undo or apply came first", "Run this one again.")
        try:
            objects.commit()
            objects.sync()  # They are about to hold the only copy of what is replaced.
            private_folder(store.history_path(intent.session).parent)
            save(store.folder / _NEXT_HISTORY, after, sync=True)
            save(store.folder / _STAGING, intent, sync=True)
            for edits in intent.edits:
                with _writer(objects, intent, edits) as writer:
                    writer.stage()
            with _put_off(signal.SIGINT):
                once_staged()
                os.rename(store.folder / _STAGING, store.folder / _COMMITTED)
                return _finish(store, objects, intent)
        except BaseException as error:
            if (store.folder / _STAGING).exists():
                with _put_off(signal.SIGINT):
                    _roll_back(store, objects, intent)
            if isinstance(error, OSError):
                raise cannot_write(error) from error
            raise


def is_unfinished(store: SnapshotStore) -> bool:
    return any((store.folder / name).exists() for name in (_STAGING, _COMMITTED))


def recover(store: SnapshotStore, objects: Objects) -> str | None:
    """Finishes or rolls back what an earlier command left, and says which it did."""
    if not is_unfinished(store):
        return None
    with store.locked("transaction"), _put_off(signal.SIGINT, *_ENDINGS):
        if intent := load(store.folder / _STAGING, Intent):
            _roll_back(store, objects, intent)
            return f"an interrupted undo or apply of session {intent.session} is rolled back"
        if intent := load(store.folder / _COMMITTED, Intent):
            left = ", ".join(map(tilde, _finish(store, objects, intent, is_late=True)))
            but = f", but for what has changed since: {left}" if left else ""
            return f"an interrupted undo or apply of session {intent.session} is finished{but}"
    return None


def cannot_write(error: OSError, outcome: str = "Nothing was changed.") -> ClaudeBoxError:
    place = tilde(error.filename or "to claude-box's state folder")
    return ClaudeBoxError(f"cannot write {place}: {error.strerror}", outcome)


@contextlib.contextmanager
def _put_off(*signals: signal.Signals) -> Iterator[None]:
    """It holds for this thread alone. The TUI has others, and waits for this one as it exits."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _roll_back(store: SnapshotStore, objects: Objects, intent: Intent) -> None:
    for edits in filter(_is_there, intent.edits):
        with _writer(objects, intent, edits) as writer:
            writer.drop_staged()
    for name in (_STAGING, _NEXT_HISTORY):
        (store.folder / name).unlink(missing_ok=True)


def _finish(
    store: SnapshotStore, objects: Objects, intent: Intent, *, is_late: bool = False
) -> list[Path]:
    advice = f"Nothing is lost. Mend that, and `claude-box diff {intent.session}` finishes the job."
    try:
        left = [_commit(objects, intent, edits, is_late) for edits in intent.edits]
        has_objects = not any(left[len(intent.base) :])
        unmoved = [
            move for move in intent.moves if not (has_objects and _move(store, intent, move))
        ]
        if len(unmoved) == len(intent.moves) > 0:
            (store.folder / _NEXT_HISTORY).unlink(missing_ok=True)
        elif any(left) or unmoved:
            _correct_history(store, objects, intent, left, bool(unmoved))
        with contextlib.suppress(FileNotFoundError):  # An earlier try got this far.
            os.replace(store.folder / _NEXT_HISTORY, store.history_path(intent.session))
        (store.folder / _COMMITTED).unlink()
    except OSError as error:
        raise cannot_write(error, advice) from error
    except ClaudeBoxError as error:
        raise ClaudeBoxError(*error.lines, advice) from error
    paths = (e.folder / path for e, each in zip(intent.edits, left, strict=True) for path in each)
    return [*paths, *(move.git_folder / "refs/heads" / move.branch for move in unmoved)]


def _commit(objects: Objects, intent: Intent, edits: Edits, is_late: bool) -> list[str]:
    if not _is_there(edits):
        return [step.path for step in trees.read_changes(objects, edits.steps)]
    with _writer(objects, intent, edits) as writer:
        if is_late:
            writer.restage()
        return writer.commit()


def _move(store: SnapshotStore, intent: Intent, move: Move) -> bool:
    if not (move.git_folder / "HEAD").exists():
        return False
    with repository.opened(move.git_folder, store.folder, intent.untrusted) as opened:
        return (move.new is None or bool(opened.commits([move.new]))) and opened.move(move)


def _correct_history(
    store: SnapshotStore,
    objects: Objects,
    intent: Intent,
    left: Sequence[list[str]],
    has_unmoved: bool,
) -> None:
    """Keeps what was left alone from counting as done, or the copy could be pruned with it."""

    def corrected(planned: Ids | None, before: Ids) -> Ids | None:
        return planned and tuple(
            trees.patched(objects, new, trees.find(objects, old, paths))
            for new, old, paths in zip(planned, before, left, strict=False)
        )

    if history := load(store.folder / _NEXT_HISTORY, History):
        history = history._replace(
            base=corrected(history.base, intent.base),
            expected=corrected(history.expected, intent.expected),
        )
        last = history.applies[-1] if has_unmoved and history.applies else None
        if last and last.branching and last.branching.moves == intent.moves:
            partial = last.branching._replace(heads=(), saved=intent.base[0])
            applies = (*history.applies[:-1], last._replace(branching=partial))
            history = history._replace(applies=applies)
        objects.commit()
        save(store.folder / _NEXT_HISTORY, history, sync=True)


def _is_there(edits: Edits) -> bool:
    """A folder that the user has deleted or replaced since must not block every command."""
    return edits.folder.is_dir() and edits.folder.resolve() == edits.folder


@contextlib.contextmanager
def _writer(objects: Objects, intent: Intent, edits: Edits) -> Iterator[Writer]:
    steps = trees.read_changes(objects, edits.steps)
    with nofollow.top_folder(edits.folder) if steps else contextlib.nullcontext(-1) as top:
        yield Writer(objects, edits.folder, top, intent.name, steps)
