"""Follows the agent's conversation, for its id, its title and the cost that the agent reports."""

import asyncio

from claude_box.agents.hooks import Hook, Moment
from claude_box.agents.interface import Conversations, Resumption
from claude_box.session.activity import Blank
from claude_box.session.journal import Journal

_LONGEST_TITLE = 100
_READ_SECONDS = 2.0
"""The conversation's file is read this long after a hook, and no more often."""
_MOST_CONVERSATIONS = 32


class TopicTracker:
    def __init__(self, conversations: Conversations, journal: Journal, blank: Blank) -> None:
        self._conversations, self._journal, self._blank = conversations, journal, blank
        self._earlier_cost: dict[str, float] = {}
        """What each conversation had cost before this session."""
        self._timer: asyncio.TimerHandle | None = None

    def start(self, resumption: Resumption | None, prompt: str | None) -> None:
        goes_on = resumption and not resumption.forks and resumption.pick(self._conversations)
        if goes_on:
            self._switch_to(goes_on)
        self._suggest(prompt or "")

    def see_hook(self, hook: Hook) -> None:
        is_new_turn = hook.moment is Moment.TURN_START
        if is_new_turn and (conversation := self._conversations.checked_id(hook.conversation)):
            if conversation != self._journal.record.conversation:
                self._switch_to(conversation)
            self._suggest(hook.prompt)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_READ_SECONDS, self._read_title)

    def finish(self) -> None:
        """Read the last title, and the cost, which an agent writes as it exits."""
        if self._timer:
            self._timer.cancel()
        self._read_title()
        costs = [
            max(cost - earlier, 0)
            for conversation, earlier in self._earlier_cost.items()
            if (cost := self._conversations.summary(conversation).cost) is not None
            and cost != earlier
        ]
        self._journal.update(cost=round(sum(costs), 6) if costs else None)

    def _switch_to(self, conversation: str) -> None:
        if (
            conversation not in self._earlier_cost
            and len(self._earlier_cost) >= _MOST_CONVERSATIONS
        ):
            return
        summary = self._conversations.summary(conversation)
        self._earlier_cost.setdefault(conversation, summary.cost or 0)
        self._journal.update(conversation=conversation, topic=self._line(summary.title))

    def _suggest(self, prompt: str) -> None:
        self._journal.update(topic=self._journal.record.topic or self._line(prompt))

    def _read_title(self) -> None:
        self._timer, record = None, self._journal.record
        if record.conversation:
            title = self._line(self._conversations.summary(record.conversation).title)
            self._journal.update(topic=title or record.topic)

    def _line(self, text: str) -> str | None:
        return self._blank(text, _LONGEST_TITLE).replace("\n", " ") if text.strip() else None
