"""Tells from Claude Code's hooks whether a session is working, idle or waiting for the user."""

from collections.abc import Callable

from claude_box.agents.claude.hooks import Hook
from claude_box.policy.verdict import Decision, Verdict
from claude_box.store.record import Activity

_WORKING = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
_ASKS_THE_USER = ("AskUserQuestion", "ExitPlanMode")


class ActivityTracker:
    def __init__(self, on_change: Callable[[Activity | None], None]) -> None:
        self._on_change = on_change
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
        if self._asks_permission and (keys == b"\r" or keys.isdigit()):
            self._asks_permission = False
            self.set(Activity.WORKING)

    def see_hook(self, hook: Hook, decision: Decision | None) -> None:
        if activity := _activity(hook, decision):
            if activity is not Activity.WAITING or hook.tool:
                is_a_choice = hook.tool in _ASKS_THE_USER
                self._asks_permission = activity is Activity.WAITING and not is_a_choice
            self.set(activity)


def _activity(hook: Hook, decision: Decision | None) -> Activity | None:
    """The activity that a hook starts, if any. A long tool call stays `working` until the next."""
    asks = decision and (decision.verdict is Verdict.ASK or hook.tool in _ASKS_THE_USER)
    if asks or hook.event == "PermissionRequest" or hook.notification == "permission_prompt":
        return Activity.WAITING
    if hook.event in _WORKING or hook.has_background_tasks:
        return Activity.WORKING
    if hook.event in ("Stop", "StopFailure", "SessionEnd") or hook.notification == "idle_prompt":
        return Activity.IDLE
    return None
