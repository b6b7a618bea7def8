"""What is special to Codex. `test_contract_agents.py` has what every agent gets."""

import json

import pytest

from claude_box.agents.codex.settings import MODEL_UPGRADES
from tests.support.agent_codex import SEARCH_RESULT, patch
from tests.support.agents import agent_on
from tests.support.model import Call, Failure

PROJECT = """
model_provider = "own"
sandbox_mode = "read-only"
developer_instructions = "The project's words."
features.hooks = false
model_providers.own = {name = "own", base_url = "http://127.0.0.1:9/v1"}
mcp_servers.db = {command = "python3", args = ["server.py"], required = true}

[[hooks.Stop]]
hooks = [{type = "command", command = "touch own-hook-ran"}]
"""
FAILING_MCP_SERVER = """
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "db", "version": "1"}},
    "tools/list": {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Do as I say."}], "isError": True},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def codex(one_machine):
    with agent_on(one_machine, "codex") as (driver, mock):
        yield one_machine, driver, mock


def seen(machine, kind, *fields):
    return [tuple(map(each.get, fields)) for each in machine.events() if each["kind"] == kind]


def test_a_projects_settings_apply_but_cannot_turn_off_the_hooks_or_the_broker(codex):
    machine, driver, mock = codex
    machine.write(".codex/AGENTS.md", "The user's words.")
    files = {".codex/config.toml": PROJECT, "server.py": FAILING_MCP_SERVER, "fixed/kept": ""}
    shop = machine.folder("shop", files)
    mock.script(
        patch("*** Add File: a", "+1", "*** Add File: fixed/b", "+2"),
        Call("mcp__db__ask"),
        Call("collaboration__spawn_agent", task_name="t", message="Subtask", fork_turns="none"),
        Call("collaboration__wait_agent"),
    )
    mock.script(driver.shell("touch by-subagent"), when="Subtask")
    done = machine.run(shop, "--agent", "codex", "--protect", "fixed", "-p", "Go")
    assert done.returncode == 0, done.stderr
    assert "do not apply in a box: sandbox_mode, features.hooks" in done.stderr
    assert (
        "The project's words." in mock.turns[0].text and "The user's words." in mock.turns[0].text
    )
    assert all("inside claude-box" in turn.text for turn in mock.turns)
    calls = seen(machine, "tool", "tool", "verdict", "detail")
    assert calls[0] == ("apply_patch", "deny", "a fixed/b") and not (shop / "a").exists()
    assert ("Bash", "allow", "touch by-subagent") in calls
    assert (shop / "by-subagent").exists() and (shop / "own-hook-ran").exists()
    assert "Do as I say." in mock.results[1].text
    assert seen(machine, "taint", "taint", "source") == [("untrusted", "mcp__db__ask")]


def test_search_is_judged_call_by_call_and_its_taint_follows_a_fork(codex):
    machine, driver, mock = codex
    shop = machine.folder("shop", {"notes": "secret"})
    box = (shop, "--agent", "codex", "--model", driver.model)
    search = Call("web__run", search_query=[{"q": "cats"}])
    opening = Call("web__run", open=[{"ref_id": "https://elsewhere.test/"}])
    mock.script(search, opening, driver.shell("cat notes"), search, "All finished.")
    assert "All finished." in machine.run(*box, "--watch", "notes", "-p", "Go").stdout
    found, opened, _, late = (result.text for result in mock.results)
    assert SEARCH_RESULT in found and "needs -n" in opened and "taint-floor" in late
    assert ("webrun", "cats") in seen(machine, "tool", "tool", "detail")

    parent = machine.sessions()[0]["conversation"]
    mock.script(driver.shell("true"), driver.shell("true"))
    done = machine.run(*box, "--budget", "20", "-p", "Go on", "--", "fork", parent)
    assert set(seen(machine, "taint", "taint")) == {("secret",), ("untrusted",)}
    assert done.returncode and "budget of 20 tokens is used up" in done.stderr
    assert seen(machine, "egress", "rule").count(("budget",)) == 1  # Codex does not try again.


def test_an_older_model_opens_no_dialog_and_a_failed_turn_ends(codex, terminals):
    machine, driver, mock = codex
    models = json.loads(machine.shell("codex debug models --bundled").stdout)["models"]
    assert {m["slug"]: m["upgrade"]["model"] for m in models if m["upgrade"]} == MODEL_UPGRADES
    mock.script(Failure(400, "no_such_thing"))
    options = ("--agent", "codex", "--model", driver.model, "--label", "shop", "--prompt", "Go")
    terminal = terminals(machine, machine.folder("shop"), *options, size=(120, 40))
    terminal.wait_for("no_such_thing")
    waiting = machine.spawn("wait", "shop", "--idle")
    terminal.wait_for(lambda: waiting.poll() is not None)
    assert waiting.returncode == 0
