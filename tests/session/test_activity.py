"""What the record says that an agent is doing, after each of its hooks."""

import json
from types import SimpleNamespace

import pytest

from claude_box.agents.table import load_agent
from claude_box.folders import Folders, private_folder
from claude_box.policy.blanking import blanked
from claude_box.policy.verdict import Decision, Verdict
from claude_box.session import activity
from claude_box.session.journal import Journal
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from tests.support.gateway import until


@pytest.fixture
async def session():
    folders, agent = Folders.of_user(), load_agent()
    folder = private_folder(folders.sessions / "abc")
    journal = Journal(Store(folders), Record("abc", folder, folder), print)
    tracker = activity.ActivityTracker(agent, journal, blanked)

    def hook(event, tool="", call="1", verdict=Verdict.ALLOW, conversation="main", **arguments):
        payload = {"hook_event_name": event, "session_id": conversation, "tool_name": tool}
        payload |= {"tool_use_id": call, "tool_input": arguments}
        parsed = agent.parse_hook(json.dumps(payload).encode(), "/home")
        if not tracker.is_nested(parsed):
            tracker.see_hook(parsed, Decision(verdict, "", "") if event == "PreToolUse" else None)
        return journal.record

    yield SimpleNamespace(hook=hook, tracker=tracker, journal=journal)
    journal.close()


async def test_the_action_is_the_latest_call_that_is_under_way(session):
    hook = session.hook
    assert hook("PreToolUse", "Bash", command="pytest -q").action == "Bash pytest -q"
    assert hook("PreToolUse", "Edit", "2", file_path="src/a.py").action == "Edit src/a.py"
    assert hook("PreToolUse", "Grep", "3", Verdict.DENY, pattern="x").action == "Edit src/a.py"
    assert hook("PostToolUse", "Edit", "2").action == "Bash pytest -q"
    assert (hook("Stop").action, session.journal.record.turns) == (None, 1)


async def test_an_agent_that_a_tool_starts_does_not_end_the_turn(session):
    session.hook("PreToolUse", "Bash", command="claude -p hello")
    session.hook("UserPromptSubmit", conversation="inner")
    record = session.hook("Stop", conversation="inner")
    assert (record.activity, record.action, record.turns) == ("working", "Bash claude -p hello", 0)
    session.tracker.see_keys(b"\r")
    assert session.hook("Stop", conversation="cleared").activity == "idle"


async def test_a_permission_prompt_is_remembered_while_a_subagent_works(session):
    record = session.hook("PreToolUse", "Bash", verdict=Verdict.ASK, command="git push")
    assert (record.activity, record.asks) == ("waiting", "Allow Bash git push?")
    session.hook("PreToolUse", "Read", "2", file_path="a")
    assert session.tracker.asks
    session.tracker.see_keys(b"1")
    assert not session.tracker.asks


async def test_each_queued_dialog_waits_for_its_own_answer_and_a_no_ends_the_turn(
    session, monkeypatch
):
    monkeypatch.setattr(activity, "_STILL_SECONDS", 0.01)
    for command in ("make", "ls"):
        dialog = {"type": "exec", "command": command}
        body = json.dumps({"hook_event_name": "Notification", "details": dialog}).encode()
        session.tracker.see_hook(load_agent("gemini").parse_hook(body, "/home"), None)
    assert session.hook("PreToolUse", "Grep").asks == "Allow Shell make?"
    session.tracker.see_keys(b"1")
    assert session.journal.record.asks == "Allow Shell ls?"
    session.tracker.quiet_seconds = lambda: 1
    session.tracker.see_keys(b"3")
    assert session.journal.record.activity == "working"
    await until(lambda: session.journal.record.activity == "idle")


async def test_a_queued_prompt_keeps_the_session_working(session, monkeypatch):
    monkeypatch.setattr(activity, "_QUEUE_SECONDS", 0.01)
    session.hook("UserPromptSubmit")
    session.tracker.expect_prompt()
    assert session.hook("Stop").activity == "working"
    await until(lambda: session.journal.record.activity == "idle")


async def test_escape_ends_a_turn_only_if_the_screen_then_stands_still(session, monkeypatch):
    monkeypatch.setattr(activity, "_STILL_SECONDS", 0.01)
    session.hook("UserPromptSubmit")
    session.hook("PreToolUse", "Bash", command="sleep 9")
    looks = []
    session.tracker.quiet_seconds = lambda: looks.append(None) or 0
    session.tracker.see_keys(b"\x1b")
    await until(lambda: len(looks) > 3)
    assert session.journal.record.action == "Bash sleep 9"
    session.tracker.quiet_seconds = lambda: 1
    await until(lambda: session.journal.record.activity == "idle")
    assert session.journal.record.action is None


def test_a_pasted_prompt_is_titled_without_its_tags():
    prompt = '<pasted_content id="cf60">\nAdd retries\n</pasted_content id="cf60">'
    body = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": prompt}).encode()
    assert load_agent().parse_hook(body, "/home").prompt == "Add retries"
