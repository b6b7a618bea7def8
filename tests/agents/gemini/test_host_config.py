"""What a box gets of the user's own Gemini CLI set-up, and what the user is told of the rest."""

import json
from pathlib import Path

import pytest

from claude_box.agents.table import load_agent
from claude_box.errors import BoxError
from claude_box.policy.layout import File
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Claude, Plan

AGENT = load_agent("gemini")
KEY = {"GEMINI_API_KEY": "made-up-key"}


def plan(**fields):
    return Plan(Path.home(), (Mount(Path.home() / "shop", "/workspace", True),), **fields)


def write(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def configured(planned):
    grant = AGENT.configuration(planned, KEY, AGENT.model_api(planned, KEY))
    files = {Path(f.target).name: f.content for f in grant.placements if isinstance(f, File)}
    return json.loads(files["settings.json"]), files["GEMINI.md"], "\n".join(grant.notes)


@pytest.mark.parametrize(
    ("chosen", "named"), [("oauth-personal", "Google account"), ("vertex-ai", "Vertex AI")]
)
def test_another_sign_in_is_refused_with_the_way_round_and_a_key_then_works(chosen, named):
    write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": chosen}}}))
    with pytest.raises(BoxError, match=named) as refused:
        AGENT.model_api(plan(), {})
    assert "GEMINI_API_KEY" in refused.value.lines[1]
    assert named in configured(plan())[2]


def test_the_key_and_the_address_come_from_the_shell_or_a_file_that_no_box_can_write():
    variables = "\ufeffGEMINI_API_KEY='stored'\r\nGOOGLE_GEMINI_BASE_URL=https://gateway.test\r\n"
    stored = write(".gemini/.env", variables)
    assert AGENT.model_api(plan(), {}).key == "stored"
    api = AGENT.model_api(plan(), KEY | {"GEMINI_CLI_CUSTOM_HEADERS": "X-Team: a, b,X-Cost:1"})
    assert (api.key, api.base_url) == ("made-up-key", "https://gateway.test")
    assert api.headers == (("X-Team", "a, b"), ("X-Cost", "1"))

    stored.unlink()
    stored.symlink_to(write("shop/.env", variables))
    assert "googleapis.com" in AGENT.model_api(plan(), KEY).base_url
    assert ".env, which is unreadable or lies in a mount" in configured(plan())[2]


def test_preferences_come_along_and_the_rest_is_named():
    write(
        ".gemini/settings.json",
        """{"ui": {"theme": "GitHub"}, // Mine.
        "mcpServers": {"hub": {"command": "hub", "env": {"TOKEN": "made-up-token"}}}}""",
    )
    write(".gemini/GEMINI.md", "Be brief.")
    write(".gemini/commands/review.toml", "prompt = 'Review'")
    settings, instructions, notes = configured(plan())
    assert (settings["ui"], "mcpServers" in settings) == ({"theme": "GitHub"}, False)
    assert b"Be brief." in instructions
    assert notes == "left out of your Gemini CLI set-up: mcpServers.hub, commands"

    settings, instructions, notes = configured(plan(claude=Claude(user_config=False)))
    assert ("ui" in settings, b"Be brief." in instructions, notes) == (False, False, "")
