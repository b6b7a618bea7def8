"""Real programs in a real box use a secret that they never see."""

import base64
import json
import shutil
import subprocess

import pytest

from claude_box.policy.injection import placeholder
from tests.support.engines import answers
from tests.support.servers import wait_for

VALUE = "sk_made_up_0123456789"
PYTHON = """
import os, sys, urllib.request as web
print(web.urlopen(web.Request(sys.argv[1], headers={"X-Key": os.environ["KEY"]})).status)
"""
NODE = (
    "fetch(process.argv[1], {headers: {'X-Key': process.env.KEY}}).then(r => console.log(r.status))"
)
JAVA = """class Get { public static void main(String[] arguments) throws Exception {
    var call = (java.net.HttpURLConnection) new java.net.URL(arguments[0]).openConnection();
    call.setRequestProperty("X-Key", System.getenv("KEY"));
    System.out.println(call.getResponseCode());
} }
"""


def known(machine, site):
    """Options by which the site is found and trusted, but not allowed."""
    return (*site.known, *site.options(machine)[-2:])


def injected(machine, site):
    return (*known(machine, site), "--inject", f"KEY@shop.test:{site.port}")


def login(seen):
    return base64.b64decode(seen.headers["authorization"].removeprefix("Basic ")).decode()


def stored(machine):
    return b"".join(path.read_bytes() for path in machine.home.rglob("*") if path.is_file())


def test_programs_use_the_secret_and_none_can_find_it(engine_machine, site):
    machine = engine_machine
    machine.env["KEY"] = VALUE
    said = answers(
        machine,
        *injected(machine, site),
        machine.folder("shop", {"get.py": PYTHON}),
        key="echo $KEY",
        curl=f'curl -sS -H "X-Key: $KEY" {site.url}curl',
        python=f"python3 get.py {site.url}python",
        node=f'node -e "{NODE}" {site.url}node',
        git=f'git -c http.extraHeader="X-Key: $KEY" ls-remote {site.url}git',
        basic=f'curl -sS -u "ann:$KEY" {site.url}basic',
        search="cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /opt/claude-box/ca* | tr -d '\\0'"
        " | grep -ac 'sk_made_u[p]\\|PRIVATE KE[Y]'",
    )

    assert said["key"] == placeholder("KEY")
    assert said["search"].splitlines()[-1] == "0"
    keys = {seen.path.split("/")[1]: seen.headers.get("x-key") for seen in site.requests}
    assert keys == {**dict.fromkeys(("curl", "python", "node", "git"), VALUE), "basic": None}, said
    assert login(site.requests[-1]) == f"ann:{VALUE}"
    assert VALUE.encode() not in stored(machine) and VALUE not in said.stderr


@pytest.mark.skipif(not (shutil.which("go") and shutil.which("javac")), reason="needs Go and a JDK")
def test_go_and_java_trust_the_session(one_machine, site):
    machine = one_machine
    machine.env["KEY"] = VALUE
    shop = machine.folder("shop", {"Get.java": JAVA})
    said = answers(
        machine,
        *(*injected(machine, site), "--env", "JAVA_TOOL_OPTIONS=-Xmx64m", shop),
        java=f"java Get.java {site.url}",
        go=f"GOSUMDB=off GOPROXY=https://ann:$KEY@shop.test:{site.port} go list -m a.test/b@v1.0.0",
    )
    assert said["java"].splitlines()[-1] == "200" and "-Xmx64m" in said["java"], said
    assert site.requests[0].headers["x-key"] == VALUE
    assert login(site.requests[1]) == f"ann:{VALUE}", said


def test_detached_session_takes_values_from_a_file_and_a_command(machine, site):
    host = f"shop.test:{site.port}"
    shop = machine.folder("shop", {".env": f'\ufeffexport STRIPE_KEY="{VALUE}" # live\r\n'})
    vault = machine.write("vault", "from-the-command\n")
    machine.write(
        ".config/claude-box/profiles/pay.yaml",
        f"network: {{allow: ['GET {host}/v1/*']}}\ninject:\n"
        f"  - {{name: STRIPE_KEY, hosts: ['{host}'], from: .env}}\n"
        f"  - {{name: OTHER, hosts: '{host}', from: {{command: [cat, {vault}]}}}}\n",
    )
    options = ("--profile", "pay", *known(machine, site), shop)
    get = f'curl -sS -H "X-Key: $STRIPE_KEY $OTHER" {site.url}v1/a?q=private'
    done = machine.run(*options, "--detach", "--exec", f"{get} -X POST; {get}; exec sleep 100")
    assert done.returncode == 0, done.stderr
    wait_for(lambda: any(event["kind"] == "egress_end" for event in machine.events()))

    [seen] = site.requests
    assert (seen.method, seen.headers["x-key"]) == ("GET", f"{VALUE} from-the-command")
    [session] = machine.sessions()
    logs = machine.run("logs", session["id"]).stdout
    assert f"POST {host}/v1/a" in logs and "STRIPE_KEY injected" in logs and "private" not in logs
    arguments = subprocess.check_output(["ps", "-eww", "-o", "args"])
    (shop / ".env").rename(machine.root / "env")
    vault.unlink()
    for secret in (VALUE.encode(), b"from-the-command"):
        assert secret not in stored(machine) + arguments
    assert b"PRIVATE KEY-----\nM" not in stored(machine)


def test_why_dry_run_and_verify_know_rules_and_injections(one_machine, site):
    machine, host = one_machine, f"shop.test:{site.port}"
    machine.env["KEY"] = VALUE
    options = (*injected(machine, site), "--allow", f"GET {host}/v1/*")
    shop = machine.folder("shop")

    def why(subject):
        return machine.run("why", *options, "connect", subject, cwd=shop).stdout

    assert why(host).startswith("allow") and "KEY is injected" in why(f"{site.url}v1/a?b")
    assert why(f"POST {host}/v1/a").startswith(f"deny: the rules allow only GET {host}/v1/*")
    planned = machine.run(*options, "--dry-run", "--exec", "true", shop).stdout
    assert f"KEY from the environment, unseen, for {host}" in planned and VALUE not in planned
    result = json.loads(machine.run("verify", "--json", *options, shop).stdout)
    assert result["ok"] and site.requests == []
    assert {"placeholder", "inspected-host"} <= {check["name"] for check in result["checks"]}
