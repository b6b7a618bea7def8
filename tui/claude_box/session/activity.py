"""Tells from the agent's hooks whether a session is working, idle or waiting, and on what."""

import asyncio
import time
from collections.abc import Callable

from claude_box.agents.hooks import Hook, Moment
from claude_box.agents.interface import Agent
from claude_box.policy.plan import WORKSPACE
from claude_box.policy.verdict import Decision, Verdict
from claude_box.session.journal import Journal
from claude_box.store.record import Activity

Blank = Callable[[str, int], str]
"""Blanks the secrets in a text, and cuts it to a length."""

_LONGEST_LINE = 200
_MOST_CALLS = 32
_QUEUE_SECONDS = 2.0
"""After a turn, an agent takes up a prompt from its queue within this time."""
_STILL_SECONDS = 2.0
"""An agent at work animates its screen more often than this."""


class ActivityTracker:
    def __init__(self, agent: Agent, journal: Journal, blank: Blank) -> None:
        self._agent, self._journal, self._blank = agent, journal, blank
        self.activity: Activity | None = None
        """The agent's own, whether or not a connection is held."""
        self.prompts = 0
        """How many prompts the agent has taken."""
        self.asks: str | None = None
        """The question in a dialog that may still be open, even while a subagent works."""
        self.quiet_seconds: Callable[[], float] = lambda: 0
        """The time since the agent last drew on its terminal."""
        self.on_interrupted: Callable[[], None] = lambda: None
        """Called when the user, or an error that no hook reports, has broken a turn off."""
        self._asking_call = ""
        self._dialogs: list[str] = []
        """The questions of the permission prompts that are queued, from the one that is open."""
        self._holding = self._asks_permission = self._has_queued = False
        self._calls: dict[str, tuple[str, float]] = {}
        """The tool calls under way, by id: each in words, and when it began."""
        self._caller: str | None = None
        """The conversation that made them."""
        self._idle_timer: asyncio.TimerHandle | None = None
        self._still_timer: asyncio.TimerHandle | None = None

    def set(self, activity: Activity | None) -> None:
        self.activity = activity
        action, since = next(reversed(self._calls.values()), (None, None))
        self._journal.update(
            activity=Activity.WAITING if self._holding else activity,
            action=action,
            action_since=since,
            asks=self.asks if activity is Activity.WAITING else None,
        )

    def hold(self, holding: bool) -> None:
        """Show the session as waiting while a connection is held for the user's answer."""
        self._holding = holding
        self.set(self.activity)

    def expect_prompt(self) -> None:
        """Note that a prompt waits in the agent's queue, so this turn may not be its last."""
        self._has_queued = True

    def is_nested(self, hook: Hook) -> bool:
        """Whether the hook is from another agent, which a tool call of this one has started."""
        return bool(self._calls) and self._caller not in (None, hook.conversation)

    def see_keys(self, keys: bytes) -> None:
        """Notice what no hook reports: the answer to a permission prompt, and an interruption."""
        if b"\r" in keys:  # The user may have broken the call off, and begun a new conversation.
            self._caller = None
        if self.asks and self._asks_permission and self._agent.answers_permission_prompt(keys):
            del self._dialogs[:1]
            self.asks = next(iter(self._dialogs), None)
            self.set(Activity.WAITING if self.asks else Activity.WORKING)
            self._watch_screen(_STILL_SECONDS, self.prompts)  # A "no" ends the turn, with no hook.
        elif self.asks and self._agent.closes_dialog(keys):
            self._break_off()
        elif self._agent.may_interrupt(keys):
            self._await_stillness(self.prompts)

    def see_hook(self, hook: Hook, decision: Decision | None) -> None:
        verdict = decision.verdict if decision else None
        self._follow_calls(hook, verdict)
        activity = Activity.WAITING if verdict is Verdict.ASK else hook.activity
        if activity is Activity.WAITING and verdict is Verdict.DENY:  # The question is never put.
            activity = Activity.WORKING
        if activity is None:
            return
        if self._idle_timer:
            self._idle_timer.cancel()
        if activity is Activity.WAITING and hook.tool:
            self._asks_permission = not hook.asks_user
            question = hook.detail if hook.asks_user else f"Allow {self._describe(hook)}?"
            self.asks = self._line(question) or hook.tool
            self._asking_call = hook.call_id or next(reversed(self._calls), "")
            if hook.queues_dialog and len(self._dialogs) < _MOST_CALLS:
                self._dialogs.append(self.asks)
        if self._dialogs:
            activity, self.asks = Activity.WAITING, self._dialogs[0]
        if hook.moment is not Moment.TURN_END or activity is not Activity.IDLE:
            self.set(activity)
            if self._agent.fails_silently:
                self._watch_screen(_STILL_SECONDS, self.prompts)
        elif self._has_queued:
            self._has_queued = False
            self._idle_timer = asyncio.get_running_loop().call_later(_QUEUE_SECONDS, self._finish)
        else:
            self._finish()

    def _await_stillness(self, turn: int) -> None:
        """End the turn once the screen stands still, since the key may only have closed a menu."""
        if self._still_timer:
            self._still_timer.cancel()
        if self.activity is not Activity.WORKING or turn != self.prompts:
            return
        if (left := _STILL_SECONDS - self.quiet_seconds()) > 0:
            self._watch_screen(left, turn)
        else:
            self._break_off()

    def _watch_screen(self, delay: float, turn: int) -> None:
        if self._still_timer:
            self._still_timer.cancel()
        loop = asyncio.get_running_loop()
        self._still_timer = loop.call_later(delay, self._await_stillness, turn)

    def _break_off(self) -> None:
        """The turn is not counted as finished, so the user gets no news of their own act."""
        self.asks, self._dialogs, self._has_queued = None, [], False
        self._calls.clear()
        self.set(Activity.IDLE)
        self.on_interrupted()

    def _finish(self) -> None:
        self._journal.update(turns=self._journal.record.turns + 1)
        self.set(Activity.IDLE)

    def _follow_calls(self, hook: Hook, verdict: Verdict | None) -> None:
        if hook.moment is Moment.BEFORE_TOOL and verdict is not Verdict.DENY:
            self._calls[hook.call_id] = self._describe(hook), time.time()
            self._caller = hook.conversation
            if len(self._calls) > _MOST_CALLS:
                del self._calls[next(iter(self._calls))]
        elif hook.moment is Moment.AFTER_TOOL:
            self._calls.pop(hook.call_id, None)
            if hook.call_id == self._asking_call:
                self.asks, self._dialogs = None, []
        elif hook.moment in (Moment.TURN_START, Moment.TURN_END) or hook.activity is Activity.IDLE:
            self.prompts += hook.moment is Moment.TURN_START
            self._calls.clear()
            self.asks, self._dialogs = None, []

    def _describe(self, hook: Hook) -> str:
        path = next(iter(hook.paths), "").removeprefix(f"{WORKSPACE}/")
        return self._line(f"{hook.tool} {hook.detail or path}")

    def _line(self, text: str) -> str:
        return self._blank(text, _LONGEST_LINE).replace("\n", " ")
