"""The user's own Claude Code set-up does in a box what it does on the host."""

import json
import re
import subprocess
import sys

from tests.e2e.test_claude_config import MCP_SERVER, described
from tests.support.machine import CLAUDE_BOX, bundled_claude
from tests.support.model import Call, bash, search_box

TOKEN = "made4up9token7for2the5till"
QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
GUARD = """#!/bin/sh
. "$(dirname "$0")/words.sh"
if grep -q -e --force; then echo "$REFUSAL" >&2; exit 2; fi
"""


def on_event(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def furnish(machine):
    """Give the user imports, a hook, a status line, a server, a plugin and a setting."""
    machine.write("dotfiles/CLAUDE.md", "@style.md")
    machine.write("dotfiles/style.md", "Spell colour with a u.")
    machine.write(".claude/rules/more.md", "See @~/notes/tea.md.")
    machine.write("notes/tea.md", "Warm the pot.")
    machine.write(".claude/hooks/guard", GUARD).chmod(0o755)
    machine.write(".claude/hooks/words.sh", "REFUSAL='No force-pushes'")
    machine.write(".claude/status.sh", "echo Kettle is on")
    settings = {
        "hooks": on_event("PreToolUse", "~/.claude/hooks/guard"),
        "statusLine": {"type": "command", "command": 'sh "$HOME/.claude/status.sh"'},
        "env": {"TEA": "assam"},
    }
    machine.write(".claude/settings.json", json.dumps(settings))
    machine.folder(
        "till", {"pyproject.toml": "", "serve.py": MCP_SERVER, "main.py": "import serve"}
    )
    catalogue = {
        "name": "mk",
        "owner": {"name": "x"},
        "plugins": [{"name": "kit", "source": "./k"}],
    }
    plugin_hooks = on_event("SessionStart", "cat ${CLAUDE_PLUGIN_ROOT}/greeting")
    plugin = {
        ".claude-plugin/marketplace.json": json.dumps(catalogue),
        "k/.claude-plugin/plugin.json": '{"name": "kit", "version": "1.0.0"}',
        "k/skills/stir/SKILL.md": described("stir", "Stirs the pot"),
        "k/hooks/hooks.json": json.dumps({"hooks": plugin_hooks}),
        "k/greeting": "The kit says hello",
    }
    machine.folder("market", plugin)
    script = f"""
        ln -s ../dotfiles/CLAUDE.md .claude
        claude plugin marketplace add ~/market; claude plugin install kit@mk
        claude mcp add -s user till -e TILL_TOKEN={TOKEN} -- python3 -B ~/till/main.py
    """
    machine.shell(script, env=QUIET)


def observed(model, run):
    """Run one prompt, and return what the model was told and what its calls gave."""
    turns, results = len(model.turns), len(model.results)
    model.script(bash("echo git push --force"), bash("echo $TEA"), Call("mcp__till__total"), "Ok.")
    done = run()
    told = "".join(json.dumps(turn.body) for turn in model.turns[turns:])
    words = ("colour with a u", "Warm the pot", "Stirs the pot", "The kit says hello")
    texts = " ".join(result.text for result in model.results[results:])
    seen = {each for each in words if each in told}
    return seen | set(re.findall(r"No [\w-]+pushes|assam|42 pence", texts)), done


def test_hooks_servers_plugins_and_settings_work_as_on_the_host(machine, model, terminals):
    furnish(machine)
    shop, env = machine.folder("shop"), {**model.env, **QUIET}

    def in_box():
        return machine.run(shop, "-p", "go", env=env)

    command = "claude -p go --allowedTools Bash mcp__till"
    on_host, _ = observed(model, lambda: machine.shell(command, cwd=shop, env=env))
    assert len(on_host) == 7
    before, done = observed(model, in_box)
    assert before == {"colour with a u", "Warm the pot"}
    (line,) = (each for each in done.stderr.splitlines() if "claude-box setup" in each)
    assert "MCP server till, hooks, status line, plugin kit@mk, settings (env.TEA)" in line

    assert machine.run("setup").returncode == 2  # There is no terminal to ask on.
    offered = machine.run("setup", "--yes").stdout
    assert "~/.claude/hooks/guard, ~/.claude/hooks/words.sh" in offered
    assert "no   MCP server till: the token in TILL_TOKEN" in offered
    after, done = observed(model, in_box)
    assert after == on_host, done.stderr
    assert "left out" not in done.stderr
    verified = machine.run("verify", shop, env=env)
    assert verified.returncode == 0
    assert ".claude/hooks/guard" in verified.stdout

    machine.write(".claude/hooks/words.sh", "REFUSAL='Still none'")
    model.script(bash("echo --force"), search_box(TOKEN), "Finished.")
    terminal = terminals(machine, shop, "--prompt", "go", env=env)
    terminal.wait_for("Finished.")
    terminal.wait_for("Kettle is on")
    assert "Still none" in model.results[-2].text
    assert model.results[-1].text == "searched"


def test_setup_asks_and_a_token_comes_only_with_a_yes(one_machine, terminals):
    server = {"command": "till", "env": {"TILL_TOKEN": TOKEN}}
    one_machine.write(".claude.json", json.dumps({"mcpServers": {"till\x1b[2J": server}}))
    terminal = terminals(one_machine, "setup")
    terminal.wait_for("MCP server till\\x1b[2J")
    terminal.type("\ry\r" + "\r" * 20)
    terminal.wait_for("saved to")
    assert (
        TOKEN in one_machine.run(one_machine.folder("shop"), "--exec", "cat ~/.claude.json").stdout
    )


def test_gateway_in_the_users_settings_gets_the_request_and_the_model_names(one_machine, model):
    one_machine.write(".claude/settings.json", json.dumps({"env": model.env}))
    env = {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "our-small-one"}
    one_machine.run(one_machine.folder("shop"), "--model", "haiku", "-p", "go", env=env)
    assert model.turns[0].body["model"] == "our-small-one"
    assert model.turns[0].headers["x-api-key"] == model.env["ANTHROPIC_API_KEY"]


def test_memory_is_kept_for_one_workspace_and_carries_taint(one_machine, model):
    machine, memory = one_machine, f"{one_machine.home}/.claude/memory"
    shop = machine.folder("shop", {"pay.txt": "secret"})
    machine.write(
        ".config/claude-box/profiles/default.yaml", "claude: {settings: {autoMemoryEnabled: true}}"
    )

    def taint_after(command, folder=shop):
        assert machine.run(folder, "--watch", "pay.txt", "--exec", command).returncode == 0
        return [each["kind"] for each in machine.sessions()[0]["taint"]]

    model.script(Call("Write", file_path=f"{memory}/MEMORY.md", content="Likes rye bread"))
    machine.run(shop, "-p", "go", env=model.env)
    assert taint_after("cat pay.txt") == ["secret"]
    machine.run(shop, "-p", "go", env=model.env)
    assert "Likes rye bread" in model.turns[-1].text
    assert machine.sessions()[0]["taint"] == []  # The tainted session left the memory alone.
    assert taint_after(f"cp pay.txt {memory}/pay.md; touch -d 2001-01-01 {memory}/*") == ["secret"]
    assert taint_after(f"test ! -e {memory}/MEMORY.md", machine.folder("other")) == []
    assert taint_after(f"rm {memory}/*") == ["secret"]
    assert taint_after("true") == []


def test_host_conversation_is_imported_and_resumed_and_stays_as_it_was(one_machine, model):
    machine, shop = one_machine, one_machine.folder("my shop")
    machine.shell("claude -p 'Bake rye'; claude -p 'Brew tea'", cwd=shop, env=model.env | QUIET)
    originals = {
        path: path.read_bytes() for path in machine.home.glob(".claude/projects/*/*.jsonl")
    }
    listed = machine.run("import", cwd=shop).stdout.splitlines()
    tea, rye = (line.split()[0] for line in listed)
    assert machine.run("import", rye[:8], cwd=shop).returncode == 0
    assert "imported before" in machine.run("import", rye, cwd=shop).stderr
    machine.run(shop, "-c", "-p", "more", env=model.env)
    assert "Bake rye" in model.turns[-1].text
    done = machine.run(shop, "-r", tea, "-p", "more", env=model.env)
    assert "Brew tea" in model.turns[-1].text
    assert "a copy of the host's conversation" in done.stderr
    assert {path: path.read_bytes() for path in originals} == originals


SDK_PROGRAM = """
import asyncio, json, sys
from claude_agent_sdk import *

asked, errors = [], []

async def can_use_tool(name, arguments, context):
    asked.append(arguments["command"])
    return PermissionResultDeny() if "no" in asked[-1] else PermissionResultAllow()

async def main():
    options = ClaudeAgentOptions(
        cli_path=sys.argv[1], can_use_tool=can_use_tool, stderr=errors.append,
        env={"GREETING": "good morning", "SHOP_TOKEN": "hush"},
        system_prompt={"type": "file", "path": sys.argv[2]},
    )
    async with ClaudeSDKClient(options) as client:
        await client.query("go")
        first, *_, last = [each async for each in client.receive_response()]
    print(json.dumps([asked, first.data["cwd"], last.result, errors]))

asyncio.run(main())
"""


def test_agent_sdk_runs_boxed_and_its_can_use_tool_decides(one_machine, model):
    machine = one_machine
    shop, boxed = machine.folder("shop"), CLAUDE_BOX.with_name("claude-boxed")
    prompt = machine.write("prompt.md", "You are a baker.")
    allowed = "printenv CLAUDE_BOX GREETING SHOP_TOKEN INHERITED > yes"
    model.script(bash(allowed), bash("touch no"))
    options = machine.options(env={**model.env, "INHERITED": "x"}, cwd=shop, timeout=120)
    command = [sys.executable, "-c", SDK_PROGRAM, boxed, prompt]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    asked, folder, result, errors = json.loads(done.stdout)
    assert (asked, folder, result) == ([allowed, "touch no"], str(shop), "Done.")
    assert {path.name: path.read_text() for path in shop.iterdir()} == {"yes": "1\ngood morning\n"}
    assert "does not get SHOP_TOKEN" in " ".join(errors)
    assert "You are a baker." in model.turns[0].text


def test_wrapper_takes_an_editors_command_line(one_machine, model):
    shop = one_machine.folder("shop")
    one_machine.program = [str(CLAUDE_BOX.with_name("claude-boxed")), str(bundled_claude())]
    listed = one_machine.run("plugin", "list", "--json", cwd=shop).stdout
    assert isinstance(json.loads(listed), list)
    model.script(bash("echo $CLAUDE_BOX"))
    assert one_machine.run("-p", "go", cwd=shop, env=model.env).stdout == "Done.\n"
    assert model.results[0].text == "1"
