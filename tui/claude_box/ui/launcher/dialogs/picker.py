"""The dialog that picks a folder: by typing with completion, from a tree, or from recent ones."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Tree
from textual.widgets.tree import TreeNode

from claude_box.folders import Folders
from claude_box.store.sessions import Store
from claude_box.text import plain, tilde
from claude_box.ui.dialogs import Dialog
from claude_box.ui.prompts import Field, Problem

_MOST_RECENT = 5
_MOST = 500
"""Folders listed under one parent. Typing narrows them."""


def subfolders(parent: Path, prefix: str = "") -> list[Path]:
    """As a shell completes: a name with a leading dot only when the prefix has one."""
    try:
        with os.scandir(parent) as entries:
            names = [
                entry.name
                for entry in entries
                if entry.name.startswith(prefix)
                and (prefix or entry.name[0] != ".")
                and (entry.is_dir(follow_symlinks=False) or os.path.isdir(entry))
            ]
    except (OSError, ValueError):
        return []
    return [parent / name for name in sorted(names, key=str.casefold)]


def recent_folders(folders: Folders, leave_out: Sequence[Path]) -> list[Path]:
    """What the latest sessions mounted."""
    mounted = (Path(mount.host) for record in Store(folders).list() for mount in record.mounts)
    wanted = (path for path in dict.fromkeys(mounted) if path not in leave_out)
    return list(islice(filter(os.path.isdir, wanted), _MOST_RECENT))


class FolderTree(Tree[Path]):
    ICON_NODE = "▸ "
    ICON_NODE_EXPANDED = "▾ "
    BINDING_GROUP_TITLE = "Folder picker"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", "choose", tooltip="Choose the folder"),
        Binding("right,l", "open", "open", tooltip="Show the folders in it"),
        Binding("left,h", "close", "up", tooltip="Close it, or go to its parent"),
        Binding("j", "cursor_down", show=False),
        Binding("up,k", "up", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("")
        self.show_root = False
        self.auto_expand = False
        self.guide_depth = 2

    def action_up(self) -> None:
        if self.cursor_line > 0:
            self.action_cursor_up()
        else:
            self.screen.focus_previous()

    def action_open(self) -> None:
        if self.cursor_node:
            self.cursor_node.expand()

    async def action_close(self) -> None:
        node = self.cursor_node
        if node is None:
            return
        if node.parent is self.root:
            if node.data:
                await self.run_action("screen.ascend")
        elif node.is_expanded:
            node.collapse()
        else:
            self.move_cursor(node.parent)

    async def on_tree_node_expanded(self, event: Tree.NodeExpanded[Path]) -> None:
        node = event.node
        if node.data and node.parent is not self.root and not node.children:
            add_folders(node, await asyncio.to_thread(subfolders, node.data))


def add_folders(node: TreeNode[Path], folders: Sequence[Path]) -> None:
    for folder in folders[:_MOST]:
        node.add(Text(plain(folder.name)), folder)
    if len(folders) > _MOST:
        node.add_leaf(Text(f"and {len(folders) - _MOST:,} more", "dim"))
    if not folders:
        node.add_leaf(Text("no folders", "dim"))


class PathField(Field):
    BINDING_GROUP_TITLE = "Folder picker"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "screen.complete", "complete", tooltip="Complete the typed path"),
        Binding("down", "screen.browse", "browse", tooltip="Go from the path to the tree"),
    ]


class FolderPicker(Dialog[Path]):
    """The tree opens at `start`, and follows what is typed."""

    def __init__(self, title: str, folders: Folders, mounted: Sequence[Path]) -> None:
        """`mounted` starts with the workspace."""
        super().__init__(title)
        self._find_recent = partial(recent_folders, folders, mounted)
        self._recent: list[Path] | None = None
        home = Path.home()
        self._start = home if home.is_relative_to(mounted[0]) else mounted[0].parent
        self._field = PathField(placeholder="type a path, or press ↓ to browse")
        self._tree = FolderTree()

    def body(self) -> ComposeResult:
        yield self._field
        yield Problem()
        yield self._tree

    def on_mount(self) -> None:
        self.run_worker(self._list(), exclusive=True)

    def on_input_changed(self) -> None:
        self.query_one(Problem).show()
        self.run_worker(self._list(), exclusive=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not event.value:
            self.action_browse()
        elif os.path.isdir(path := self._typed(self._field.typed)):
            self.dismiss(path)
        else:
            self.query_one(Problem).show(f"{tilde(path)} is not a folder")

    def on_tree_node_selected(self, event: Tree.NodeSelected[Path]) -> None:
        if event.node.data:
            self.dismiss(event.node.data)

    async def action_complete(self) -> None:
        typed = self._field.typed
        matches = await asyncio.to_thread(subfolders, *self._parent_and_prefix())
        if matches:
            head = typed[: typed.rfind("/") + 1] if typed else f"{tilde(self._start).rstrip('/')}/"
            common = os.path.commonprefix([match.name for match in matches])  # noqa: RUF071
            self._type(head + common + ("/" if len(matches) == 1 else ""))

    def action_browse(self) -> None:
        self._tree.focus()
        self._tree.cursor_line = 1

    async def action_ascend(self) -> None:
        self._start = self._parent_and_prefix()[0].parent
        with self._field.prevent(Input.Changed):
            self._type("")
        await self._list()
        self._tree.cursor_line = len(self._recent) + 1 if self._recent else 0

    def _type(self, text: str) -> None:
        self._field.original, self._field.value = text, plain(text)
        self._field.action_end()

    def _typed(self, text: str) -> Path:
        """As in the shell, a relative path starts where claude-box was started."""
        return Path(os.path.abspath(os.path.expanduser(text)))

    def _parent_and_prefix(self) -> tuple[Path, str]:
        text = self._field.typed
        if not text:
            return self._start, ""
        head, slash, prefix = ("~/" if text == "~" else text).rpartition("/")
        return self._typed(head + slash), prefix

    async def _list(self) -> None:
        parent, prefix = self._parent_and_prefix()
        folders = await asyncio.to_thread(subfolders, parent, prefix)
        if self._recent is None:
            self._recent = await asyncio.to_thread(self._find_recent)
        self._tree.clear()
        if self._recent and not self._field.value:
            recent = self._tree.root.add(Text("Recent", "bold"), expand=True)
            for folder in self._recent:
                recent.add(Text(tilde(folder)), folder)
        add_folders(self._tree.root.add(Text(tilde(parent), "bold"), parent, expand=True), folders)
