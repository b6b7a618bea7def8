"""An editor's or a tool's copy of a hidden or labelled file is treated like that file."""

import pytest

from tests.support.remotes import need
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, SECRET, STAND_IN, LiveBox, alerts, repository, taints

COPIES = [
    *(".rows.swp", ".rows.swo", ".rows.un~", "rows~", "#rows#", "rows.~2~", "rows.save"),
    *(".rows.kate-swp", "rows___jb_tmp___", "rows.bak", "rows.orig", ".rows.aB3dEf"),
    *("sedXy12Ab", ".goutputstream-4FQ2Z1"),
]


def is_mounted(box, name):
    return f"/workspace/{name} " in box.run("cat /proc/self/mountinfo")


def test_vims_swap_file_is_hidden_and_vim_still_saves(machine):
    need("vim")
    shop = repository(machine, untracked={".env": DOTENV})
    box = LiveBox(machine, shop)
    box.run("(while :; do sleep 0.01; done) >/dev/null 2>&1 &")
    # The shell command holds vim open, with its swap file written, until `go` appears.
    wait = "!touch ../open; until [ -e ../go ]; do sleep 0.05; done"
    vim = f"vim -u NONE -i NONE -Nes --cmd 'set uc=200' .env -c preserve -c '{wait}'"
    machine.shell(f"({vim} -c 's/API/NEW/' -c wq; touch ../done) >/dev/null 2>&1 &", cwd=shop)
    wait_for((machine.home / "open").exists)
    assert SECRET.encode() in (shop / ".env.swp").read_bytes()
    wait_for(lambda: is_mounted(box, ".env.swp"))
    assert STAND_IN in box.run("cat .env.swp")
    wait_for(lambda: box.run("git status -s") == "")
    assert box.run("git add -A; git status -s") == ""
    (machine.home / "go").touch()
    wait_for((machine.home / "done").exists)
    assert (shop / ".env").read_text() == f"NEW_TOKEN={SECRET}\n"
    assert sorted(path.name for path in shop.iterdir()) == [".env", ".git", "README"]
    wait_for(lambda: is_mounted(box, ".env"))
    box.finish()
    assert alerts(machine, "new-secret") == alerts(machine, "guard-lost") == []


def test_copies_that_are_there_at_launch_are_hidden_and_lookalikes_are_not(one_machine):
    plain = dict.fromkeys(["rows.example", "rows.sample", "other.bak", "sediment1"], "plain\n")
    files = {**dict.fromkeys(["rows", "rows.tmp", *COPIES], DOTENV), **plain}
    shop = repository(one_machine, tracked={"rows.old": DOTENV}, untracked=files)
    script = f"grep -rl {SECRET} . | sort; grep -l plain * | wc -l; git add -A; git status -s"
    done = one_machine.run("--hide", "rows", "--show", "rows.tmp", shop, "--exec", script)
    staged = "".join(f"A  {name}\n" for name in sorted([*plain, "rows.tmp"]))
    assert done.stdout == f"./rows.old\n./rows.tmp\n4\n{staged}", done.stderr


@pytest.mark.parametrize("command", ["cp .env .env.bak", "sed -i.bak s/API/NEW/ .env"])
def test_a_backup_made_beside_a_busy_box_is_hidden(one_machine, command):
    shop = one_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(one_machine, shop)
    box.run("(while :; do sleep 0.01; done) >/dev/null 2>&1 &")
    one_machine.shell(command, cwd=shop)
    wait_for(lambda: is_mounted(box, ".env.bak") and is_mounted(box, ".env"))
    assert SECRET not in box.run("cat .env .env.bak")
    assert (shop / ".env.bak").read_text() == DOTENV


def test_what_the_box_makes_under_a_copys_name_stays_its_own(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV, "notes": "a\n"})
    box = LiveBox(one_machine, shop)
    box.run("echo mine > .env.bak; cp .env .env.orig; cp .env .env.swp; sed -i s/a/b/ notes")
    one_machine.write(shop / "#.env#", DOTENV)  # Events are handled in order.
    one_machine.shell("cat .env; echo more >> '#.env#'", cwd=shop)
    wait_for(lambda: STAND_IN in box.run("cat '#.env#'"))
    assert box.run("cat .env.bak notes; rm .env.bak .env.orig .env.swp") == "mine\nb"


def test_a_hidden_copy_can_be_renamed_over_its_original(one_machine):
    shop = one_machine.folder("shop", {".env": DOTENV})
    box = LiveBox(one_machine, shop)
    one_machine.write(shop / ".env___jb_tmp___", DOTENV)
    wait_for(lambda: is_mounted(box, ".env___jb_tmp___"))
    one_machine.shell("mv .env___jb_tmp___ .env", cwd=shop)
    wait_for(lambda: box.run("grep -c ' /workspace/.env ' /proc/self/mountinfo") == "2")
    box.finish()
    assert alerts(one_machine, "guard-lost") == []


def test_opening_a_copy_of_a_watched_file_taints(one_machine):
    shop = one_machine.folder("shop", {"rows": SECRET, "rows~": SECRET})
    assert one_machine.run("--watch", "rows", shop, "--exec", "cat rows~").stdout == SECRET
    assert taints(one_machine) == [("secret", "/workspace/rows~")]
