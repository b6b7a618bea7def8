"""Credentials, the broker and the web tools, as the real Claude Code meets them."""

import contextlib
import ssl

import pytest
import trustme

from claude_box.agents.claude.credentials import Variable
from tests.support.machine import bundled_claude
from tests.support.model import API_KEY, Call, Model, bash, search_box


@pytest.mark.parametrize("first", range(len(Variable)))
def test_credentials_rank_and_are_sent_as_claude_code_does_outside(one_machine, model, first):
    variables = list(Variable)[first:]
    env = {"ANTHROPIC_BASE_URL": model.url, **{v.value: f"made-up-{v.name}" for v in variables}}
    shop = one_machine.folder("shop")
    one_machine.run(shop, "-p", "go", env=env)
    quiet = {**env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    one_machine.shell(f"{bundled_claude()} -p go", cwd=shop, env=quiet)
    boxed, outside = model.turns
    name = "x-api-key" if variables[0] is Variable.API_KEY else "authorization"
    assert boxed.headers[name] == outside.headers[name]
    assert boxed.headers[name].endswith(f"made-up-{variables[0].name}")
    assert ("oauth" in boxed.headers["anthropic-beta"]) == (
        "oauth" in outside.headers["anthropic-beta"]
    )
    assert boxed.body["model"] == outside.body["model"]


def test_no_credential_says_how_to_get_one_and_ignores_the_hosts_login(one_machine):
    one_machine.write(".claude/.credentials.json", '{"claudeAiOauth": {"accessToken": "made-up"}}')
    done = one_machine.run(one_machine.folder("shop"), "-p", "go")
    assert done.returncode == 125
    for advice in ("claude setup-token", "claude-box login", "ANTHROPIC_API_KEY"):
        assert advice in done.stderr


def test_password_in_the_base_url_is_refused_and_never_shown(one_machine, model):
    shop = one_machine.folder("shop")
    env = {**model.env, "ANTHROPIC_BASE_URL": model.url.replace("//", "//me:made-up-password@")}
    runs = [
        one_machine.run(shop, "-p", "go", env=env),
        one_machine.run(shop, "--dry-run", "--auth=inside", env=env),
        one_machine.run(shop, "--exec", "env", "--auth=inside", env=env),
        one_machine.run("doctor", env=env),
    ]
    assert runs[0].returncode == 125
    assert "no user name" in runs[0].stderr
    assert not any("made-up-password" in run.stdout + run.stderr for run in runs)


def test_dry_run_shows_no_credential(one_machine):
    env = {"ANTHROPIC_API_KEY": API_KEY}
    done = one_machine.run(one_machine.folder("shop"), "--dry-run", "--auth=inside", env=env)
    assert "ANTHROPIC_API_KEY is in the box" in done.stdout
    assert API_KEY[-20:] not in done.stdout + done.stderr


def test_custom_headers_are_added_outside_the_box(one_machine, model):
    env = {**model.env, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: shop\nX-Pass: made-up-pass"}
    model.script(search_box("made-up-pass"))
    one_machine.run(one_machine.folder("shop"), "-p", "go", env=env)
    assert model.turns[0].headers["x-pass"] == "made-up-pass"
    assert model.results[0].text == "searched"


def test_auth_inside_gives_the_box_the_key_and_a_tunnel_and_says_so(machine, service):
    service.serve(machine)
    service.model.accepts = lambda request: request.headers["x-api-key"] == API_KEY
    service.model.script(search_box(API_KEY))
    shop = machine.folder("shop")
    done = machine.run("--auth", "inside", shop, "-p", "go", env={"ANTHROPIC_API_KEY": API_KEY})
    assert done.stdout == "Done.\n", done.stderr
    assert "/environ" in service.model.results[0].text
    assert "any process in the box can read and use ANTHROPIC_API_KEY" in done.stderr
    egress = [event for event in machine.events() if event["kind"] == "egress"]
    assert {(event["host"], event["via"], event["verdict"]) for event in egress} == {
        ("api.anthropic.com", "connect", "allow")
    }


def test_auth_inside_reaches_a_model_on_loopback_by_a_host_port(one_machine, model):
    command = ("--auth", "inside", one_machine.folder("shop"), "-p", "go")
    refused = one_machine.run(*command, env=model.env)
    assert refused.returncode == 2
    assert f"--host-port {model.port}" in refused.stderr
    assert one_machine.run(*command, "--host-port", model.port, env=model.env).stdout == "Done.\n"


def test_launch_warns_that_remote_control_cannot_work_through_the_broker(one_machine, model):
    done = one_machine.run(one_machine.folder("shop"), "--rc", "-p", "go", env=model.env)
    assert "--rc cannot work through the broker" in done.stderr


def test_a_job_makes_one_tls_connection_to_the_model(one_machine):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    ca_file = one_machine.write("ca.pem", authority.cert_pem.bytes())
    with contextlib.closing(Model(tls)) as model:
        model.script(*[bash("true")] * 3)
        one_machine.run(one_machine.folder("shop"), "--ca-file", ca_file, "-p", "go", env=model.env)
    ends = [event for event in one_machine.events() if event["kind"] == "egress_end"]
    assert (len(model.turns), model.connections) == (4, 1)
    assert [event["status"] for event in ends] == [200] * len(model.requests)


def test_web_fetch_works_for_an_allowed_host_only(one_machine, model):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("docs.test", "other.test").configure_cert(tls)
    site = Model(tls)
    site.routes["/page"] = lambda request: (200, "the page's own words")
    one_machine.write("ca.pem", authority.cert_pem.bytes())
    profile = one_machine.write("web.yaml", "network: {ca_file: ca.pem}")
    hosts = ("docs.test", "other.test")
    model.script(
        *(Call("WebFetch", url=f"https://{h}:{site.port}/page", prompt="sum up") for h in hosts)
    )
    one_machine.run(
        *("--profile", profile, "--allow", f"docs.test:{site.port}"),
        *(f"--add-host={host}:127.0.0.1" for host in hosts),
        *(one_machine.folder("shop"), "-p", "go"),
        env=model.env,
    )
    site.close()
    assert [result.is_error for result in model.results] == [False, True], model.results
    assert any("the page's own words" in request.text for request in model.requests)
    assert [request.headers["host"] for request in site.requests] == [f"docs.test:{site.port}"]
    assert "api.anthropic.com" not in {event.get("host") for event in one_machine.events()}


@pytest.mark.parametrize(("profile", "searches"), [("default", 2), ("review", 0)])
def test_web_search_follows_the_policy_for_the_tool_and_for_a_shell(
    one_machine, model, profile, searches
):
    body = '{"messages": [], "tools": [{"type": "web_search_20250305", "name": "web_search"}]}'
    post = f"curl -s $ANTHROPIC_BASE_URL/v1/messages -H content-type:application/json -d '{body}'"
    model.script(Call("WebSearch", query="the weather"), bash(post))
    one_machine.run("--profile", profile, one_machine.folder("shop"), "-p", "go", env=model.env)
    assert len(model.results) == 2
    assert sum("web_search" in request.tools for request in model.requests) == searches
