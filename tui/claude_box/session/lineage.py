"""Carries taint from a conversation to every session that resumes or forks it.

Each conversation has a file in the workspace's state, out of every box's sight: `ID.clean`,
which is renamed to `ID.json` when it is tainted. A rename needs no room, so on a full disk the
result is a record that cannot be read, and that counts as every kind of taint.
"""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path

from claude_box.claude.conversations import conversations, conversations_folder
from claude_box.folders import Folders, private_folder, write_atomically
from claude_box.host.untrusted import read_start
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint

FORMAT_VERSION = 1
MAX_CONVERSATIONS = 256
"""In one session. Past this, hooks are refused."""

_HEAD_BYTES = 1 << 20
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Lineage:
    """Each method returns the taint that the session gains by it."""

    def __init__(self, plan: Plan, folders: Folders) -> None:
        self._plan, self._folders = plan, folders
        self._workspace = plan.workspace.host if plan.mounts else plan.home
        self._folder = folders.workspace_state(self._workspace) / "taint"
        self._met: set[str] = set()
        self._of_unknown_descent: set[str] = set()

    def at_launch(self) -> tuple[Taint, ...]:
        """A fork has a new id and no file at its first hook, so only the flags tell its parent."""
        words = (*self._plan.claude.flags, *self._plan.claude.args)
        if self._plan.command is not None:
            return ()
        if named := re.search(rf"(?:^| )(?:--resume|-r)[= ]({_ID})\b", " ".join(words).lower()):
            return self._of(named[1])
        if "--fork-session" in words:
            return tuple(taint for each in self._tainted() for taint in self._of(each))
        if {"--continue", "-c"} & set(words) and self._tainted():
            newest = conversations(self._folders, self._workspace)[:1]
            return tuple(taint for each in newest for taint in self._of(each.id))
        return ()

    def meet(self, conversation: str, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        """A hook names this conversation. Raises ValueError if there are too many."""
        conversation = conversation.lower()
        if not re.fullmatch(_ID, conversation):
            return ()
        if conversation in self._met:
            return self._from_parent(conversation)
        if len(self._met) >= MAX_CONVERSATIONS:
            raise ValueError("too many conversations")
        self._met.add(conversation)
        inherited = self._of(conversation)
        if not inherited and not os.path.exists(self._clean(conversation)):
            self._of_unknown_descent.add(conversation)
            try:
                private_folder(self._folder)
                self._clean(conversation).touch()
            except OSError:
                return _every_kind("this session's taint cannot be recorded")
        return (*inherited, *self._from_parent(conversation), *self.record(taint))

    def record(self, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        """Every conversation of the session shares its box, and so its taint."""
        try:
            for conversation in self._met if taint else ():
                known = self._of(conversation)
                if os.path.exists(self._clean(conversation)):
                    self._clean(conversation).replace(self._record(conversation))
                both = [asdict(each) for each in dict.fromkeys((*known, *taint))]
                content = json.dumps({"version": FORMAT_VERSION, "taint": both}).encode()
                write_atomically(self._record(conversation), content, sync=False)
        except OSError:
            return _every_kind("this session's taint cannot be recorded")
        return ()

    def _from_parent(self, conversation: str) -> tuple[Taint, ...]:
        """A fork or a copy that was made inside a box starts with its parent's first message."""
        if conversation not in self._of_unknown_descent:
            return ()
        others = [each for each in self._tainted() if each != conversation]
        first = self._first_message(conversation) if others else None
        if first or not others:
            self._of_unknown_descent.remove(conversation)
        kin = (each for each in others if first and self._first_message(each) == first)
        return tuple(taint for each in kin for taint in self._of(each))

    def _first_message(self, conversation: str) -> bytes | None:
        folder = conversations_folder(self._folders, self._workspace)
        head = read_start(str(folder / f"{conversation}.jsonl"), _HEAD_BYTES) or b""
        found = re.search(rb'"uuid":"([^"]+)"', head)
        return found[1] if found else None

    def _tainted(self) -> list[str]:
        return [path.stem for path in self._folder.glob("[!.]*.json")]

    def _of(self, conversation: str) -> tuple[Taint, ...]:
        try:
            stored = json.loads(self._record(conversation).read_bytes())
            if stored["version"] == FORMAT_VERSION:
                return tuple(Taint(Label(each["kind"]), each["source"]) for each in stored["taint"])
        except FileNotFoundError:
            return ()
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return _every_kind("the conversation's taint record cannot be read")

    def _clean(self, conversation: str) -> Path:
        return self._folder / f"{conversation}.clean"

    def _record(self, conversation: str) -> Path:
        return self._folder / f"{conversation}.json"


def _every_kind(source: str) -> tuple[Taint, ...]:
    return tuple(Taint(kind, source) for kind in Label)
