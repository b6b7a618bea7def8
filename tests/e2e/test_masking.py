"""A masked dotenv file gives a box its keys and harmless values, and nothing else."""

import json

from claude_box.policy.injection import placeholder
from tests.support.model import Call, bash
from tests.support.remotes import need
from tests.support.servers import wait_for
from tests.support.workspaces import PRIVATE_KEY, SECRET, STAND_IN, LiveBox, alerts, repository

REAL = f"# The web server\nPORT=3000\nAPI_TOKEN={SECRET}\n"
MASKED = f"# The web server\nPORT=3000\nAPI_TOKEN={placeholder('API_TOKEN')}\n"


def assert_stored_nowhere(machine):
    """Snapshots are compressed, so git is asked for what they hold."""
    found = machine.shell(f"grep -rl {SECRET} {machine.state}", check=False).stdout
    for objects in machine.state.glob("workspaces/**/objects"):
        script = f"git init -q --bare x; GIT_OBJECT_DIRECTORY={objects} git -C x cat-file "
        listing = machine.shell(script + "--batch-all-objects --batch", text=False).stdout
        assert SECRET.encode() not in listing
    assert not found


def test_a_masked_file_follows_the_hosts_saves(engine_machine):
    machine = engine_machine
    shop = repository(machine, untracked={".env": REAL, ".env.bak": REAL, "id_rsa": PRIVATE_KEY})
    box = LiveBox(machine, "--secrets", "mask", shop)
    assert box.run("cat .env") == MASKED.rstrip()
    assert box.run("cat .env.bak id_rsa").count(STAND_IN) == 2
    assert "Read-only" in box.run("echo x >>.env")
    machine.shell(f"echo NEW={SECRET} >>.env", cwd=shop)
    wait_for(lambda: box.run(". ./.env; echo $NEW") == placeholder("NEW"))
    if "docker" not in machine.setup or machine.uid == 0:  # Else a rename ends the session.
        machine.shell("sed s/3000/4000/ .env >../next; mv ../next .env", cwd=shop)
        wait_for(lambda: "/workspace/.env " in box.run("cat /proc/self/mountinfo"))
        wait_for(lambda: box.run(". ./.env; echo $PORT $NEW") == f"4000 {placeholder('NEW')}")
        machine.shell("echo DEBUG=true >.env", cwd=shop)
        wait_for(lambda: box.run("cat .env") == "DEBUG=true")
    said = box.finish()
    assert "masked 1 dotenv file: /workspace/.env (" in said
    assert "hid 2 secret-shaped files: /workspace/.env.bak, /workspace/id_rsa" in said
    assert alerts(machine) == []


def test_vims_files_beside_a_masked_one_are_hidden(machine):
    need("vim")
    shop = repository(machine, untracked={".env": REAL})
    box = LiveBox(machine, "--mask", ".env*", shop)
    wait = "!touch ../open; until [ -e ../go ]; do sleep 0.05; done"
    vim = f"vim -u NONE -i NONE -Nes --cmd 'set uc=200 bk' .env -c preserve -c '{wait}'"
    machine.shell(f"({vim} -c %s/3000/5/ -c wq; touch ../done) >/dev/null 2>&1 &", cwd=shop)
    wait_for((machine.home / "open").exists)
    wait_for(lambda: "/.env.swp " in box.run("cat /proc/self/mountinfo"))
    assert STAND_IN in box.run("cat .env.swp")
    (machine.home / "go").touch()
    wait_for((machine.home / "done").exists)
    wait_for(lambda: "/.env~ " in box.run("cat /proc/self/mountinfo"))
    wait_for(lambda: box.run("cat .env") == MASKED.replace("3000", "5").rstrip())
    assert STAND_IN in box.run("cat .env~")
    box.finish()


def test_git_stages_no_masked_file_and_no_snapshot_holds_one(one_machine):
    roomy = f"{REAL}# {'x' * 80}\n"
    tracked = {"tight.env": REAL, "roomy.env": roomy, ".env.example": "A=b\n", ".env.ci": "A=b\n"}
    tracked = {name: text.replace(SECRET, "old-made-up-000") for name, text in tracked.items()}
    untracked = {".env": REAL, ".env.local": "NAME=ada\n", ".env.sample": "A=b\n"}
    shop = repository(one_machine, tracked={**tracked, ".gitignore": "!.env\n"})
    one_machine.folder("shop", untracked)
    rules = ("--secrets", "mask", "--mask", "tight.env", "--mask", "roomy.env")
    script = "git add -A; git status -s; cat .env.local .env.ci; grep -h _TOKEN= *y.env *t.env"
    script += "; touch new"
    done = one_machine.run(*rules, "--snapshot", "--label", "one", shop, "--exec", script)
    assert done.stdout.splitlines() == [
        "A  .env.sample",
        "?? .env",
        f"NAME={placeholder('NAME')}",
        "A=b",
        f"API_TOKEN={placeholder('API_TOKEN')}",
        "API_TOKEN=x",
    ], done.stderr
    assert_stored_nowhere(one_machine)
    one_machine.write(shop / ".env", f"{REAL}DEBUG=true\n")
    undone = one_machine.run("undo", "one", "--yes")
    assert undone.returncode == 0, undone.stderr
    assert not (shop / "new").exists() and (shop / ".env").read_text() == f"{REAL}DEBUG=true\n"
    one_machine.write(shop / ".env", REAL)
    assert json.loads(one_machine.run("verify", "--json", *rules, shop).stdout)["ok"]

    one_machine.run(*rules, shop, "--exec", "/usr/bin/git add -f .env .env.local")
    assert sorted(alerts(one_machine, "stand-in-staged")) == [
        "/workspace/.env",
        "/workspace/.env.local",
    ]
    again = one_machine.run(*rules, shop, "--exec", "cat .env .env.local").stdout
    assert again == f"{MASKED}NAME={placeholder('NAME')}\n"


def test_apply_never_writes_a_placeholder_over_the_real_file(one_machine):
    """In a copy, a finding is a plain file, and a file that a rule names is under a mount."""
    rules = ("--secrets", "mask", "--mask", "plain.env")
    files = {".env": REAL, "plain.env": "NAME=ada\n"}
    shop = repository(one_machine, untracked=files)
    script = (
        "cat .env plain.env; git add -A; git status -s; echo new >new; "
        "for f in .env plain.env; do cp $f ../tmp/f; rm -f $f; cat ../tmp/f >$f; done; true"
    )
    for label, how in (("one", ("--branch", "work")), ("two", ())):
        done = one_machine.run("--copy", "--label", label, *rules, shop, "--exec", script)
        assert done.stdout == f"{MASKED}NAME={placeholder('NAME')}\n", done.stderr
        assert_stored_nowhere(one_machine)
        applied = one_machine.run("apply", label, *how, "--yes")
        assert applied.returncode == 0, applied.stderr
    assert {name: (shop / name).read_text() for name in files} == files
    assert (shop / "new").exists()
    assert one_machine.shell("git ls-tree --name-only work", cwd=shop).stdout == "README\nnew\n"
    verified = one_machine.run("verify", "--copy", *rules, shop)
    assert verified.returncode == 0, verified.stdout
    for name in files:
        assert f"/workspace/{name} is readable only with placeholders (masked)" in verified.stdout


def test_the_agent_reads_a_masked_file_and_is_told_so(one_machine, model):
    shop = one_machine.folder("shop", {".env": REAL})
    model.script(Call("Read", file_path="/workspace/.env"), bash("true"))
    done = one_machine.run("--mask", ".env", shop, "-p", "go", env=model.env)
    assert done.returncode == 0, done.stderr
    sent = json.dumps([each.body for each in model.requests], default=str)
    assert placeholder("API_TOKEN") in sent and "masked on purpose" in sent
    assert SECRET not in sent
    for verb, verdict in (("read", "allow"), ("write", "deny")):
        said = one_machine.run("why", verb, ".env", "--secrets", "mask", cwd=shop).stdout
        assert verdict in said and "masked-secret" in said and "is masked" in said
    planned = one_machine.run("--dry-run", "--secrets", "mask", shop).stdout
    assert "/workspace/.env: mask (masked-secret)" in planned


def test_setup_offers_masking_and_an_injected_key_gets_its_placeholder(one_machine):
    shop = one_machine.folder("shop", {".env": REAL, "app.conf": "A=b\n", "notes": "a b\n"})
    assert "yes  mask .env files" in one_machine.run("setup", "--yes").stdout
    profile = one_machine.write(
        "mine.yaml",
        "extends: default\ninject: [{name: PORT, hosts: [a.test], from: .env}]\n"
        "paths: [{path: app.conf, access: mask}, {path: notes, access: mask}]\n",
    )
    script = "echo $PORT; . ./.env; echo $PORT; cat app.conf notes"
    done = one_machine.run("--profile", profile, shop, "--exec", script)
    assert done.stdout.splitlines()[:3] == [*[placeholder("PORT")] * 2, f"A={placeholder('A')}"]
    assert STAND_IN in done.stdout and "can be masked: /workspace/notes" in done.stderr
    assert "the box can read" not in done.stderr
