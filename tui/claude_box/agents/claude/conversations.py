"""The conversations that are kept for one host workspace.

A box writes these files, so they are read as untrusted: no symlink is followed, only regular
files are opened, only their ends are read, and an id is always a UUID.
"""

import os
import re
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, parse_document, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.settings import config_folder
from claude_box.agents.claude.hooks import as_typed
from claude_box.agents.claude.host_conversations import copy_in, host_folder
from claude_box.agents.interface import Conversation, Conversations, Resumption, Summary
from claude_box.folders import Folders
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import Bind, Grant, Link, Placement, Scratch
from claude_box.policy.plan import WORKSPACE, Plan
from claude_box.text import plain

MAX_LISTED = 200
MAX_TITLE = 100
_PROJECT = WORKSPACE.replace("/", "-")
_LONGEST_NAME = 200
"""Claude Code ends a longer folder name with a hash."""
_END_BYTES = 128 << 10
_HEAD_BYTES = 1 << 20
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FILE_NAME = rf"{_ID}\.jsonl"
_TITLE_KEYS = ("customTitle", "aiTitle", "summary")
_COST_KEY = "totalCostUSD"


class Transcripts(Conversations):
    """Claude Code keeps each conversation as a file of JSON lines, named for its id."""

    def __init__(self, folders: Folders, workspace: Path) -> None:
        self._folders, self._workspace = folders, workspace

    def newest(self) -> list[Conversation]:
        return conversations(self._folders, self._workspace)

    def summary(self, conversation: str) -> Summary:
        folder = conversations_folder(self._folders, self._workspace)
        records = _records(folder / f"{conversation}.jsonl")
        costs = (record.get(_COST_KEY) for record in reversed(records))
        sane = (cost for cost in costs if isinstance(cost, int | float) and 0 <= cost < 1e9)
        return Summary(_name(records), next(sane, None))

    def on_host(self, environ: Mapping[str, str]) -> list[Conversation]:
        return _listed(self._host_folder(environ))

    def is_only_on_host(self, conversation: str, environ: Mapping[str, str]) -> bool:
        name, kept = f"{conversation}.jsonl", conversations_folder(self._folders, self._workspace)
        return not os.path.lexists(kept / name) and os.path.isfile(
            self._host_folder(environ) / name
        )

    def import_from_host(self, conversation: str, environ: Mapping[str, str]) -> None:
        kept = conversations_folder(self._folders, self._workspace)
        copy_in(conversation, self._host_folder(environ), kept)

    def _host_folder(self, environ: Mapping[str, str]) -> Path:
        return host_folder(HostConfig(Path.home(), environ).folder, self._workspace)

    def checked_id(self, text: str) -> str | None:
        return text.lower() if re.fullmatch(_ID, text.lower()) else None

    def first_message(self, conversation: str) -> bytes | None:
        folder = conversations_folder(self._folders, self._workspace)
        head = read_start(str(folder / f"{conversation}.jsonl"), _HEAD_BYTES) or b""
        found = re.search(rb'"uuid":"([^"]+)"', head)
        return found[1] if found else None


def resumption(plan: Plan) -> Resumption | None:
    """Read from Claude Code's arguments which conversation it will go on from."""
    words = (*plan.claude.flags, *plan.claude.args)
    forks = "--fork-session" in words
    if named := re.search(rf"(?:^| )(?:--resume|-r)[= ]({_ID})\b", " ".join(words).lower()):
        return Resumption(named[1], forks)
    return Resumption(None, forks) if forks or {"--continue", "-c"} & set(words) else None


def conversations_folder(folders: Folders, workspace: Path) -> Path:
    return folders.workspace_state(workspace) / "conversations"


def conversations_grant(plan: Plan, folders: Folders) -> Grant:
    """Mount this workspace's conversations where Claude Code looks for them.

    It would file them by working directory, which varies with the layout and with `--worktree`.
    So it is given one name for the folder, which it heeds only beside CLAUDE_CONFIG_DIR.
    """
    kept = conversations_folder(folders, plan.identity)
    config = config_folder(plan)
    target = f"{config}/projects/{_PROJECT}"
    # `memory` reaches the prompt, so it is not kept. Since it is a mount point in every box and
    # its parent is a mount's root, no box can leave a symlink there for the next launch to follow.
    placements: tuple[Placement, ...] = (
        Bind(kept, target, writable=True),
        Scratch(f"{target}/memory"),
        Link(f"{config}/.claude.json", f"{plan.home}/.claude.json"),  # CLAUDE_CONFIG_DIR moves it.
        *_for_older_versions(plan, target),
    )
    env = {"CLAUDE_CONFIG_DIR": config, "CLAUDE_CODE_PROJECT_DIR_NAME": _PROJECT}
    summary = "this workspace's conversations, kept for -c and -r"
    return Grant("conversations", summary, placements, env, folders=(kept, kept / "memory"))


def _for_older_versions(plan: Plan, target: str) -> list[Link]:
    """Lead to the same folder from the name that a version without the variable would use."""
    name = re.sub(r"[^a-zA-Z0-9]", "-", plan.workspace.place)
    is_needed = name != _PROJECT and len(name) <= _LONGEST_NAME
    return [Link(f"{os.path.dirname(target)}/{name}", target)] if is_needed else []


def conversations(folders: Folders, workspace: Path) -> list[Conversation]:
    """List a workspace's conversations, the newest first, up to `MAX_LISTED`."""
    return _listed(conversations_folder(folders, workspace.resolve()))


def _listed(folder: Path) -> list[Conversation]:
    found = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if re.fullmatch(_FILE_NAME, entry.name) and (modified := _modified(entry)):
                    found.append((modified, entry.name))
    except OSError:
        return []
    return [
        Conversation(name.removesuffix(".jsonl"), _title(_records(folder / name)), modified)
        for modified, name in sorted(found, reverse=True)[:MAX_LISTED]
    ]


def _modified(entry: os.DirEntry[str]) -> float | None:
    """Return a regular file's mtime, capped at now: a box can set one that no date can show."""
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return None
    return max(1, min(status.st_mtime, time.time())) if stat.S_ISREG(status.st_mode) else None


def _records(path: Path) -> list[Document]:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return []
            head = file.read(_END_BYTES)
            file.seek(max(len(head), status.st_size - _END_BYTES))
            lines = (head + file.read(_END_BYTES)).splitlines()
    except OSError:
        return []
    marks = (b'"user"', *(key.encode() for key in (*_TITLE_KEYS, _COST_KEY)))
    return [parse_document(line) for line in lines if any(mark in line for mark in marks)]


def _title(records: list[Document]) -> str:
    return plain(" ".join(_name(records).split())[:MAX_TITLE])[:MAX_TITLE] or "(untitled)"


def _name(records: list[Document]) -> str:
    """Return the conversation's latest name, or else the first thing that the user said."""
    names = (record.get(key) for key in _TITLE_KEYS for record in reversed(records))
    for text in (*names, *map(_prompt, records)):
        if isinstance(text, str) and text.strip():
            return text
    return ""


def _prompt(record: Document) -> object:
    if record.get("type") != "user" or record.get("isMeta"):
        return None
    content = section(record.get("message")).get("content")
    if isinstance(content, list) and content:
        content = section(content[0]).get("text")
    content = as_typed(content) if isinstance(content, str) else content
    # Slash commands and their output are recorded as markup.
    return None if isinstance(content, str) and content.startswith("<") else content
