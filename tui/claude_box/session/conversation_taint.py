"""Carries taint from a conversation to every session that resumes or forks it.

The agent's memory counts as one more conversation, which every session that has it takes part in.
"""

from collections.abc import Collection
from pathlib import Path

from claude_box.agents.interface import Resumption
from claude_box.agents.table import load_agent
from claude_box.folders import Folders
from claude_box.policy.plan import Plan
from claude_box.policy.taint import Taint, every_kind
from claude_box.session.memory_taint import MemoryTaint
from claude_box.store.taint_records import TaintRecords

MAX_CONVERSATIONS = 256
"""In one session. Past this, hooks are refused."""

_UNRECORDED = every_kind("this session's taint cannot be recorded")


class ConversationTaint:
    """The conversations of one session. A method that returns taint returns what it gains."""

    def __init__(
        self, plan: Plan, folders: Folders, session: str, memory: Path | None = None
    ) -> None:
        self._memory = MemoryTaint(memory, folders, plan.identity, session) if memory else None
        self._session = session
        self._conversations = load_agent(plan.agent).conversations(folders, plan.identity)
        self._records = TaintRecords.of_agent(folders, plan.identity, plan.agent)
        self._used: set[str] = set()
        self._maybe_forks: set[str] = set()
        """New conversations that may yet prove to be a copy of a tainted one."""

    def at_launch(self, resumption: Resumption | None) -> tuple[Taint, ...]:
        """Inherit from the memory and the resumed conversation. Raises OSError."""
        if self._memory:
            self._memory.begin()
        return (*self._from_memory(), *self._from_resumed(resumption))

    def _from_memory(self) -> tuple[Taint, ...]:
        try:
            return self._memory.inherit() if self._memory else ()
        except OSError:
            return _UNRECORDED

    def _from_resumed(self, resumption: Resumption | None) -> tuple[Taint, ...]:
        """Inherit from the conversation that the flags name.

        A fork has a new id and no file at its first hook, so only the flags tell its parent.
        """
        if resumption is None:
            return ()
        if resumption.conversation:
            parents = [resumption.conversation]
        elif resumption.forks:
            parents = self._records.tainted()
        elif self._records.tainted():
            parents = [each.id for each in self._conversations.newest()[:1]]
        else:
            return ()
        inherited = tuple(taint for each in parents for taint in self._records.of(each))
        if inherited and not resumption.forks:
            self._used.update(parents)  # No hook names it until the first prompt.
        return inherited

    def use(self, named: str, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        """Share taint with a conversation that a hook names. Raises ValueError for too many."""
        return (*self._join(named, taint), *self._from_memory())

    def _join(self, named: str, taint: tuple[Taint, ...]) -> tuple[Taint, ...]:
        if (conversation := self._conversations.checked_id(named)) is None:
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
        try:
            if taint and self._memory:
                self._memory.record(taint)
        except OSError:
            gained = _UNRECORDED
        return gained

    def clear(self, cleared: Collection[Taint]) -> None:
        """Take possible taint from the session's conversations. Raises OSError."""
        self._records.clear(self._session, cleared)
        if self._memory:
            self._memory.clear(cleared)

    def _from_parent(self, conversation: str) -> tuple[Taint, ...]:
        """Inherit for a fork or copy made inside the box: it has its parent's first message."""
        if conversation not in self._maybe_forks:
            return ()
        first_message = self._conversations.first_message
        others = [each for each in self._records.tainted() if each != conversation]
        first = first_message(conversation) if others else None
        if first or not others:
            self._maybe_forks.remove(conversation)
        parents = (each for each in others if first and first_message(each) == first)
        return tuple(taint for each in parents for taint in self._records.of(each))
