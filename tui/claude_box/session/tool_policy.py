"""Gives a verdict on each tool call, keeps a session's taint, and sets the gateway's floor."""

import time
from collections.abc import Callable
from functools import cached_property

from claude_box.agents.hooks import Hook, Moment
from claude_box.launch.blueprint import Blueprint
from claude_box.policy.blanking import blanked, secret_values
from claude_box.policy.calls import Call, judge
from claude_box.policy.events import Event, Kind
from claude_box.policy.places import name_of
from claude_box.policy.profile import Label
from claude_box.policy.roots import ReadLink
from claude_box.policy.taint import Taint, floor, only_certain, tainted
from claude_box.policy.verdict import Decision, Verdict
from claude_box.session.activity import ActivityTracker
from claude_box.session.conversation_taint import ConversationTaint
from claude_box.session.journal import Journal
from claude_box.session.topic import TopicTracker
from claude_box.session.untaint import cleared_event, not_cleared
from claude_box.session.workspace_caches import mark_tainted

CALLS_A_SECOND, CALLS_AT_ONCE = 50, 2000
"""Past this rate calls are refused, which bounds what a process that forges them can log."""
LONGEST_DETAIL = 500

SetFloor = Callable[[Verdict, str], None]


class ToolPolicy:
    def __init__(self, blueprint: Blueprint, journal: Journal) -> None:
        self._plan, self._journal = blueprint.plan, journal
        self._workload, self._agent = blueprint.workload, blueprint.workload.agent
        self._roots, self._folders = blueprint.roots, blueprint.folders
        self.on_hook: Callable[[Moment], None] = lambda moment: None
        """Called at each of the agent's hooks. The agent waits for it to return."""
        self._conversations = ConversationTaint(
            blueprint.plan, blueprint.folders, journal.record.id, blueprint.workload.memory
        )
        self._taint: tuple[Taint, ...] = ()
        self._environ = blueprint.environ
        self.activity = ActivityTracker(self._agent, journal, self._blank)
        conversations = self._agent.conversations(blueprint.folders, blueprint.plan.identity)
        self.topic = TopicTracker(conversations, journal, self._blank)
        self._last_call: tuple[str, str | None, Decision] | None = None
        self._last_web_tool: str | None = None
        self._allowance, self._counted = float(CALLS_AT_ONCE), time.monotonic()

    def start(
        self,
        read_link: ReadLink,
        drain: Callable[[], None],
        raise_floor: SetFloor,
        lower_floor: SetFloor,
    ) -> None:
        """Connect to the box and the gateway, and inherit taint. Call it before the box runs.

        `drain` reports every open of a guarded file that has happened by then.
        """
        self._read_link, self._drain = read_link, drain
        self._raise_floor, self._lower_floor = raise_floor, lower_floor
        self._gain(*self._conversations.at_launch(self._workload.resumption))
        if self._workload.first_activity:
            self.activity.set(self._workload.first_activity)
            self.topic.start(self._workload.resumption, self._plan.claude.prompt)

    def taint(self, kind: Label, source: str, certain: bool = True) -> None:
        self._gain(Taint(kind, source, certain))

    def _gain(self, *more: Taint) -> None:
        """Add taint: log it, raise the floor, and store it for the session's conversations."""
        for each in more:
            if each in self._taint or Taint(each.kind, each.source) in self._taint:
                continue
            before, self._taint = self._taint, tainted(self._taint, each)
            if all(old.kind is not each.kind for old in before):
                mark_tainted(self._plan, self._folders, each.kind)
            if self._taint != before:
                event = Event(Kind.TAINT, taint=each.kind, source=each.source, reason=each.reason)
                self._journal.note(event)
            # Another secret closes what the user has let through since. Another page does not.
            is_news = each.kind is Label.SECRET or all(old.kind is not each.kind for old in before)
            if is_news and floor(self._plan.policy, [each]) is not Verdict.ALLOW:
                self._raise_floor(floor(self._plan.policy, self._taint), each.reason)
            if self._taint != before:
                self._journal.update(taint=self._taint)
                self._gain(*self._conversations.record(self._taint))

    def untaint(self) -> tuple[Taint, ...]:
        """Clear the possible taint at the user's word, and return what was cleared."""
        cleared = tuple(each for each in self._taint if not each.certain)
        if not cleared:
            return ()
        try:
            self._journal.emit(cleared_event(cleared))
            self._conversations.clear(cleared)
        except OSError as error:
            raise not_cleared(error) from error
        self._taint = only_certain(self._taint)
        self._journal.update(taint=self._taint)
        self._journal.save()
        policy = self._plan.policy
        verdict = floor(policy, self._taint)
        reasons = (each.reason for each in self._taint if floor(policy, [each]) is verdict)
        self._lower_floor(verdict, next(reasons, ""))
        return cleared

    def answer(self, body: bytes) -> bytes:
        """Reply to a hook. Raises ValueError or OSError if the call must not go ahead."""
        hook = self._agent.parse_hook(body, self._roots.home)
        self._drain()
        if self._agent.fails_silently:  # An MCP server's error is untrusted input too.
            self.missed_a_hook()
        self._gain(*self._conversations.use(hook.conversation, self._taint))
        decision = self._judge(hook) if hook.moment is Moment.BEFORE_TOOL else None
        if self._has_brought_untrusted_input(hook):
            self._gain(Taint(Label.UNTRUSTED, f"{hook.tool} {hook.host or ''}".strip()))
        if not self.activity.is_nested(hook):
            self.topic.see_hook(hook)
            names = tuple(name_of(self._plan.mounts, path) for path in hook.paths)
            self.activity.see_hook(hook._replace(paths=names), decision)
        self.on_hook(hook.moment)
        if hook.moment is Moment.AFTER_TOOL and (refused := self._journal.refusals.take()):
            return self._agent.hook_context(hook, refused)
        return self._agent.hook_reply(decision)

    def missed_a_hook(self) -> None:
        """Taint for the last web tool, since the lost hook may have reported its result."""
        if self._last_web_tool:
            self._gain(Taint(Label.UNTRUSTED, self._last_web_tool))

    def _judge(self, hook: Hook) -> Decision:
        self._count_call()
        paths = tuple(self._roots.locate(path, self._read_link) for path in hook.paths)
        call = Call(hook.tool, paths, hook.writes, hook.uses_web, hook.common_name)
        policy, can_ask = self._plan.policy, self._plan.terminal and self._agent.can_ask
        decision = judge(call, policy, self._roots, self._taint, can_ask=can_ask)
        path = next(iter(paths), None)
        # A relative path is asked about twice, raw and normalised.
        if not hook.call_id or self._last_call != (hook.call_id, path, decision):
            event = Event(
                Kind.TOOL,
                tool=hook.tool,
                path=path,
                host=hook.host,
                detail=self._blank(hook.detail, LONGEST_DETAIL) or None,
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
        """Whether the hook reports a web or MCP tool's result. An error's text is one too."""
        if hook.host and self._journal.has_only_refused(hook.host):
            return False
        return hook.moment is Moment.AFTER_TOOL and hook.brings_untrusted_input

    def _blank(self, text: str, longest: int) -> str:
        return blanked(text, longest, self._secrets) if text else ""

    @cached_property
    def _secrets(self) -> list[str]:
        """The values that this session knows to be secret, which most commands never need."""
        credentials = (self._environ.get(name, "") for name in self._agent.credential_variables)
        return [
            *credentials,
            *secret_values(self._environ),
            *secret_values(self._plan.env, given=True),
        ]

    def _count_call(self) -> None:
        now = time.monotonic()
        earned = (now - self._counted) * CALLS_A_SECOND
        self._allowance, self._counted = min(self._allowance + earned, CALLS_AT_ONCE), now
        if self._allowance < 1:
            raise ValueError("too many tool calls")
        self._allowance -= 1
