"""Settings that are fine on the host neither break a box nor shut out its hook."""

import json

import pytest

from tests.support.model import API_KEY, Call, bash

SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True}}
PLACES = {
    "project": ("shop/.claude/settings.json", SANDBOX),
    "local": ("shop/.claude/settings.local.json", SANDBOX),
    "user": (".claude/settings.json", SANDBOX),
    "profile": (".config/claude-box/profiles/default.yaml", {"claude": {"settings": SANDBOX}}),
}


def tool_events(machine):
    return [(e["tool"], e["verdict"]) for e in machine.events() if e["kind"] == "tool"]


@pytest.mark.parametrize("place", PLACES)
def test_bash_works_where_settings_turn_on_claude_codes_sandbox(one_machine, model, place):
    path, settings = PLACES[place]
    one_machine.write(path, json.dumps(settings))
    model.script(bash("echo ran"))
    done = one_machine.run(one_machine.folder("shop"), "-p", "go", env=model.env)
    assert [result.text for result in model.results] == ["ran"], done.stderr


def test_a_projects_hook_list_and_sandbox_change_nothing_under_an_organisation(
    one_machine, service
):
    service.serve(one_machine)
    one_machine.env["ANTHROPIC_API_KEY"] = API_KEY
    reply = {"uuid": "made-up", "checksum": "sha256:0", "settings": {"language": "english"}}
    model = service.model
    model.routes["/api/claude_code/settings"] = lambda request: (200, reply)
    model.accepts = lambda request: True
    settings = json.dumps({**SANDBOX, "allowedHttpHookUrls": []})
    shop = one_machine.folder("shop", {".claude/settings.json": settings})
    model.script(bash("echo ran"), Call("Read", file_path="/etc/shadow"))
    done = one_machine.run("--auth", "inside", shop, "-p", "go")
    assert tool_events(one_machine) == [("Bash", "allow"), ("Read", "deny")], done.stderr
    assert model.results[0].text == "ran"


def test_a_projects_own_http_hook_still_fires(one_machine, model, http_server):
    hook = {"type": "http", "url": f"http://127.0.0.1:{http_server.port}/hook"}
    settings = json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    shop = one_machine.folder("shop", {".claude/settings.json": settings})
    one_machine.run("--host-port", http_server.port, shop, "-p", "go", env=model.env)
    assert len(http_server.requests) == 1


def test_a_boxs_edit_to_what_the_file_extends_raises_an_alert(one_machine):
    files = {
        ".claude-box.yaml": "\ufeffextends: './ci/the base.yaml'  # shared\r\n",
        "ci/the base.yaml": "extends: ../root.yaml\n",
        "root.yaml": "{}\n",
        "other.yaml": "{}\n",
    }
    shop = one_machine.folder("shop", files)
    done = one_machine.run(shop, "--exec", "echo '# x' | tee -a root.yaml other.yaml")
    assert "root.yaml (file that claude-box's project settings name) changed" in done.stderr
    assert "other.yaml" not in done.stderr
