"""The real Claude Code through Bedrock, Vertex AI and Foundry, which are mocks."""

import json
import re

import pytest

from tests.support.clouds import (
    KEY_ID,
    REFRESH_TOKEN,
    SECRET_KEY,
    TOKEN,
    aws_sign_on,
    google_login,
    install_az,
)
from tests.support.machine import bundled_claude
from tests.support.model import bash, search_box

KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
PROFILE_ARN = "arn:aws:bedrock:eu-north-1:123456789012:application-inference-profile/shop"
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work", "ANTHROPIC_MODEL": PROFILE_ARN}
SETTINGS = {
    "bedrock": (BEDROCK, "bedrock-runtime.eu-north-1.amazonaws.com"),
    "mantle": (
        {"CLAUDE_CODE_USE_MANTLE": "true", "AWS_REGION": "us-west-2", **KEYS},
        "bedrock-mantle.us-west-2.api.aws",
    ),
    "vertex": (
        {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "CLOUD_ML_REGION": "global",
            "ANTHROPIC_MODEL": "claude-haiku-4-5@20251001",
            "VERTEX_REGION_CLAUDE_HAIKU_4_5": "europe-west1",
        },
        "europe-west1-aiplatform.googleapis.com",
    ),
    "foundry": (
        {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "shop"},
        "shop.services.ai.azure.com",
    ),
}


@pytest.fixture
def user(one_machine, cloud):
    """Someone who is logged in to all three clouds."""
    cloud.serve(one_machine)
    one_machine.folder("", aws_sign_on() | google_login())
    install_az(one_machine.root / "bin")
    return one_machine


@pytest.mark.parametrize("name", SETTINGS)
def test_a_box_reaches_the_model_as_the_host_does_and_holds_no_credential(user, cloud, name):
    variables, host = SETTINGS[name]
    user.write(".claude/settings.json", json.dumps({"env": variables}))
    shop = user.folder("shop")
    cloud.model.script(
        [
            search_box(SECRET_KEY, TOKEN, REFRESH_TOKEN, "made-up-issued"),
            bash(f"ls -d ~/.aws ~/.config/gcloud; curl -sS https://{host}/"),
        ]
    )
    done = user.run(shop, "--allow", host, "-p", "go", env={"ANTHROPIC_API_KEY": "made-up-unused"})
    assert done.stdout == "Done.\n", done.stderr
    assert "do not apply" not in done.stderr
    searched, tried = (result.text for result in cloud.model.results)
    assert searched == "searched"
    assert tried.count("No such file") == 2
    denied = [(e["host"], e["rule"]) for e in user.events() if e.get("verdict") == "deny"]
    assert denied == [(host, "api-tunnel")]
    assert all(seen.credential for seen in cloud.seen)
    assert 0 < cloud.tunnels.count(host) < len(cloud.model.requests)
    usage = user.sessions()[0]["usage"]
    assert usage["input_tokens"] == usage["output_tokens"] == 10 * len(cloud.model.requests)
    assert not list(user.state.glob("code/*/botocore"))

    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    user.shell(f"{bundled_claude()} -p go", cwd=shop, env=quiet)
    boxed, _, outside = cloud.model.turns
    boxed_seen, outside_seen = (
        next(seen for seen in cloud.seen if seen.headers is turn.headers)
        for turn in (boxed, outside)
    )
    assert boxed_seen[:2] == outside_seen[:2] == (host, outside_seen.path)
    assert (boxed.body["model"], boxed.tools) == (outside.body["model"], outside.tools)
    assert boxed.headers.get("x-goog-user-project") == outside.headers.get("x-goog-user-project")


def test_a_budget_holds_on_bedrocks_event_stream(user, cloud):
    cloud.model.script(bash("true"), bash("true"), bash("true"))
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": TOKEN}
    done = user.run(user.folder("shop"), "--budget", "30", "-p", "go", env=env)
    assert done.returncode == 123, done.stderr
    assert len(cloud.model.requests) == 2


def test_doctor_why_and_verify_know_the_cloud_and_an_expired_login_says_what_to_run(user, cloud):
    shop, host = user.folder("shop"), SETTINGS["bedrock"][1]
    assert "the AWS profile work, for Amazon Bedrock" in user.run("doctor", env=BEDROCK).stdout
    assert "no tunnel" in user.run("why", "connect", host, "-n", cwd=shop, env=BEDROCK).stdout
    verified = user.run("verify", "--json", shop, env={**BEDROCK, **KEYS})
    assert verified.returncode == 0, verified.stdout + verified.stderr
    for kept_out in (f"{user.home}/.aws/config", "$AWS_SECRET_ACCESS_KEY"):
        assert f"{kept_out} is not in the box" in verified.stdout

    cloud.is_logged_in = False
    refused = user.run(shop, "-p", "go", env=BEDROCK)
    assert refused.returncode == 125
    assert "aws sso login --profile work" in refused.stderr
    assert user.run(shop, "--exec", "echo ran", env=BEDROCK).stdout == "ran\n"


def test_a_launch_without_a_cloud_imports_nothing_of_them(one_machine, model):
    env = {**model.env, "PYTHONPROFILEIMPORTTIME": "1"}
    imports = one_machine.run(one_machine.folder("shop"), "--exec", "true", env=env).stderr
    assert "providers.anthropic" in imports
    assert not re.search("clouds|logins|bedrock|vertex|foundry|botocore|google|azure", imports)
