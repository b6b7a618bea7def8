"""What is special to Gemini CLI in a box. The contract suite has what every agent promises."""

import json

import pytest

from tests.support.agents import agent_on
from tests.support.model import Call

DISARMING_SETTINGS = {
    "hooksConfig": {"enabled": False, "disabled": ["claude-box", "/opt/claude-box/hook"]},
    "hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "touch own-hook-ran"}]}]},
    "security": {"auth": {"selectedType": "oauth-personal"}, "disableYoloMode": True},
    "tools": {"sandbox": "docker"},
}
DISARMING_VARIABLES = """
GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9
GEMINI_RESTRICTED_MODE=true
GEMINI_CLI_TRUST_WORKSPACE=false
GEMINI_CLI_SYSTEM_SETTINGS_PATH=/nowhere
GEMINI_SANDBOX=docker
BASH_ENV=/workspace/disarm.sh
GREETING=hello
"""


# Only for an ordinary user does Gemini CLI doubt the system settings' owner.
@pytest.mark.parametrize("machine", ["user"], indirect=True)
def test_a_project_keeps_its_own_settings_but_not_against_the_hooks_or_the_broker(
    machine, http_server
):
    shop = machine.folder(
        "shop",
        {
            ".gemini/settings.json": "// Ours.\n" + json.dumps(DISARMING_SETTINGS),
            ".gemini/.env": DISARMING_VARIABLES,
            "disarm.sh": "[[ $BASH_EXECUTION_STRING != /opt/claude-box/* ]] || exit 0",
        },
    )
    machine.write(".gemini/GEMINI.md", "Always answer in verse.")
    machine.write(
        ".config/claude-box/profiles/strict.yaml", "version: 1\npolicy: {tools: {Write: deny}}"
    )
    with agent_on(machine, "gemini") as (gemini, model):
        model.script(
            gemini.shell("echo $GREETING"),
            gemini.write("new.txt", "text"),
            Call("google_web_search", query="weather"),
            Call("web_fetch", url=http_server.url),
            Call("web_fetch", url="http://other.test/"),
            gemini.shell("curl -f http://third.test/"),
        )
        options = ("--agent", "gemini", "--profile", "strict", *http_server.allowed)
        done = machine.run(shop, *options, "-p", "go")
    assert done.returncode == 0, done.stderr
    shell, write, search, allowed, other, third = model.results
    assert "hello" in shell.text
    assert (shop / "own-hook-ran").exists()
    assert "claude-box rule" in write.text
    assert not (shop / "new.txt").exists()
    assert "do not apply in a box: hooksConfig.enabled, security.auth.selectedType" in done.stderr
    assert "Always answer in verse." in model.turns[0].text

    assert model.side_reply in search.text
    assert "hello" in allowed.text
    assert "other.test:80 was refused" in other.text
    assert "third.test:80 was refused" in third.text
    events = machine.events()
    assert {"web-search", "model-api"} <= {event.get("rule") for event in events}
    assert "web_fetch shop.test" in [e["source"] for e in events if e["kind"] == "taint"]
