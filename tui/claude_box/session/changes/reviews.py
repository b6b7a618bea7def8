"""Opens a session's changes by its record, and says when they may not be touched.

The CLI and the TUI both come through here. A proposal is shown with `changes.display`, and
carried out inside the same `open_review`.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from claude_box.changes.review import NoSnapshots, Proposal, Review, review
from claude_box.changes.selection import Selection
from claude_box.changes.snapshots.capture import CannotSnapshot
from claude_box.changes.store import SnapshotStore
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.guards import worktrees
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount
from claude_box.session.changes.jobs import why_it_failed
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store
from claude_box.text import tilde


class StillWriting(ClaudeBoxError):
    """A running session can write a folder that is about to be changed."""

    def __init__(self, writer: Record, problem: str) -> None:
        super().__init__(problem, f"Stop it first: claude-box stop {writer.id}")
        self.writer = writer


def snapshots_of(record: Record, folders: Folders) -> SnapshotStore:
    return SnapshotStore.of(folders, Path(record.workspace))


def has_snapshots(record: Record, folders: Folders) -> bool:
    return record.id in snapshots_of(record, folders).sessions()


@contextlib.contextmanager
def open_review(record: Record, folders: Folders) -> Iterator[Review]:
    """Raises NoSnapshots. For a running session it takes a snapshot, which can take seconds."""
    if record.problem:
        raise ClaudeBoxError(record.problem)
    if not has_snapshots(record, folders):
        raise NoSnapshots(f"session {record.name} has no snapshots", _why_none(record))
    is_running = record.state is State.RUNNING
    with contextlib.ExitStack() as stack:
        try:
            store = snapshots_of(record, folders)
            opened = stack.enter_context(review(store, record.id, is_running=is_running))
        except (CannotSnapshot, OSError) as error:
            raise ClaudeBoxError(
                f"cannot record the files as they are now: {why_it_failed(error)}",
                "The earlier snapshots are whole. Make room or mend that, and try again.",
            ) from error
        yield opened


def propose_undo(
    opened: Review, folders: Folders, selection: Selection, turn: int | None = None
) -> Proposal:
    with _naming_a_lost_folder(opened):
        return _unless_written(opened.propose_undo(selection, turn), folders)


def propose_redo(opened: Review, folders: Folders) -> Proposal:
    with _naming_a_lost_folder(opened):
        return _unless_written(opened.propose_redo(), folders)


def carry_out(opened: Review, proposal: Proposal, folders: Folders) -> list[Path]:
    """Returns the paths that changed at the last moment, and so were left alone.

    It looks for writers again, since a session may have started while the user was deciding.
    """
    return opened.carry_out(_unless_written(proposal, folders))


def refuse_while_written(changed: Iterable[Path], folders: Folders) -> None:
    """Raises StillWriting if a running session can write in, or above, one of these folders."""
    running = [each for each in Store(folders).list() if each.state is State.RUNNING]
    for folder in map(str, changed):
        for record in running:
            written = map(str, _written_by(record, folders))
            if any(is_within(folder, each) or is_within(each, folder) for each in written):
                raise StillWriting(
                    record,
                    f"session {record.name} is running, and can write {_shown(folder, folders)}",
                )


@contextlib.contextmanager
def _naming_a_lost_folder(opened: Review) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        for root in opened.roots:
            if not root.source.is_dir():
                raise ClaudeBoxError(
                    f"{tilde(root.source)} has been moved or deleted", "Put it back, and try again."
                ) from error
            if not root.tree.is_dir():
                raise ClaudeBoxError(
                    "the copy has been discarded, and nothing of it is applied"
                ) from error
        raise


def _unless_written(proposal: Proposal, folders: Folders) -> Proposal:
    """A folder with nothing to do may be in use, as the git folder that worktrees share can be."""
    pairs = zip(proposal.folders, proposal.fits, strict=True)
    changed = [folder for folder, fit in pairs if fit.steps or fit.conflicts]
    changed += (move.git_folder for move in proposal.moves)
    changed += (edit.file.parent for edit in proposal.config_edits)
    refuse_while_written(changed or proposal.folders[:1], folders)
    return proposal


def _written_by(record: Record, folders: Folders) -> list[Path]:
    if timeline := snapshots_of(record, folders).timeline(record.id):
        return [root.tree for root in timeline.roots]
    mounts = tuple(Mount(Path(each.host), each.target, each.writable) for each in record.mounts)
    return [each.tree for each in mounts + worktrees.git_folders(mounts).mounts if each.writable]


def _shown(folder: str, folders: Folders) -> str:
    return "its copy" if is_within(folder, str(folders.state)) else tilde(folder)


def _why_none(record: Record) -> str:
    if record.copy_moved_to:
        return f"They went with its copy to session {record.copy_moved_to}, which resumed it."
    if not any(mount.writable for mount in record.mounts):
        return "It had no writable mount."
    if not record.runs_agent:
        return "--exec and --shell are recorded only with --snapshot."
    return "It ran without them, or they have been pruned."
