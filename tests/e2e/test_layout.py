"""`--layout host`: mounts are at their host paths, and keep their names, rules and guards."""

import json

import pytest

from tests.support.engines import answers
from tests.support.model import Call, bash
from tests.support.servers import wait_for
from tests.support.workspaces import (
    DOTENV,
    SECRET,
    STAND_IN,
    LiveBox,
    alerts,
    repository,
    taints,
)

HOST = ("--layout", "host")
ONE_OF_EACH = ["bubblewrap-root", "bubblewrap-user", "podman-rootless", "docker-user"]


@pytest.mark.parametrize("engine_machine", ONE_OF_EACH, indirect=True)
def test_every_guard_holds_by_the_host_path_and_by_the_name(engine_machine):
    machine = engine_machine
    shop = repository(machine, "code/shop", {"docs/a": ""}, {".env": DOTENV})
    shared = machine.folder("code/shared", {"lib": "shared\n", ".env": DOTENV})
    arguments = (*HOST, shop, "--ro", shared, "--protect", "docs")
    said = answers(
        machine,
        *arguments,
        where="pwd -P; git rev-parse --show-toplevel",
        sibling="cat ../shared/lib /mnt/shared/lib",
        secrets="cat .env /workspace/.env ../shared/.env /mnt/shared/.env",
        writes="touch a /workspace/b docs/x /workspace/docs/y ../shared/z /mnt/shared/z",
        status="git status -s; git -C /workspace status -s",
        worktree="git worktree add -q trees/one",
    )
    assert said["where"].split() == [str(shop)] * 2
    assert said["sibling"] == "shared\nshared"
    assert said["secrets"].count(STAND_IN) == 4
    assert said["writes"].count("Read-only") == 4
    assert said["status"] == "?? a\n?? b\n?? a\n?? b"
    assert machine.shell("git branch --show-current", cwd=shop / "trees/one").stdout == "one\n"
    assert alerts(machine) == []
    verified = machine.run("verify", *arguments)
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "/workspace/docs is not writable" in verified.stdout
    assert f"{shop}/docs is not writable" in verified.stdout


@pytest.mark.parametrize("engine_machine", ["bubblewrap-user", "podman-rootless"], indirect=True)
def test_a_guard_that_falls_comes_back_on_both_routes(engine_machine):
    shop = engine_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(engine_machine, *HOST, shop)
    engine_machine.shell("cp .env new; mv new .env", cwd=shop)
    wait_for(lambda: box.run("cat .env /workspace/.env").count(STAND_IN) == 2)
    box.finish()


def test_what_python_records_in_the_box_works_on_the_host(one_machine):
    shop = one_machine.folder("shop", {"src/till.py": "def ring():\n    raise KeyError\n"})
    script = """
        python3 -m venv --without-pip .venv && . .venv/bin/activate
        realpath src >"$(python -c 'import site; print(site.getsitepackages()[0])')/shop.pth"
        python -c 'import till; till.ring()'
    """
    frame = f'File "{shop}/src/till.py", line 2'
    assert frame in one_machine.run(*HOST, shop, "--exec", script).stderr
    again = ". .venv/bin/activate; python -c 'import till; till.ring()'"
    assert frame in one_machine.shell(again, cwd=shop, check=False).stderr


def test_a_copy_takes_the_folders_place_and_leaves_it_alone(one_machine):
    shop = repository(one_machine, untracked={".env": DOTENV})
    script = "pwd -P; echo more >>README; cat .env; git status -s"
    done = one_machine.run(*HOST, "--copy", shop, "--exec", script)
    assert done.stdout.startswith(f"{shop}\n") and done.stdout.endswith("\n M README\n")
    assert SECRET not in done.stdout and (shop / "README").read_text() == "shop\n"
    session = one_machine.sessions()[0]["id"]
    changes = json.loads(one_machine.run("diff", session, "--json").stdout)["changes"]
    assert [each["path"] for each in changes] == ["/workspace/README"]
    assert one_machine.run("verify", *HOST, "--copy", shop).returncode == 0


def test_a_mount_around_the_workspace_keeps_its_own_mode_and_guards(one_machine):
    code = one_machine.folder("code", {".env": DOTENV, "shop/.env": DOTENV})
    arguments = (*HOST, code / "shop", "--ro", code)
    said = answers(
        one_machine, *arguments, read="cat .env ../.env /mnt/code/shop/.env", write="touch a ../b"
    )
    assert said["read"].count(STAND_IN) == 3
    assert (code / "shop/a").exists() and not (code / "b").exists()
    assert one_machine.run("verify", *arguments).returncode == 0


def test_a_mount_whose_path_the_box_needs_keeps_its_name_and_launch_says_so(one_machine):
    config = one_machine.folder(".claude", {"notes": ""})
    done = one_machine.run(*HOST, config, "--exec", "pwd -P")
    assert done.stdout == "/workspace\n" and "~/.claude is at /workspace in the box" in done.stderr
    assert [each.name for each in config.iterdir()] == ["notes"]


@pytest.mark.parametrize("layout", ["host", "workspace"])
def test_why_names_a_path_alike_by_either_route(one_machine, layout):
    shop = one_machine.folder("shop", {".env": DOTENV})
    for path in (shop / ".env", "/workspace/.env"):
        done = one_machine.run("why", "--layout", layout, "read", path, cwd=shop)
        assert "/workspace/.env is hidden" in done.stdout


def test_a_conversation_and_its_taint_carry_over_between_layouts(one_machine, model):
    shop = one_machine.folder("shop", {"notes": "private\n"})
    model.script(Call("Read", file_path=f"{shop}/notes"), "Read it.")
    one_machine.run(*HOST, shop, "--watch", "notes", "-p", "first words", env=model.env)
    tools = [each["path"] for each in one_machine.events() if each["kind"] == "tool"]
    assert tools == ["/workspace/notes"]
    for layout in ("workspace", "host"):
        done = one_machine.run("--layout", layout, shop, "-c", "-p", f"in {layout}", env=model.env)
        assert done.returncode == 0, done.stderr
        assert "first words" in model.turns[-1].text
        assert taints(one_machine) == [("secret", "/workspace/notes")]
    assert "in workspace" in model.turns[-1].text


def test_a_worktree_made_at_workspace_works_on_the_host_afterwards(one_machine):
    shop = repository(one_machine)
    one_machine.run(shop, "--exec", "git worktree add -q trees/one; git worktree add -q /tmp/two")
    assert one_machine.shell("git branch --show-current", cwd=shop / "trees/one").stdout == "one\n"
    assert f"{shop}/trees/one " in one_machine.shell("git worktree list", cwd=shop).stdout
    again = one_machine.run(shop, "--exec", "git -C trees/one branch --show-current")
    assert again.stdout == "one\n" and alerts(one_machine) == []


def test_claude_codes_worktree_works_on_the_host_and_its_conversation_is_kept(one_machine, model):
    shop = repository(one_machine)
    model.script(bash("echo more >>README"), "Edited.")
    one_machine.run(*HOST, shop, "-p", "first words", "--", "--worktree", "fix", env=model.env)
    status = one_machine.shell("git status -s", cwd=shop / ".claude/worktrees/fix")
    assert status.stdout == " M README\n"
    one_machine.run(*HOST, shop, "-c", "-p", "go on", env=model.env)
    assert "go on" in model.turns[-1].text and "first words" in model.turns[-1].text


def test_an_interactive_agent_works_at_the_host_path(one_machine, terminals, model):
    shop = one_machine.folder("shop")
    model.script(bash("pwd -P"), "Looked.")
    terminal = terminals(one_machine, shop, "--prompt", "where", env=model.env)
    terminal.wait_for("Looked.")
    assert model.results[0].text.strip() == str(shop)
