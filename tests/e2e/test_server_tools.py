"""The broker's check for server-side tools, from a real box."""

import base64
import json

from claude_box.policy.plan import BROKER_PORT
from tests.support.model import Call, bash

POST = f"""
import http.client, sys
for body in open("bodies"):
    client = http.client.HTTPConnection("127.0.0.1", {BROKER_PORT})
    client.request("POST", "/v1/messages", body)
    print(client.getresponse().status)
"""


def adding(definition):
    block = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}
    return {"messages": [{"role": "user", "content": [block]}]}


def test_tools_inside_messages_threads_and_new_fields_need_the_open_network(one_machine, model):
    bodies = [
        adding({"name": "mine", "input_schema": {"type": "object"}}),
        adding({"type": "code_execution_20250825", "name": "code_execution"}),
        {"messages": [], "thread": {"type": "continue", "previous_message_id": "msg_1"}},
        {"messages": [], "browse": True},
    ]
    files = {
        "post.py": POST,
        "bodies": "\n".join(json.dumps({"model": "m", **body}) for body in bodies),
    }
    run = (one_machine.folder("shop", files), "--exec", "python3 post.py")
    assert one_machine.run(*run, env=model.env).stdout.split() == ["200", "403", "400", "403"]
    assert one_machine.run("-n", *run, env=model.env).stdout.split() == ["200"] * 4


def test_claude_code_that_uses_threads_goes_on_without_them(one_machine, model):
    model.script(bash("echo one"), bash("echo two"), "finished")
    threads = ("CLAUDE_CODE_TETHER_LIVE=1", "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL=1")
    options = [word for variable in threads for word in ("--env", variable)]
    done = one_machine.run(one_machine.folder("shop"), *options, "-p", "go", env=model.env)
    assert "finished" in done.stdout, done.stdout + done.stderr
    sent = [turn.body.get("thread") for turn in model.turns]
    assert sent == [{"type": "create"}, None, None]
    assert [event.get("rule") for event in one_machine.events()].count("server-tool") == 1


def test_what_claude_code_sends_in_auto_mode_with_an_image_passes(one_machine, model):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="  # noqa: E501
    shop = one_machine.folder("shop", {"dot.png": base64.b64decode(pixel)})
    model.script(
        Call("Read", file_path="/workspace/dot.png"),
        Call("ToolSearch", query="select:WebFetch"),
        "finished",
    )
    flags = ("--permission-mode", "auto", "--effort", "high", "--fallback-model", "sonnet")
    done = one_machine.run(shop, "-p", "https://docs.test/", "--", *flags, env=model.env)
    assert done.returncode == 0, done.stdout + done.stderr
    sent = json.dumps([request.body for request in model.requests])
    assert [
        word for word in ('"safeguards"', '"base64"', '"tool_reference"') if word not in sent
    ] == []
    brokered = [event for event in one_machine.events() if event.get("via") == "broker"]
    assert {event["rule"] for event in brokered if event["kind"] == "egress"} == {"model-api"}
