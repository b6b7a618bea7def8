"""Carries taint from a conversation to every session that resumes or forks it."""

import re
from collections.abc import Collection

from claude_box.agents.claude.conversations import conversations, conversations_folder
from claude_box.folders import Folders
from claude_box.host.untrusted import read_start
from claude_box.policy.plan import Plan
from claude_box.policy.taint import Taint, every_kind
from claude_box.store.taint_records import TaintRecords

MAX_CONVERSATIONS = 256
"""In one session. Past this, hooks are refused."""

_HEAD_BYTES = 1 << 20
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_UNRECORDED = every_kind("this session's taint cannot be recorded")


class ConversationTaint:
    """The conversations of one session. A method that returns taint returns what it gains."""

    def __init__(self, plan: Plan, folders: Folders, session: str) -> None:
        self._plan, self._folders, self._session = plan, folders, session
        self._workspace = plan.identity
        self._records = TaintRecords(folders, self._workspace)
        self._used: set[str] = set()
        self._maybe_forks: set[str] = set()
        """New conversations that may yet prove to be a copy of a tainted one."""

    def at_launch(self) -> tuple[Taint, ...]:
        """Inherit from the conversation that the flags name.

        A fork has a new id and no file at its first hook, so only the flags tell its parent.
        """
        if self._plan.command is not None:
            return ()
        words = (*self._plan.claude.flags, *self._plan.claude.args)
        if named := re.search(rf"(?:^| )(?:--resume|-r)[= ]({_ID})\b", " ".join(words).lower()):
            parents = [named[1]]
        elif "--fork-session" in words:
            parents = self._records.tainted()
        elif {"--continue", "-c"} & set(words) and self._records.tainted():
            parents = [each.id for each in conversations(self._folders, self._workspace)[:1]]
        else:
            return ()
        inherited = tuple(taint for each in parents for taint in self._records.of(each))
        if inherited and "--fork-session" not in words:
            self._used.update(parents)  # No hook names it until the first prompt.
        return inherited

    def use(self, conversation: str, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        """Share taint with a conversation that a hook names. Raises ValueError for too many."""
        conversation = conversation.lower()
        if not re.fullmatch(_ID, conversation):
            return ()
        if conversation in self._used:
            return self._from_parent(conversation)
        if len(self._used) >= MAX_CONVERSATIONS:
            raise ValueError("too many conversations")
        self._used.add(conversation)
        inherited = self._records.of(conversation)
        if not inherited and not self._records.is_known_clean(conversation):
            self._maybe_forks.add(conversation)
            try:
                self._records.mark_clean(conversation)
            except OSError:
                return _UNRECORDED
        return (*inherited, *self._from_parent(conversation), *self.record(taint))

    def record(self, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        """Store the session's taint for all of its conversations, since they share its box."""
        gained: tuple[Taint, ...] = ()
        for conversation in self._used if taint else ():
            try:
                self._records.add(conversation, self._session, taint)
            except OSError:
                gained = _UNRECORDED
        return gained

    def clear(self, cleared: Collection[Taint]) -> None:
        """Take possible taint from the session's conversations. Raises OSError."""
        self._records.clear(self._session, cleared)

    def _from_parent(self, conversation: str) -> tuple[Taint, ...]:
        """Inherit for a fork or copy made inside the box: it has its parent's first message."""
        if conversation not in self._maybe_forks:
            return ()
        others = [each for each in self._records.tainted() if each != conversation]
        first = self._first_message(conversation) if others else None
        if first or not others:
            self._maybe_forks.remove(conversation)
        parents = (each for each in others if first and self._first_message(each) == first)
        return tuple(taint for each in parents for taint in self._records.of(each))

    def _first_message(self, conversation: str) -> bytes | None:
        folder = conversations_folder(self._folders, self._workspace)
        head = read_start(str(folder / f"{conversation}.jsonl"), _HEAD_BYTES) or b""
        found = re.search(rb'"uuid":"([^"]+)"', head)
        return found[1] if found else None
