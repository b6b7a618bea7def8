"""Tells from the agent's hooks whether a session is working, idle or waiting for the user."""

from collections.abc import Callable

from claude_box.agents.hooks import Hook
from claude_box.agents.interface import Agent
from claude_box.policy.verdict import Decision, Verdict
from claude_box.store.record import Activity


class ActivityTracker:
    def __init__(self, agent: Agent, on_change: Callable[[Activity | None], None]) -> None:
        self._agent, self._on_change = agent, on_change
        self._activity: Activity | None = None
        self._holding = self._asks_permission = False

    def set(self, activity: Activity | None) -> None:
        self._activity = activity
        self._on_change(Activity.WAITING if self._holding else activity)

    def hold(self, holding: bool) -> None:
        """Show the session as waiting while a connection is held for the user's answer."""
        self._holding = holding
        self.set(self._activity)

    def see_keys(self, keys: bytes) -> None:
        """Notice the answer to a permission prompt, which no hook reports until the tool ends."""
        if self._asks_permission and self._agent.answers_permission_prompt(keys):
            self._asks_permission = False
            self.set(Activity.WORKING)

    def see_hook(self, hook: Hook, decision: Decision | None) -> None:
        asks = decision is not None and decision.verdict is Verdict.ASK
        if activity := Activity.WAITING if asks else hook.activity:
            if activity is not Activity.WAITING or hook.tool:
                self._asks_permission = activity is Activity.WAITING and not hook.asks_user
            self.set(activity)
