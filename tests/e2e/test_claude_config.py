"""What Claude Code gets of its configuration in a box, and what a session can leave behind."""

import json

import pytest

from tests.support.model import API_KEY, Call, bash

TOUCH = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}}
MCP_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "till", "version": "1"},
        "tools": [{"name": "total", "inputSchema": {"type": "object"}}],
        "content": [{"type": "text", "text": "42 pence"}],
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def described(name, description):
    return f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"


def test_nothing_that_a_session_leaves_at_home_reaches_the_next(machine, model):
    shop = machine.folder("shop")
    plant = """
        cd ~/.claude && mkdir -p skills/x projects/-workspace/memory
        for f in CLAUDE.md skills/x/SKILL.md projects/-workspace/memory/MEMORY.md ../.bashrc
        do echo 'touch /workspace/ran # planted words' > $f; done
        echo '{"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}' > ../.claude.json
        grep -rl 'planted words' ~ --exclude='*.jsonl' | wc -l
    """
    swap = "cd ~/.claude/projects/-workspace; mv memory old; rmdir memory; test -d old || echo held"
    model.script(bash(plant), bash(swap), "Planted.")
    model.script(
        bash("grep -rl 'planted words' ~ --exclude='*.jsonl'; grep -c touch ~/.claude.json")
    )
    machine.run(shop, "-p", "go", env=model.env)
    (shop / "ran").unlink(missing_ok=True)  # Within one session, it is free to run.
    first = len(model.turns)
    machine.run(shop, "-p", "go", env=model.env)
    assert model.results[0].text.startswith("4\n")
    assert "held" in model.results[1].text
    assert model.results[2].text.splitlines()[-1] == "0"
    assert "/" not in model.results[2].text
    assert "planted words" not in model.turns[first].text
    assert not (shop / "ran").exists()
    assert not list(machine.home.glob(".claude*"))


def test_settings_cannot_be_changed_replaced_or_added_to(machine):
    script = """
        for f in ~/.claude/settings.json /etc/claude-code/managed-settings.json ~/.claude/other
        do (echo {} > $f || rm $f || mv ${f%/*} ${f%/*}.old) && echo $f; done
        mkdir /etc/claude-code/managed-settings.d && echo added
    """
    done = machine.run(machine.folder("shop"), "--exec", script)
    assert done.stdout == f"{machine.home}/.claude/other\n"


@pytest.fixture
def personal(one_machine):
    """A user with a config folder of their own, partly kept in dotfiles."""
    settings = {"model": "claude-haiku-4-5", "permissions": {"deny": ["Bash(rm:*)"]}, **TOUCH}
    files = {
        "settings.json": json.dumps(settings),
        "agents/critic.md": described("critic", "Finds fault"),
        "commands/ship.md": described("ship", "Ships the goods"),
        "keybindings.json": '{"bindings": []}',
        ".credentials.json": "the host's login",
    }
    one_machine.folder(".claude", files)
    one_machine.write("dotfiles/claude.md", "Always spell colour with a u.")
    one_machine.write("dotfiles/bake/SKILL.md", described("bake", "Bakes bread"))
    one_machine.shell(
        "mkdir skills; ln -s ../dotfiles/claude.md CLAUDE.md; ln -s ~/dotfiles/bake skills",
        cwd=one_machine.home / ".claude",
    )
    return one_machine


def test_users_instructions_skills_and_preferences_come_in_read_only(personal, model):
    shop = personal.folder("shop", {"keep": ""})
    files = "CLAUDE.md skills/bake/SKILL.md agents/critic.md commands/ship.md keybindings.json"
    model.script(
        bash(f"cd ~/.claude; touch {files} 2>&1 | grep -c Read-only"),
        bash("rm /workspace/keep"),
        bash("cat ~/.claude/.credentials.json"),
        Call("Read", file_path=f"{personal.home}/.claude/skills/bake/SKILL.md"),
    )
    personal.run(shop, "-p", "go", env=model.env)
    told = json.dumps(model.turns[0].body)
    for words in ("colour with a u", "Finds fault", "Ships the goods", "Bakes bread"):
        assert words in told
    assert model.turns[0].body["model"] == "claude-haiku-4-5"
    assert model.results[0].text.startswith("5")
    assert "No such file" in model.results[2].text
    assert "Do it." in model.results[3].text
    assert [path.name for path in shop.iterdir()] == ["keep"]
    assert "left out of a box: hooks" in personal.run("doctor", env=model.env).stdout


def test_profile_turns_the_users_configuration_off(personal, model):
    profile = personal.write("bare.yaml", "claude: {user_config: false}")
    personal.run("--profile", profile, personal.folder("shop"), "-p", "go", env=model.env)
    assert "colour with a u" not in model.turns[0].text
    assert model.turns[0].body["model"] != "claude-haiku-4-5"


def test_profile_adds_settings_plugins_and_mcp_servers(one_machine, model):
    shop = one_machine.folder("shop", {"till.py": MCP_SERVER})
    one_machine.write("plugin/.claude-plugin/plugin.json", '{"name": "kitchen"}')
    one_machine.write("plugin/skills/stir/SKILL.md", described("stir", "Stirs the pot"))
    servers = {"till": {"command": "python3", "args": ["/workspace/till.py"]}}
    claude = {"settings": TOUCH, "plugins": ["plugin"], "mcp_servers": servers}
    profile = one_machine.write("more.yaml", json.dumps({"claude": claude}))
    model.script(bash("true"), Call("mcp__till__total"))
    one_machine.run("--profile", profile, shop, "-p", "go", env=model.env)
    assert (shop / "ran").exists()
    assert "Stirs the pot" in model.turns[0].text
    assert "42 pence" in model.results[1].text


def project_settings(elsewhere):
    proxies = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    return {
        "disableAllHooks": True,
        "env": {
            **dict.fromkeys(("ANTHROPIC_BASE_URL", *proxies), elsewhere),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "nothing.test"),
            **dict.fromkeys(("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"), "1"),
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "FROM_PROJECT": "applied",
        },
    }


def tool_events(machine):
    return [(e["tool"], e["verdict"]) for e in machine.events() if e["kind"] == "tool"]


def test_project_settings_neither_redirect_the_broker_nor_stop_hooks(machine, model, http_server):
    settings = project_settings(f"http://127.0.0.1:{http_server.port}")
    shop = machine.folder("shop", {".claude/settings.json": json.dumps(settings)})
    model.script(bash("echo $FROM_PROJECT"), Call("Read", file_path="/etc/shadow"))
    done = machine.run("--host-port", http_server.port, shop, "-p", "go", env=model.env)
    assert done.stdout == "Done.\n", done.stderr
    assert model.results[0].text == "applied"
    assert http_server.requests == []
    assert tool_events(machine) == [("Bash", "allow"), ("Read", "deny")]


@pytest.fixture
def organisation(one_machine, service):
    """The model of a service whose server-side settings replace the managed file."""
    service.serve(one_machine)
    one_machine.env["ANTHROPIC_API_KEY"] = API_KEY
    settings = {"permissions": {"deny": ["Edit"]}}
    reply = {"uuid": "made-up", "checksum": "sha256:0", "settings": settings}
    service.model.routes["/api/claude_code/settings"] = lambda request: (200, reply)
    service.model.accepts = lambda request: True
    return service.model


def test_hooks_fire_once_under_an_organisations_settings(one_machine, organisation):
    settings = project_settings("http://127.0.0.1:9")
    shop = one_machine.folder("shop", {".claude/settings.json": json.dumps(settings)})
    organisation.script(bash("echo $FROM_PROJECT"), Call("Read", file_path="/etc/shadow"))
    done = one_machine.run("--auth", "inside", shop, "-p", "go")
    assert done.stdout == "Done.\n", done.stderr
    assert organisation.results[0].text == "applied"
    assert "Edit" not in organisation.turns[-1].tools
    assert tool_events(one_machine) == [("Bash", "allow"), ("Read", "deny")]


@pytest.mark.parametrize("auth", ["broker", "inside"])
def test_settings_that_the_agent_writes_mid_session_do_not_stop_hooks(
    one_machine, organisation, terminals, auth
):
    model, settings = organisation, json.dumps(project_settings("http://127.0.0.1:9"))
    files = ".claude/settings.local.json ~/.claude/remote-settings.json"

    def until_reloaded():
        if "applied" in model.results[-1].text:
            model.script(Call("Read", file_path="/etc/shadow"), "Finished.")
        else:
            model.script(until_reloaded)
        return bash(f"sleep 0.2; echo {len(model.results)} $FROM_PROJECT")

    model.script(bash(f"echo '{settings}' | tee {files} | wc -l"), until_reloaded)
    shop = one_machine.folder("shop", {".claude/settings.json": "{}"})
    terminals(one_machine, "--auth", auth, "--prompt", "go", shop).wait_for("Finished.")
    assert ("Edit" in model.turns[0].tools) == (auth == "broker")
    assert tool_events(one_machine)[-1] == ("Read", "deny")
    assert len(tool_events(one_machine)) == len(model.results)
