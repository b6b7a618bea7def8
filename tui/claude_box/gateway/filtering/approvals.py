"""Holds connections that wait for the user's answer.

A question stays until it is answered or its time is up, even if the client has gone. So a box
cannot swap one question for another while the user reaches for a key.
"""

import asyncio
import time
from collections.abc import Callable

from claude_box.gateway.bounds import Bounds
from claude_box.gateway.failures import Refused
from claude_box.gateway.filtering.access_log import AccessLog
from claude_box.gateway.filtering.flow import Flow
from claude_box.policy.hosts import HostRule
from claude_box.policy.verdict import Decision, Question, Verdict

OnQuestions = Callable[[tuple[Question, ...]], None]


class Approvals:
    def __init__(self, log: AccessLog, on_questions: OnQuestions, bounds: Bounds) -> None:
        self._log = log
        self._on_questions = on_questions
        self._bounds = bounds
        self._waiting: dict[Flow, tuple[Question, asyncio.Future[HostRule | None]]] = {}

    @property
    def flows(self) -> list[Flow]:
        """The flows that have no answer yet, oldest first."""
        return [flow for flow, (_, answer) in self._waiting.items() if not answer.done()]

    async def ask(
        self, flow: Flow, decision: Decision, scope: HostRule, can_read: bool
    ) -> HostRule | None:
        """Return the rule that lets it through, or None if it now needs none. Raises Refused.

        `scope` is what an answer for the session would cover.
        """
        if len(self._waiting) >= self._bounds.held:
            reason = f"{decision.reason}, and {self._bounds.held} others wait for an answer"
            raise Refused(Decision(Verdict.DENY, "too-many-held", reason))
        self._log.verdict(flow, decision)
        flow.asked = True
        seconds = self._bounds.held_time
        question = Question(
            flow.number,
            flow.host,
            flow.port,
            decision.reason,
            time.time() + seconds,
            method=flow.method if flow.path else None,
            path=flow.path,
            rule=str(scope),
            can_read=can_read,
        )
        answer: asyncio.Future[HostRule | None] = asyncio.get_running_loop().create_future()
        self._waiting[flow] = question, answer
        try:
            self._announce()
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            reason = f"{decision.reason}, and no answer came in {seconds:g} s"
            raise Refused(Decision(Verdict.DENY, "ask-timeout", reason)) from None
        finally:
            del self._waiting[flow]
            self._announce()

    def release(self, flow: Flow, rule: HostRule | None) -> None:
        self._waiting[flow][1].set_result(rule)

    def _announce(self) -> None:
        self._on_questions(tuple(self._waiting[flow][0] for flow in self.flows))
