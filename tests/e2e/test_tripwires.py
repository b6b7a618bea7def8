"""Opening a labelled path in the box taints the session, whatever process does it."""

import pytest

from claude_box.guards.enforcement.tripwire import MOST_FILES
from tests.support.servers import wait_for
from tests.support.workspaces import DOTENV, SECRET, LiveBox, repository, taints


def test_only_an_open_in_the_box_taints(machine):
    shop = repository(machine, untracked={"rows.csv": SECRET})
    box = LiveBox(machine, "--watch", "rows.csv", shop)
    assert machine.shell("cat rows.csv", cwd=shop).stdout == SECRET
    assert machine.run("verify", "--watch", "rows.csv", shop).returncode == 0
    assert "Read-only" in box.run("ls -l; git add -A; git status; echo x > rows.csv")
    box.finish()
    assert taints(machine) == []
    done = machine.run("--watch", "rows.csv", shop, "--exec", "ln -s rows.csv a; python3 a")
    assert SECRET in done.stderr
    assert taints(machine) == [("secret", "/workspace/rows.csv")]


def test_secrets_watch_leaves_findings_readable_and_closes_the_network(one_machine, http_server):
    shop = one_machine.folder("shop", {".env": DOTENV})
    script = f"curl -fsS {http_server.url}; cat .env; curl -fsS {http_server.url}"
    done = one_machine.run("--secrets", "watch", *http_server.allowed, shop, "--exec", script)
    assert done.stdout == "hello\n" + DOTENV
    assert len(http_server.requests) == 1


def test_a_labelled_folder_taints_with_the_file_that_was_opened(machine):
    shop = machine.folder("shop", {"inbox/deep/mail": "hello", "inbox/.env": DOTENV})
    profile = machine.write("mail.yaml", "paths: [{path: inbox/, label: untrusted}]")
    box = LiveBox(machine, "--profile", profile, shop)
    machine.shell("cat inbox/deep/mail", cwd=shop)
    assert SECRET not in box.run("ls -R inbox; cat inbox/.env")
    box.finish()
    assert taints(machine) == []
    assert machine.run("--profile", profile, shop, "--exec", "cat inbox/deep/*").stdout == "hello"
    assert taints(machine) == [("untrusted", "/workspace/inbox/deep/mail")]


@pytest.mark.parametrize("reader", ["box", "host"])
def test_a_large_folder_is_watched_in_place_and_errs_toward_taint(one_machine, reader):
    shop = one_machine.folder("shop", {f"rows/a/{n}": "" for n in range(MOST_FILES)})
    one_machine.write(shop / "rows/.envrc", "use nix")  # claude-box itself looks at these.
    box = LiveBox(one_machine, "--watch", "rows", shop)
    box.run("ls -R rows")
    assert taints(one_machine) == []
    if reader == "box":
        box.run("cat rows/a/7")
    else:
        with box.supervisor_paused():
            (shop / "rows/a/7").read_text()
            box.run("true")
    assert "/workspace/rows cannot be copied, so it is watched in place" in box.finish()
    assert taints(one_machine) == [("secret", "/workspace/rows/a/7")]


def test_a_watched_file_that_the_host_replaces_is_still_watched(machine):
    shop = machine.folder("shop", {"rows.csv": "old"})
    box = LiveBox(machine, "--watch", "rows.csv", shop)
    machine.shell("echo new > draft; mv draft rows.csv", cwd=shop)
    wait_for(lambda: box.run("grep -c /workspace/rows.csv /proc/self/mountinfo") == "2")
    assert taints(machine) == []
    assert box.run("cat rows.csv") == "new"
    box.finish()
    assert taints(machine) == [("secret", "/workspace/rows.csv")]


def test_a_watched_file_that_git_tracks_is_said_at_launch(one_machine):
    shop = repository(one_machine, tracked={"rows.csv": ""}, untracked={"new.csv": ""})
    said = one_machine.run("--watch", "*.csv", shop, "--exec", "true").stderr
    (note,) = [line for line in said.splitlines() if "not truly watched" in line]
    assert note.endswith(": /workspace/rows.csv")
