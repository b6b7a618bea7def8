"""From the host's settings for a cloud to a request that the cloud, a mock, accepts."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from claude_box.agents.choice import choose_workload
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.gateway.logins import cloud_login
from claude_box.policy.mounts import Mount
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from tests.support.clouds import (
    KEY_ID,
    NO_METADATA,
    SECRET_KEY,
    TOKEN,
    aws_sign_on,
    google_login,
    install_az,
)
from tests.support.gateway import until

BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1"}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"}
FOUNDRY = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "shop"}
WORK = {**BEDROCK, "AWS_PROFILE": "work"}
LINES = {
    "Bedrock": "POST /model/anthropic.claude-opus-4-5-v1:0/invoke",
    "Vertex": "POST /projects/shop/locations/us-east5/publishers/anthropic/models/opus:rawPredict",
    "Foundry": "POST /v1/messages",
}
PRINTED = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY}


def write(files):
    for name, content in files.items():
        path = Path.home() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def with_process(command):
    return {".aws/config": f"[profile work]\ncredential_process = {command}\n"}


def workload(environ, mounted="shop", **fields):
    plan = Plan(Path.home(), (Mount(Path.home() / mounted, "/workspace", True),), **fields)
    return choose_workload(plan, Folders.of_user(), {**os.environ, **NO_METADATA, **environ})


@pytest.fixture
async def connect(rig, cloud, monkeypatch):
    """Starts a broker for these variables, and returns a function that makes a model request."""
    monkeypatch.setattr(cloud_login, "RESTART_PAUSE", 0)
    write({"ca.pem": cloud.authority.cert_pem.bytes().decode()})
    company = {"HTTPS_PROXY": cloud.proxy, "NODE_EXTRA_CA_CERTS": str(Path.home() / "ca.pem")}
    made = []

    async def start(environ):
        made.append(workload({**company, **environ}))
        upstream = made[-1].upstream
        await rig.start(upstream=upstream, environ=company)
        line = LINES[type(upstream.provider).__name__]
        return lambda: rig.model({"messages": []}, line=line, headers="Authorization: box\r\n")

    yield start
    for each in made:
        await each.close()


@pytest.mark.parametrize(
    ("environ", "files", "accepted"),
    [
        (
            {**WORK, "AWS_ACCESS_KEY_ID": "OTHER", "AWS_SECRET_ACCESS_KEY": "other"},
            {**with_process("sh -c 'cat ~/keys'"), "keys": PRINTED},
            KEY_ID,
        ),
        (
            BEDROCK,
            {
                ".claude/settings.json": {"awsCredentialExport": "cat ~/keys"},
                "keys": {"Credentials": PRINTED},
            },
            KEY_ID,
        ),
        ({**WORK, "AWS_BEARER_TOKEN_BEDROCK": TOKEN}, {}, TOKEN),
        ({**FOUNDRY, "ANTHROPIC_FOUNDRY_API_KEY": f"{TOKEN}\n"}, {}, TOKEN),
        ({**VERTEX, "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": TOKEN}, {}, TOKEN),
    ],
    ids=["process", "export", "bearer", "foundry-key", "gateway"],
)
async def test_each_kind_of_credential_is_accepted(connect, cloud, environ, files, accepted):
    write(files)
    ask = await connect(environ)
    assert (await ask()).status == 200
    assert [seen.credential for seen in cloud.seen] == [accepted]


@pytest.mark.parametrize(
    ("environ", "lifetime", "command"),
    [(WORK, 30, "aws sso login --profile work"), (VERTEX, 60, "application-default login")],
)
async def test_a_login_is_refreshed_and_one_that_has_ended_can_be_mended(
    connect, cloud, rig, environ, lifetime, command
):
    environ = {**environ, "PATH": "/nonexistent"}
    write(aws_sign_on() | google_login())
    ask, cloud.lifetime = await connect(environ), lifetime
    assert [(await ask()).status for _ in range(2)] == [200, 200]
    assert cloud.seen[0].credential != cloud.seen[1].credential

    cloud.is_logged_in = False
    cloud.keys.clear()
    await ask()  # botocore first tries the keys that it still has.
    assert command.encode() in (await ask()).body
    assert command in rig.of_kind("alert")[0].reason

    cloud.is_logged_in, cloud.lifetime = True, 3600
    assert [(await ask()).status for _ in range(2)] == [200, 200]
    assert cloud.seen[-2].credential == cloud.seen[-1].credential


async def test_refused_keys_are_blanked_in_the_answer_and_then_read_anew(connect, cloud):
    keys = f"[default]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET_KEY}\n"
    write({".aws/credentials": f"{keys}aws_session_token = made-up-old-session\n"})
    ask = await connect(BEDROCK)
    refused = await ask()
    assert (refused.status, b"x-amz-security-token" in refused.body) == (403, True)
    assert b"made-up-old-session" not in refused.body
    write({".aws/credentials": keys})
    assert (await ask()).status == 200


async def test_a_hung_credential_process_holds_up_only_the_model(connect, rig):
    os.mkfifo(pipe := Path.home() / "pipe")
    write(with_process(f"sh -c 'touch ~/asked; cat {pipe}'"))
    ask = await connect(WORK)
    waiting = asyncio.create_task(ask())
    await until((Path.home() / "asked").exists)
    assert (await rig.connect("other.test:443")).status == 403
    pipe.write_text(json.dumps(PRINTED))
    assert (await waiting).status == 200


async def test_a_login_runs_no_program_from_a_mount(connect):
    planted, own = Path.home() / "shop", Path.home() / "bin"
    install_az(planted, "planted")
    install_az(own, token=None)
    ask = await connect({**FOUNDRY, "PATH": f"{planted}:{own}"})
    assert b"Run on the host: az login" in (await ask()).body
    install_az(own)
    assert (await ask()).status == 200


@pytest.mark.parametrize(
    ("environ", "fields", "words"),
    [
        (BEDROCK, {"mounted": ".aws"}, "which lies in a mount"),
        ({**VERTEX, "GOOGLE_APPLICATION_CREDENTIALS": "~/shop/k"}, {}, "~/shop/k, which lies"),
        (BEDROCK, {"auth": Auth.INSIDE}, "--auth inside cannot be used"),
        ({**BEDROCK, "AWS_REGION": "other.test/"}, {}, "the AWS region is not a name"),
        ({**BEDROCK, "ANTHROPIC_BEDROCK_BASE_URL": "https://a:b@c"}, {}, "BEDROCK_BASE_URL is not"),
        ({**VERTEX, "ANTHROPIC_VERTEX_PROJECT_ID": " "}, {}, "Set ANTHROPIC_VERTEX_PROJECT_ID"),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, {}, "needs either ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
def test_settings_that_cannot_work_are_refused_and_never_fall_back(environ, fields, words):
    planned = workload({**environ, "ANTHROPIC_API_KEY": "made-up"}, **fields)
    with pytest.raises(ClaudeBoxError, match=words):
        planned.require()
    assert (planned.upstream, planned.direct) == (None, ())


def test_a_roles_source_profile_may_not_run_a_program_in_a_mount():
    role = (
        "[profile work]\r\nregion = eu-west-3 # Paris\r\nrole_arn = a\r\nsource_profile = base\r\n"
    )
    source = "[profile base]\nregion = us-west-1\ncredential_process = sh '%s/keys.sh'\n"
    write({".aws/config": role + source % (Path.home() / "shop")})
    with pytest.raises(ClaudeBoxError, match=r"~/shop/keys\.sh, which lies in a mount"):
        workload(WORK).require()
    assert workload(WORK, mounted="other").upstream.url.host.split(".")[1] == "eu-west-3"


def test_settings_in_a_mount_cannot_choose_a_login():
    write({"shop/settings.json": {"env": WORK}})
    (Path.home() / ".claude").symlink_to("shop")
    with pytest.raises(ClaudeBoxError, match="sets AWS_PROFILE for a cloud's login"):
        workload(BEDROCK).require()
    workload(WORK).require()


def test_a_missing_extra_says_what_to_run_and_a_bearer_token_needs_none(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(ClaudeBoxError, match="pipx inject claude-box 'botocore'"):
        workload(BEDROCK).require()
    workload({**BEDROCK, "AWS_BEARER_TOKEN_BEDROCK": TOKEN}).require()


def test_a_projects_cloud_settings_are_named_unless_they_agree_with_the_host():
    write({"shop/.claude/settings.json": {"env": {**WORK, "AWS_REGION": "eu-west-1"}}})
    (note,) = workload(WORK).notes()
    assert "box: AWS_REGION in .claude/settings.json" in note
    assert "CLAUDE_CODE_USE_BEDROCK in .claude/settings.json (export it" in workload({}).notes()[0]
