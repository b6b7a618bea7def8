"""One workspace's snapshots, which all its sessions share.

    objects/                      file contents and trees
    stat-cache/                   one file for each folder that is recorded
    timelines/ID.json             a session's checkpoints, which its supervisor writes
    histories/ID.json             its undos and applies
    staging.json, committed.json  an undo or apply that is under way

Whoever uses the objects holds a shared lock, and pruning needs it alone.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from claude_box import codec
from claude_box.changes.snapshots.capture import Capture, Progress, Snapshot
from claude_box.changes.snapshots.objects import Objects, object_id
from claude_box.changes.snapshots.roots import Root
from claude_box.changes.snapshots.statcache import StatCache
from claude_box.changes.timeline import FORMAT_VERSION, History, Timeline
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.host.git.configedit import ConfigEdit
from claude_box.text import tilde

_Value = TypeVar("_Value")

_SHARE_OF_FREE_SPACE = 0.9
"""The most that one snapshot may take, so that the session has room to work."""


class SnapshotStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, folders: Folders, workspace: Path) -> "SnapshotStore":
        return cls(folders.workspace_state(workspace) / "snapshots")

    @contextlib.contextmanager
    def objects(self, *, alone: bool = False) -> Iterator[Objects]:
        """With `alone`, raises BlockingIOError if another process is using them."""
        mode = fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH
        with (
            self.locked("objects", mode),
            contextlib.closing(Objects(self.folder / "objects")) as objects,
        ):
            yield objects

    @contextlib.contextmanager
    def locked(self, name: str, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
        with open(private_folder(self.folder) / f"{name}.lock", "ab") as file:
            fcntl.flock(file, mode)
            yield

    def capture(
        self,
        objects: Objects,
        root: Root,
        first: bytes | None = None,
        progress: Progress = lambda done, total: None,
    ) -> Snapshot:
        """Records the root as it is now. Raises CannotSnapshot or OSError."""
        cache = StatCache(self.stat_cache(root.tree), objects)
        disk = os.statvfs(self.folder)
        room = int(disk.f_bavail * disk.f_frsize * _SHARE_OF_FREE_SPACE)
        return Capture(objects, cache, root, first, progress=progress).run(room)

    def stat_cache(self, tree: Path) -> Path:
        return self.folder / "stat-cache" / object_id(os.fsencode(tree)).hex()[:24]

    def sessions(self) -> list[str]:
        return [path.stem for path in self.folder.glob("timelines/[!.]*.json")]

    def timeline(self, session: str) -> Timeline | None:
        return load(self._timeline_path(session), Timeline)

    def save_timeline(self, session: str, timeline: Timeline) -> None:
        save(self._timeline_path(session), timeline)

    def history(self, session: str) -> History:
        return load(self.history_path(session), History) or History()

    def keep_config_edits(self, session: str, edits: tuple[ConfigEdit, ...]) -> None:
        save(self.history_path(session), self.history(session)._replace(config_edits=edits))

    def history_path(self, session: str) -> Path:
        return self.folder / "histories" / f"{session}.json"

    def forget(self, session: str) -> None:
        """Drops a session's snapshots. The next pruning frees their room."""
        self._timeline_path(session).unlink(missing_ok=True)
        self.history_path(session).unlink(missing_ok=True)

    def size(self) -> int:
        total = 0
        for path in self.folder.glob("*/*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def _timeline_path(self, session: str) -> Path:
        return self.folder / "timelines" / f"{session}.json"


def save(path: Path, value: object, *, sync: bool = False) -> None:
    private_folder(path.parent)
    content = json.dumps({"version": FORMAT_VERSION, **codec.encode(value)})
    write_atomically(path, content.encode(), sync=sync)


def load(path: Path, kind: type[_Value]) -> _Value | None:
    """Returns None if there is no such file. Raises ClaudeBoxError if it cannot be understood."""
    try:
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or data.get("version") != FORMAT_VERSION:
            raise ValueError("it has another format version: upgrade claude-box")
        return codec.decode(kind, data)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise ClaudeBoxError(f"{tilde(path)} cannot be read: {error}") from None
