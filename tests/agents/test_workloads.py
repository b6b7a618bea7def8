"""What the rest of claude-box learns from a workload, whichever agent it has."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from claude_box.agents.choice import choose_workload
from claude_box.agents.interface import Resumption
from claude_box.agents.login_box import login_plan
from claude_box.folders import Folders
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Claude, Plan, Runs
from claude_box.policy.profile import AgentName
from claude_box.session.journal import Journal
from claude_box.session.tool_policy import ToolPolicy
from claude_box.store.record import Record
from claude_box.store.sessions import Store

KEY = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "made-up-key")
ID = "11111111-0000-0000-0000-00000000000a"


def plan(**fields):
    return Plan(Path.home(), (Mount(Path.home() / "shop", "/workspace", True),), **fields)


def workload(planned):
    return choose_workload(planned, Folders.of_user(), KEY)


@pytest.mark.parametrize("name", AgentName)
def test_command_gets_all_that_the_agent_would_but_is_no_agent(name):
    agent = workload(plan(agent=name))
    command = workload(plan(agent=name, runs=Runs.EXEC, command=("make",)))
    assert (agent.is_agent, agent.kind) == (True, name)
    assert (command.is_agent, command.kind, command.command("")) == (False, "exec", ("make",))
    assert command.grants() == agent.grants()
    assert command.upstream.url == agent.upstream.url


@pytest.mark.parametrize("runs", [Runs.LOGIN, Runs.REFRESH])
def test_login_box_has_no_project_no_broker_and_no_key(runs):
    box = workload(login_plan(plan(), runs, Folders.of_user()))
    assert (box.is_agent, box.has_project, box.upstream) == (False, False, None)
    assert "platform.claude.com:443" in map(str, box.direct)
    assert not any(KEY.keys() & grant.env.keys() for grant in box.grants())


@pytest.mark.parametrize(
    ("script", "suspends"), [("claude", True), ("cd a && claude -c", True), ("vi claude", False)]
)
def test_ctrl_z_is_kept_from_a_command_only_if_it_starts_the_agent(script, suspends):
    assert workload(plan(runs=Runs.EXEC, command=("sh", "-c", script))).suspends_client is suspends


@pytest.mark.parametrize(
    ("args", "resumption"),
    [
        ((), None),
        (("-c",), Resumption(None)),
        (("-r", ID.upper()), Resumption(ID)),
        ((f"--resume={ID}", "--fork-session"), Resumption(ID, forks=True)),
        (("--resume", "--fork-session"), Resumption(None, forks=True)),
    ],
)
def test_only_the_agents_arguments_say_what_is_resumed(args, resumption):
    claude = Claude(args=args)
    assert workload(plan(claude=claude)).resumption == resumption
    assert workload(plan(claude=claude, runs=Runs.SHELL, command=("sh",))).resumption is None


def test_start_and_end_of_a_turn_are_signalled():
    async def session():
        folders, planned, moments = Folders.of_user(), plan(), []
        (folder := folders.sessions / "abc").mkdir(parents=True)
        journal = Journal(Store(folders), Record("abc", folder, folder), print)
        roots = SimpleNamespace(home=str(planned.home))
        blueprint = SimpleNamespace(
            plan=planned, folders=folders, roots=roots, workload=workload(planned), environ={}
        )
        tool_policy = ToolPolicy(blueprint, journal)
        tool_policy.start(lambda path: None, lambda: None, print, print)
        for event in ("UserPromptSubmit", "PostToolUse", "Stop", "StopFailure", "SessionEnd"):
            tool_policy.on_hook = lambda moment: moments.append(moment.name)
            tool_policy.answer(json.dumps({"hook_event_name": event}).encode())
        journal.close()
        return moments

    assert asyncio.run(session()) == ["TURN_START", "AFTER_TOOL", "TURN_END", "TURN_END", "OTHER"]
