"""Connections that wait for the user's answer.

A question stays until it is answered or its time is up, even if the client has gone. So a box
cannot swap one question for another while the user reaches for a key.
"""

import asyncio
import time
from collections.abc import Callable

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Refused
from claude_box.gateway.journal import Journal
from claude_box.gateway.passage import Passage
from claude_box.policy.hosts import HostRule
from claude_box.policy.verdict import Decision, Question, Verdict

OnQuestions = Callable[[tuple[Question, ...]], None]


class Held:
    def __init__(self, journal: Journal, on_questions: OnQuestions, bounds: Bounds) -> None:
        self._journal = journal
        self._on_questions = on_questions
        self._bounds = bounds
        self._waiting: dict[Passage, tuple[Question, asyncio.Future[HostRule | None]]] = {}

    @property
    def passages(self) -> list[Passage]:
        """Those with no answer yet, oldest first."""
        return [passage for passage, (_, answer) in self._waiting.items() if not answer.done()]

    async def ask(self, passage: Passage, decision: Decision) -> HostRule | None:
        """Return the rule that lets it through, or None if it now needs none. Raises Refused."""
        if len(self._waiting) >= self._bounds.held:
            reason = f"{decision.reason}, and {self._bounds.held} others wait for an answer"
            raise Refused(Decision(Verdict.DENY, "too-many-held", reason))
        self._journal.verdict(passage, decision)
        passage.asked = True
        seconds = self._bounds.held_time
        question = Question(
            passage.number, passage.host, passage.port, decision.reason, time.time() + seconds
        )
        answer: asyncio.Future[HostRule | None] = asyncio.get_running_loop().create_future()
        self._waiting[passage] = question, answer
        try:
            self._announce()
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            reason = f"{decision.reason}, and no answer came in {seconds:g} s"
            raise Refused(Decision(Verdict.DENY, "ask-timeout", reason)) from None
        finally:
            del self._waiting[passage]
            self._announce()

    def release(self, passage: Passage, rule: HostRule | None) -> None:
        self._waiting[passage][1].set_result(rule)

    def _announce(self) -> None:
        self._on_questions(tuple(self._waiting[passage][0] for passage in self.passages))
