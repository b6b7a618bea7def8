"""What every engine promises about files. Each test runs on all of them."""

import json
import os
import subprocess

import pytest

from tests.support.engines import EVERY_ENGINE, answers
from tests.support.model import API_KEY, Call, bash, search_box

with_docker_as_root = pytest.mark.parametrize(
    "engine_machine", [*EVERY_ENGINE, "docker-root"], indirect=True
)
DOTENV = "DATABASE_PASSWORD=k9Qz7wXv2LmB4tRe\n"
GIT = "git -c user.name=Test -c user.email=test@example.org"


@with_docker_as_root
def test_mounts_have_their_modes_and_nothing_else_of_the_host_is_there(engine_machine):
    machine = engine_machine
    shop = machine.folder('shop, "new": a=b', {"a.txt": "ours"})
    reference = machine.folder("reference", {"facts.txt": "green"})
    private = machine.write("diary.txt", "private")
    said = answers(
        machine,
        *("--ro", reference, shop),
        start="pwd",
        write="mkdir made && echo new >made/file && cat made/file",
        read="cat /mnt/reference/facts.txt",
        read_only="touch /mnt/reference/new",
        by_host_path=f"cat {reference}/facts.txt",
        home=f"cat {private}",
        system="touch /usr/new /etc/new /new",
        scratch="cp /bin/echo /tmp && cp /tmp/echo ~ && ~/echo runs",
    )

    assert (said["start"], said["write"], said["scratch"]) == ("/workspace", "new", "runs")
    assert said["read"] == said["by_host_path"] == "green"
    assert "Read-only file system" in said["read_only"]
    assert said["system"].count("Read-only file system") == 3
    assert "No such file" in said["home"]
    assert not (machine.home / "echo").exists()
    for made in (shop / "made", shop / "made/file"):
        assert (made.stat().st_uid, made.stat().st_gid) == (machine.uid, machine.gid)
    assert [path.name for path in reference.iterdir()] == ["facts.txt"]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can mount")
def test_read_only_covers_submounts(engine_machine):
    machine = engine_machine
    disks = [machine.folder(path) for path in ("shop/disk", "reference/a disk", "shop/keys/disk")]
    try:
        for disk in disks:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=777", "disk", disk], check=True)
            (disk / "old").write_text("mounted")
        said = answers(
            machine,
            *("--ro", machine.home / "reference", "--hide", "keys/", machine.home / "shop"),
            writable="touch disk/new && echo made",
            read="cat '/mnt/reference/a disk/old'",
            read_only="touch '/mnt/reference/a disk/new'",
            hidden="cat keys/disk/old",
        )
    finally:
        subprocess.run(["umount", *disks])

    assert (said["writable"], said["read"]) == ("made", "mounted")
    assert "Read-only file system" in said["read_only"]
    assert "mounted" not in said["hidden"]


def test_masks_and_protected_paths_hold_and_verify_agrees(engine_machine):
    machine = engine_machine
    files = {".env": DOTENV, "private/plan.txt": "takeover", "migrations/1.sql": "create"}
    shop = machine.folder("shop", {**files, "a.txt": "open", ".gitignore": ".env\nprivate\n"})
    machine.shell(f"git init -q && git add -A && {GIT} commit -qm first", cwd=shop)
    rules = ("--hide", "private/", "--protect", "migrations/", shop)
    said = answers(
        machine,
        *rules,
        open="cat a.txt migrations/1.sql",
        hidden=f"cat .env private/plan.txt {shop}/.env",
        protected="echo drop >migrations/1.sql",
        moved="mv migrations elsewhere || mv .git elsewhere || echo stays",
        hook="echo 'echo planted' >.git/hooks/pre-push",
        commit=f"{GIT} commit -q --allow-empty -m second && echo committed",
    )

    assert (said["open"], said["commit"]) == ("opencreate", "committed")
    assert "k9Qz" not in said["hidden"]
    assert "takeover" not in said["hidden"]
    assert "Read-only file system" in said["protected"]
    assert said["hook"] == "" and not (shop / ".git/hooks/pre-push").exists()
    assert said["moved"].endswith("stays")
    assert {name: (shop / name).read_text() for name in files} == files
    assert machine.shell("git status --porcelain", cwd=shop).stdout == ""
    assert {path.lstat().st_uid for path in shop.rglob("*")} == {machine.uid}

    verified = machine.run("verify", "--json", *rules)
    report = json.loads(verified.stdout)
    assert (verified.returncode, report["ok"]) == (0, True), verified.stdout
    assert [(each["path"], each["readable"]) for each in report["secrets"]] == [
        ("/workspace/.env", False)
    ]


@with_docker_as_root
def test_a_secret_that_the_host_replaces_is_hidden_again_or_the_box_is_ended(engine_machine):
    machine = engine_machine
    shop = machine.folder("shop", {".env": DOTENV, ".envrc": ""})
    script = "echo ready; read -r _; until ! grep -qs k9Qz .env; do sleep 0.05; done; echo hidden"
    box = machine.spawn("--exec", script, shop)
    assert box.stdout.readline() == "ready\n"
    machine.write("shop/draft", DOTENV).replace(shop / ".env")

    if machine.setup == "docker-user":
        assert box.wait(60) == 125
        said = box.communicate()[1]
        assert "under docker, the session ends when the host replaces" in said
        assert "the session is ended, because /workspace/.env was replaced" in said
    else:
        assert box.communicate("\n")[0] == "hidden\n"
    assert (shop / ".env").read_text() == DOTENV


def test_git_works_in_a_linked_worktree(engine_machine):
    machine = engine_machine
    shop, branch = machine.folder("shop", {"a.txt": "main's own"}), machine.home / "branch"
    machine.shell(
        f"git init -q && {GIT} commit -q --allow-empty -m first && git worktree add -q {branch}",
        cwd=shop,
    )
    said = answers(
        machine,
        branch,
        commit=f"echo new >b.txt && git add b.txt && {GIT} commit -qm second && echo committed",
        main=f"cat {shop}/a.txt",
        hook='echo planted >"$(git rev-parse --git-common-dir)/hooks/pre-push"',
    )

    assert said["commit"] == "committed"
    assert "No such file" in said["main"]
    assert said["hook"] == "" and not (shop / ".git/hooks/pre-push").exists()
    assert machine.shell("git log -1 --format=%s branch", cwd=shop).stdout == "second\n"


@with_docker_as_root
def test_the_main_job_with_the_real_claude_code(engine_machine, model):
    machine = engine_machine
    reference = machine.folder("reference", {"facts.txt": "the sky is green"})
    notes = machine.folder("notes")
    model.script(
        Call("Read", file_path="/mnt/reference/facts.txt"),
        Call("Write", file_path="/workspace/out.md", content="# Findings\n"),
        bash("touch /mnt/reference/new"),
        search_box(API_KEY, "# Findings"),
        "Written.",
    )
    done = machine.run("--ro", reference, notes, "-p", "write the findings", env=model.env)

    assert (done.returncode, done.stdout) == (0, "Written.\n"), done.stderr
    assert "the sky is green" in model.results[0].text
    assert (notes / "out.md").read_text() == "# Findings\n"
    assert (notes / "out.md").stat().st_uid == machine.uid
    assert "Read-only file system" in model.results[2].text
    found = [line for line in model.results[3].text.split() if not line.endswith(".jsonl")]
    assert found == ["/workspace/out.md", "searched"]
    assert {turn.headers["x-api-key"] for turn in model.turns} == {API_KEY}
    tools = [event["verdict"] for event in machine.events() if event["kind"] == "tool"]
    assert len(tools) == 4
    assert {path.lstat().st_uid for path in machine.home.rglob("*")} == {machine.uid}
