"""Answers a session's hooks, keeps its taint, and tells the gateway when the floor rises."""

import time
from collections.abc import Callable

from claude_box.claude.hooks import WEB_TOOLS, Hook, parse_hook, reply
from claude_box.policy.calls import Call, judge
from claude_box.policy.events import Event, Kind
from claude_box.policy.profile import Label
from claude_box.policy.roots import ReadLink, resolve
from claude_box.policy.taint import Taint, floor, tainted
from claude_box.policy.verdict import Decision, Verdict
from claude_box.session.blueprint import Blueprint
from claude_box.session.journal import Journal
from claude_box.session.lineage import Lineage
from claude_box.session.store import Activity

CALLS_A_SECOND, CALLS_AT_ONCE = 50, 2000
"""Past this rate calls are refused, which bounds what a process that forges them can log."""

_WORKING = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
_ASKS_THE_USER = ("AskUserQuestion", "ExitPlanMode")


class Governor:
    def __init__(self, blueprint: Blueprint, journal: Journal) -> None:
        self._plan, self._journal = blueprint.plan, journal
        self._roots = blueprint.roots
        self._lineage = Lineage(blueprint.plan, blueprint.folders)
        self._taint: tuple[Taint, ...] = ()
        self._activity: Activity | None = None
        self._holding = self._asks_permission = False
        self._last_call: tuple[str, str | None, Decision] | None = None
        self._last_web_tool: str | None = None
        self._allowance, self._counted = float(CALLS_AT_ONCE), time.monotonic()

    def start(
        self,
        read_link: ReadLink,
        drain: Callable[[], None],
        raise_floor: Callable[[Verdict, str], None],
    ) -> None:
        """Before the box is released."""
        self._read_link, self._drain, self._raise_floor = read_link, drain, raise_floor
        self._gain(self._lineage.at_launch())
        if self._plan.command is None:
            claude = self._plan.claude
            self._show(Activity.WORKING if claude.print or claude.prompt else Activity.IDLE)

    def taint(self, kind: Label, source: str) -> None:
        self._gain((Taint(kind, source),))

    def hold(self, holding: bool) -> None:
        """Whether a connection waits for the user."""
        self._holding = holding
        self._show(self._activity)

    def see_keys(self, keys: bytes) -> None:
        """No hook says that a permission prompt was answered until the tool has finished."""
        if self._asks_permission and (keys == b"\r" or keys.isdigit()):
            self._asks_permission = False
            self._show(Activity.WORKING)

    def answer(self, body: bytes) -> bytes:
        hook = parse_hook(body, self._roots.home)
        self._drain()
        self._gain(self._lineage.meet(hook.conversation, self._taint))
        decision = self._judge(hook) if hook.event == "PreToolUse" else None
        if self._has_brought_untrusted_input(hook):
            self.taint(Label.UNTRUSTED, f"{hook.tool} {hook.host or ''}".strip())
        if activity := _activity(hook, decision):
            if activity is not Activity.WAITING or hook.tool:
                is_a_choice = hook.tool in _ASKS_THE_USER
                self._asks_permission = activity is Activity.WAITING and not is_a_choice
            self._show(activity)
        return reply(decision)

    def missed_a_hook(self) -> None:
        """It may have been the one that reports a web tool's result."""
        if self._last_web_tool:
            self.taint(Label.UNTRUSTED, self._last_web_tool)

    def _judge(self, hook: Hook) -> Decision:
        self._count_call()
        paths = tuple(resolve(path, self._read_link) for path in hook.paths)
        call = Call(hook.tool, paths, hook.writes, hook.tool in WEB_TOOLS)
        policy, can_ask = self._plan.policy, self._plan.terminal
        decision = judge(call, policy, self._roots, self._taint, can_ask=can_ask)
        path = next(iter(paths), None)
        # A relative path is asked about twice, raw and normalised.
        if not hook.call_id or self._last_call != (hook.call_id, path, decision):
            event = Event(
                Kind.TOOL,
                tool=hook.tool,
                path=path,
                host=hook.host,
                verdict=decision.verdict,
                rule=decision.rule,
                reason=decision.reason,
            )
            self._journal.emit(event)
            self._last_call = (hook.call_id, path, decision)
        if hook.brings_untrusted_input and decision.verdict is not Verdict.DENY:
            self._last_web_tool = hook.tool
        return decision

    def _has_brought_untrusted_input(self, hook: Hook) -> bool:
        """The model sees a result only after this hook. An error's text is a result too."""
        if hook.host and self._journal.has_only_refused(hook.host):
            return False
        return hook.event.startswith("PostToolUse") and hook.brings_untrusted_input

    def _gain(self, more: tuple[Taint, ...]) -> None:
        for each in more:
            if each in self._taint:
                continue
            before, self._taint = self._taint, tainted(self._taint, each)
            reason = f"{each.kind} input was read ({each.source})"
            if self._taint != before:
                event = Event(Kind.TAINT, taint=each.kind, source=each.source, reason=reason)
                self._journal.note(event)
            # Another secret closes what the user has let through since. Another page does not.
            is_news = each.kind is Label.SECRET or all(old.kind is not each.kind for old in before)
            if is_news and floor(self._plan.policy, [each]) is not Verdict.ALLOW:
                self._raise_floor(floor(self._plan.policy, self._taint), reason)
            if self._taint != before:
                self._journal.update(taint=self._taint)
                self._gain(self._lineage.record(self._taint))

    def _count_call(self) -> None:
        now = time.monotonic()
        earned = (now - self._counted) * CALLS_A_SECOND
        self._allowance, self._counted = min(self._allowance + earned, CALLS_AT_ONCE), now
        if self._allowance < 1:
            raise ValueError("too many tool calls")
        self._allowance -= 1

    def _show(self, activity: Activity | None) -> None:
        self._activity = activity
        self._journal.update(activity=Activity.WAITING if self._holding else activity)


def _activity(hook: Hook, decision: Decision | None) -> Activity | None:
    """Only an event changes it, so a long tool call stays `working`."""
    asks = decision and (decision.verdict is Verdict.ASK or hook.tool in _ASKS_THE_USER)
    if asks or hook.event == "PermissionRequest" or hook.notification == "permission_prompt":
        return Activity.WAITING
    if hook.event in _WORKING or hook.has_background_tasks:
        return Activity.WORKING
    if hook.event in ("Stop", "StopFailure", "SessionEnd") or hook.notification == "idle_prompt":
        return Activity.IDLE
    return None
