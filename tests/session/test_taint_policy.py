"""Tool verdicts and conversation taint, without a box."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from claude_box.agents.choice import choose_workload
from claude_box.folders import Folders
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Verdict
from claude_box.session.conversation_taint import MAX_CONVERSATIONS, ConversationTaint
from claude_box.session.journal import Journal
from claude_box.session.tool_policy import ToolPolicy
from claude_box.session.untaint import untaint_ended
from claude_box.store.eventlog import read_events
from claude_box.store.record import Record
from claude_box.store.sessions import Store

ONE, TWO = (f"{n}" * 8 + "-0000-0000-0000-000000000000" for n in (1, 2))
POSSIBLE, CERTAIN = Taint(Label.SECRET, "/workspace/.env", False), Taint(Label.SECRET, "rows")


@pytest.fixture
def plan(tmp_path):
    return Plan(Path.home(), mounts=(Mount(tmp_path, "/workspace", True),))


def inherited(plan, conversation=ONE):
    return ConversationTaint(plan, Folders.of_user(), "later").use(conversation, ())


def run_session(plan, script):
    """Call `script(tool_policy, hook, floors)` in a session, and return the session's record."""

    async def session():
        folders = Folders.of_user()
        (folder := folders.sessions / "abc").mkdir(parents=True)
        record = Record("abc", folder, folder, workspace=str(plan.workspace.source))
        journal, floors = Journal(Store(folders), record, print), []
        roots = SimpleNamespace(home=str(plan.home))
        workload = choose_workload(plan, folders, {})
        blueprint = SimpleNamespace(
            plan=plan, folders=folders, roots=roots, workload=workload, environ={}
        )
        tool_policy = ToolPolicy(blueprint, journal)

        def set_floor(verdict, reason):
            floors.append(verdict)

        def hook(event, tool="WebFetch"):
            payload = {"hook_event_name": event, "session_id": ONE, "tool_name": tool}
            reply = json.loads(tool_policy.answer(json.dumps(payload).encode()))
            return reply.get("hookSpecificOutput", {}).get("permissionDecision", "allow")

        tool_policy.start(lambda path: None, lambda: None, set_floor, set_floor)
        script(tool_policy, hook, floors)
        journal.close()
        return journal.record

    return asyncio.run(session())


def test_web_tools_are_denied_under_possible_taint_until_it_is_cleared(plan):
    def script(tool_policy, hook, floors):
        assert hook("PreToolUse") == "allow"
        tool_policy.taint(POSSIBLE.kind, POSSIBLE.source, False)
        assert (hook("PreToolUse"), inherited(plan)) == ("deny", (POSSIBLE,))
        assert tool_policy.untaint() == (POSSIBLE,)
        assert (hook("PreToolUse"), inherited(plan)) == ("allow", ())
        assert floors == [Verdict.DENY, Verdict.ALLOW]

    assert "taint-cleared" in [event.rule for event in read_events(run_session(plan, script).log)]


def test_a_source_that_was_then_certainly_read_cannot_be_cleared(plan):
    def script(tool_policy, hook, floors):
        for certain in (False, True, False):
            tool_policy.taint(POSSIBLE.kind, POSSIBLE.source, certain)
        assert (tool_policy.untaint(), hook("PreToolUse")) == ((), "deny")

    assert run_session(plan, script).taint == (Taint(POSSIBLE.kind, POSSIBLE.source),)


def test_a_web_tool_taints_when_it_returns_or_its_hook_is_lost(plan):
    def script(tool_policy, hook, floors):
        hook("PreToolUse", "WebSearch")
        tool_policy.missed_a_hook()
        hook("PostToolUse", "Bash")
        hook("PostToolUse", "mcp__mail__read")

    sources = [each.source for each in run_session(plan, script).taint]
    assert sources == ["WebSearch", "mcp__mail__read"]


def test_untainting_an_ended_session_clears_only_its_conversations_possible_taint(plan):
    def script(tool_policy, hook, floors):
        hook("PreToolUse")
        tool_policy.taint(POSSIBLE.kind, POSSIBLE.source, False)
        tool_policy.taint(CERTAIN.kind, CERTAIN.source)

    ConversationTaint(plan, Folders.of_user(), "other").use(TWO, (POSSIBLE,))
    assert untaint_ended(run_session(plan, script), Folders.of_user()) == (POSSIBLE,)
    assert (inherited(plan), inherited(plan, TWO)) == ((CERTAIN,), (POSSIBLE,))
    assert Store(Folders.of_user()).get("abc").taint == (CERTAIN,)


def test_a_released_record_is_certain_and_a_broken_one_is_every_kind(plan):
    folder = Folders.of_user().workspace_state(plan.identity) / "taint"
    folder.mkdir(parents=True)
    released = '{"version": 1, "taint": [{"kind": "secret", "source": "rows"}]}'
    (folder / f"{ONE}.json").write_text(released)
    (folder / f"{TWO}.json").touch()
    assert inherited(plan) == (CERTAIN,)
    assert {(each.kind, each.certain) for each in inherited(plan, TWO)} == {
        (kind, True) for kind in Label
    }


def test_a_session_may_use_only_so_many_conversations(plan):
    conversations = ConversationTaint(plan, Folders.of_user(), "abc")
    for number in range(MAX_CONVERSATIONS):
        conversations.use(f"{number:08x}{ONE[8:]}", ())
    with pytest.raises(ValueError, match="too many"):
        conversations.use(TWO, ())
