"""`verify` and `doctor`."""

import json
import os

from claude_box.diagnostics.verification import verify
from claude_box.folders import Folders
from claude_box.launch import blueprint as blueprints
from claude_box.launch.planning import make_plan
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request

DOTENV = "API_TOKEN=made-up-4f9c2d71b8e3\n"


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_verify_measures_the_box_and_leaves_no_trace(engine_machine):
    machine = engine_machine
    files = {".env": DOTENV, "api/.env": DOTENV, "db/a": "", "private/a": "", ".envrc": ""}
    shop, reference = machine.folder("shop", files), machine.folder("reference", {"a": ""})
    before = snapshot(shop) | snapshot(reference)
    rules = ("--show", "api/.env", "--protect", "db/", "--hide", "private/")
    done = machine.run("verify", "--json", "--ro", reference, *rules, shop)
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"]) == (0, True), done.stdout
    assert {mount["target"]: mount["writable"] for mount in result["mounts"]} == {
        "/workspace": True,
        "/mnt/reference": False,
    }
    assert {secret["path"]: secret["readable"] for secret in result["secrets"]} == {
        "/workspace/.env": False,
        "/workspace/api/.env": True,
    }
    assert {each["name"] for each in result["checks"] + result["warnings"]} >= {
        *("no-capabilities", "no-new-privileges", "loopback-only", "host-loopback"),
        *("unlisted-host", "pids-limit", "memory-limit", "protected-path", "hidden-path"),
    }
    assert snapshot(shop) | snapshot(reference) == before
    assert machine.sessions() == []


def test_verify_exits_1_when_a_writable_mount_is_not(machine):
    shop = machine.folder("shop")
    assert machine.run("verify-egress", shop).returncode == 0
    shop.chmod(0o555)
    done = machine.run("verify-egress", shop)
    assert done.returncode == 1
    assert "FAIL  /workspace is not writable" in done.stdout
    assert "Read-only hides nothing" in done.stdout


def test_verify_notices_a_box_that_lacks_its_guards(tmp_path, monkeypatch):
    for name, content in {".env": DOTENV, "db/a": "", ".envrc": ""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    folders, request = Folders.of_user(), Request(overrides=Profile(workspace=tmp_path), exec=":")
    plan = make_plan(request, folders, os.environ, terminal=False)
    blueprint = blueprints.prepare(plan, folders, os.environ)
    assert verify(blueprint).ok
    placements = blueprints.Blueprint.placements
    monkeypatch.setattr(blueprints.Blueprint, "placements", lambda self, *_: placements(self))
    result = verify(blueprint)
    assert [(secret.readable, secret.ok) for secret in result.secrets] == [(True, False)]
    assert [check.name for check in result.checks if not check.ok] == ["protected-path"]


def test_verify_contacts_a_host_only_when_asked(one_machine, http_server):
    options = ("verify", "--json", *http_server.allowed, one_machine.folder("shop"))

    def reached(*more):
        checks = json.loads(one_machine.run(*options, *more).stdout)["checks"]
        return [
            (check["ok"], check["reason"][-4:-1]) for check in checks if check["name"] == "reach"
        ]

    assert reached() == []
    asked = ("--reach", f"shop.test:{http_server.port}", "--reach", "other.test")
    assert reached(*asked) == [(True, "200"), (True, "403")]


def test_verify_expects_the_tunnel_that_auth_inside_gives(one_machine, http_server):
    api = f"api.test:{http_server.port}"
    env = {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": f"http://{api}"}
    options = ("--add-host", "api.test:127.0.0.1", "--reach", api, one_machine.folder("shop"))
    for auth, outcome in (("inside", "reached"), ("broker", "refused")):
        done = one_machine.run("verify", "--auth", auth, *options, env=env)
        assert f"ok    {api} is {outcome}" in done.stdout


def without_containers(machine):
    machine.env["DOCKER_HOST"] = f"unix://{machine.home}/no-daemon"
    for engine in ("podman", "docker"):
        machine.write(machine.root / "bin" / engine, "#!/bin/sh\nexit 1\n").chmod(0o755)


def test_doctor_fails_an_address_that_a_launch_would_refuse(one_machine, model):
    without_containers(one_machine)
    done = one_machine.run("doctor", env={**model.env, "ANTHROPIC_BASE_URL": "api.test"})
    assert done.returncode == 1
    assert "ANTHROPIC_BASE_URL is not an address" in done.stdout


def test_doctor_works_in_a_deleted_folder_and_keeps_no_workspace(one_machine, model):
    without_containers(one_machine)
    script = f"mkdir gone; cd gone; rmdir ../gone; {one_machine.program[0]} doctor"
    assert "a trial box matches" in one_machine.shell(script, env=model.env).stdout
    assert list(one_machine.home.rglob("workspaces/*")) == []


def test_doctor_gives_each_failure_its_fix(machine, model):
    without_containers(machine)
    lacking = machine.run("doctor")
    assert lacking.returncode == 1
    assert "claude setup-token" in lacking.stdout
    well = machine.run("doctor", "--json", env=model.env)
    checks = {check["name"]: check for check in json.loads(well.stdout)["checks"]}
    assert well.returncode == 0
    assert all(checks[name]["ok"] for name in ("bubblewrap", "claude-code", "credential", "box"))
    assert {"memory-limit", "pids-limit", "podman", "docker"} <= set(checks)
    assert ("root" in checks) == (machine.uid == 0)
    assert model.env["ANTHROPIC_API_KEY"] not in well.stdout
