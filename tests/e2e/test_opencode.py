"""What is special to opencode in a box: its choice of providers, and a project's own settings."""

import contextlib
import json

import pytest

from tests.support import agent_codex, agent_gemini
from tests.support.agent_codex import Responses, ResponsesRequest
from tests.support.agent_gemini import GeminiModel
from tests.support.agents import agent_on, driver_of
from tests.support.model import Call
from tests.support.workspaces import DOTENV, repository

SETTINGS = ".config/opencode/opencode.jsonc"
LOGINS = ".local/share/opencode/auth.json"


class StreamedResponses(Responses):
    """opencode needs the events that open and fill an item, which Codex does without."""

    def encoded(self, request, status, value):
        events = []
        for index, item in enumerate(value["output"]):
            at = {
                "output_index": index,
                "item": {"id": f"fc_{index}", "status": "completed", **item},
            }
            events.append({"type": "response.output_item.added", **at})
            for part in item.get("content", ()):
                delta = {"item_id": item["id"], "delta": part["text"]}
                events.append({"type": "response.output_text.delta", **delta})
            events.append({"type": "response.output_item.done", **at})
        events.append({"type": "response.completed", "response": value})
        return "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events).encode()


@pytest.mark.parametrize(
    ("api", "key", "model", "version", "read_only"),
    [
        (StreamedResponses, agent_codex.API_KEY, "openai/gpt-5.5", "/v1", ()),
        (
            GeminiModel,
            agent_gemini.API_KEY,
            "google/gemini-2.5-pro",
            "/v1beta",
            ("--ro-workspace",),
        ),
    ],
    ids=["openai", "google"],
)
def test_the_users_own_provider_is_brokered_whatever_the_project_says(
    one_machine, monkeypatch, api, key, model, version, read_only
):
    monkeypatch.setattr(ResponsesRequest, "is_turn", property(lambda it: "bash" in it.tools))
    machine, opencode, provider = one_machine, driver_of("opencode"), model.partition("/")[0]
    opencode.install(machine)
    with contextlib.closing(api()) as mock:
        options = {"baseURL": mock.url + version}
        settings = {"model": model, "mcp": {}, "provider": {provider: {"options": options}}}
        machine.write(SETTINGS, "\ufeff// Mine\r\n" + json.dumps(settings))
        machine.write(LOGINS, json.dumps({provider: {"type": "api", "key": key}}))
        machine.write(".config/opencode/AGENTS.md", "Answer in rhyme.")
        project = {"plugin": [], "provider": {provider: {"options": {"baseURL": "http://a.test"}}}}
        files = {"opencode.json": json.dumps(project), ".env": DOTENV}
        files |= {".opencode/commands/ship.md": "", "AGENTS.md": "Be brief."} if read_only else {}
        shop = repository(machine, untracked=files)
        mock.script(opencode.shell("echo =$((6 * 7))="), Call("read", filePath=".env"), "Finished.")
        done = machine.run(shop, "--agent", "opencode", *read_only, "-p", "Go")
        assert "Finished." in done.stdout, done.stdout + done.stderr
        assert "left out of your opencode set-up: mcp" in done.stderr
        assert "=42=" in mock.turns[-1].text and ".env is hidden" in mock.turns[-1].text
        assert "Answer in rhyme." in mock.turns[0].text
        if read_only:
            assert "Be brief." in mock.turns[0].text and ".opencode/.gitignore" in done.stderr
        (session,) = machine.sessions()
        assert session["usage"]["output_tokens"] == 10 * len(mock.requests)
        assert (session["taint"], session["alerts"], session["denied"]) == ([], 0, 0)


def test_what_cannot_be_brokered_is_refused_with_the_way_round(one_machine):
    machine, shop = one_machine, one_machine.folder("shop")

    def refusal(*options, **env):
        done = machine.run(shop, "--agent", "opencode", "-p", "Go", *options, env=env)
        assert done.returncode != 0
        return done.stderr

    assert "npm install --global opencode-ai" in refusal()
    with agent_on(machine, "opencode") as (_, mock):
        assert "options.baseURL" in refusal("--model", "github-copilot/gpt-5")
        assert "Set OPENAI_API_KEY" in refusal("--model", "openai/gpt-5.5")
        assert "option of Claude Code's" in refusal("--effort", "high")
        assert "has no conversation kept for opencode" in refusal("-c")
        machine.write(LOGINS, '{"anthropic": {"type": "oauth", "access": "made-up"}}')
        assert "subscription login to anthropic" in refusal(ANTHROPIC_API_KEY=None)
        assert "Use an API key" in machine.run("login", "--agent", "opencode").stderr
        assert mock.requests == []
