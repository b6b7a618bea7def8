"""Copies a workspace, with its git folder if that lies elsewhere."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from claude_box.changes.copying import alternates, repositories
from claude_box.changes.copying.edits import CopyEditor
from claude_box.changes.copying.finishing import finish
from claude_box.changes.copying.index import Owner
from claude_box.changes.copying.repositories import Layout
from claude_box.changes.copying.tree import Copied, Rules, TreeCopy
from claude_box.changes.snapshots.statcache import StatCache
from claude_box.changes.store import SnapshotStore
from claude_box.folders import private_folder


class WorkspaceCopy:
    """Call `make`, then change what must differ through `edits`, then call `finish`.

    Each step raises OSError or BoxError, and the caller then removes the copy.
    """

    def __init__(self, layout: Layout, tree: Path, store: SnapshotStore | None) -> None:
        """With a `store`, files are stored as they are copied, for the first snapshot."""
        self.edits = CopyEditor(tree)
        self.git_folders: list[str] = []
        self._layout, self._tree, self._store = layout, tree, store
        self._copied = Copied()

    @property
    def unreadable(self) -> Collection[str]:
        return self._copied.unreadable

    def make(self, rules: Rules, dot_gits: Iterable[str], progress: Callable[[int], None]) -> None:
        """`dot_gits` are the host paths of the workspace's `.git` files."""
        layout, chosen = self._layout, rules.choose

        def choose(folder: str, names: Collection[str]) -> Collection[str]:
            names = chosen(folder, names)
            return layout.choose(folder, names) if layout.is_git(folder) else names

        private_folder(self._tree)
        rules = rules._replace(choose=choose)
        self._copy(Path(layout.source), "", rules, progress)
        if layout.common:
            self.edits.remove(".git")
            self.edits.make_folder(".git")
            done = len(self._copied.twins)
            self._copy(Path(layout.common), ".git", rules, lambda files: progress(done + files))
        repositories.detach(self.edits, layout, dot_gits)
        self.git_folders = list(repositories.git_folders(self.edits, self._copied.folders))

    def refresh_indexes(self, owner: Owner) -> None:
        for git_folder in self.git_folders:
            repositories.refresh_index(self.edits, git_folder, self._copied.twins, owner)

    def dissociate(self, untrusted: Sequence[Path]) -> list[str]:
        """Brings in the objects that are borrowed, and returns the host folders that lent them."""
        return [
            lender
            for git_folder in self.git_folders
            for lender in alternates.dissociate(self.edits, self._layout, git_folder, untrusted)
        ]

    def finish(self) -> None:
        finish(self._tree, self._copied.folders)
        if self._store:
            StatCache.seed(self._store.stat_cache(self._tree), self._copied.stored, time.time_ns())

    def _copy(self, source: Path, path: str, rules: Rules, progress: Callable[[int], None]) -> None:
        with self._store.objects() if self._store else contextlib.nullcontext() as objects:
            copied = TreeCopy(source, self._tree / path, rules, objects, progress).run()
        for inner, folder in copied.folders.items():
            place = self._layout.in_copy(f"{source}/{inner}".rstrip("/")) if path else inner
            self._copied.folders[place or ""] = folder
        self._copied.stored |= copied.stored
        self._copied.twins |= copied.twins
        self._copied.unreadable |= copied.unreadable
