"""git in place, on a config and hooks of the box's own."""

import pytest

from tests.support.engines import answers
from tests.support.servers import wait_for
from tests.support.workspaces import SECRET, LiveBox, alerts, attempts, repository

URL = "https://git.example.org/shop.git"
HOOK = "printf '#!/bin/sh\\necho hook $GIT_COMMON_DIR' >{0}; chmod +x {0}"


def on_host(machine, shop, pattern="."):
    listed = machine.shell(f"git config --local --get-regexp '{pattern}'", cwd=shop, check=False)
    return listed.stdout.splitlines()


def test_upstreams_and_plain_remotes_reach_the_host_and_nothing_that_runs(engine_machine):
    machine = engine_machine
    shop = repository(machine)
    before, hooks = on_host(machine, shop), sorted((shop / ".git/hooks").iterdir())
    owner = (shop / ".git/config").stat()[:6]
    said = answers(
        machine,
        shop,
        remote=f"git remote add origin {URL}; git remote add near /tmp/r",
        server="git init -q --bare /tmp/r",
        hook=HOOK.format(".git/hooks/pre-push"),
        push="git -c url./tmp/r.insteadOf=" + URL + " push -qu origin main",
        local="git switch -qc local; git push -qu near local; git switch -q main",
        rename="git branch -m main trunk; git status -sb",
        setting="git config core.fsmonitor planted; git config remote.origin.uploadpack planted",
        read="git config core.fsmonitor",
    )
    assert list(said.values())[3:] == ["hook", "hook", "## trunk...origin/main", "", "planted"]
    assert on_host(machine, shop) == [
        *before,
        f"remote.origin.url {URL}",
        "remote.origin.fetch +refs/heads/*:refs/remotes/origin/*",
        "branch.trunk.remote origin",
        "branch.trunk.merge refs/heads/main",
    ]
    assert sorted((shop / ".git/hooks").iterdir()) == hooks
    assert (shop / ".git/config").stat()[:6] == owner
    assert f"the remote origin at {URL}, trunk tracks origin/main" in said.stderr
    assert "core.fsmonitor" in said.stderr and "ended with the box: pre-push" in said.stderr
    assert alerts(machine) == []


@pytest.mark.parametrize("engine_machine", ["bubblewrap-user", "podman-rootless"], indirect=True)
def test_the_box_keeps_its_settings_and_gets_the_hosts_while_both_are_busy(engine_machine):
    machine = engine_machine
    shop = repository(machine)
    box = LiveBox(machine, shop)
    assert box.run(f"git config core.pager mine; git remote add origin {URL}") == ""
    machine.shell("for n in $(seq 20); do git config host.count $n; done", cwd=shop)
    wait_for(lambda: box.run("git config host.count; git config core.pager") == "20\nmine")
    machine.shell("printf '[host]\\nsaved = in-place\\n' >>.git/config", cwd=shop)
    wait_for(lambda: box.run("git config host.saved") == "in-place")
    assert box.run("git config core.pager again") == ""
    box.finish()
    assert on_host(machine, shop, "host|pager|url") == [
        *("host.count 20", "host.saved in-place", f"remote.origin.url {URL}")
    ]


def test_a_session_that_saves_a_remote_leaves_another_boxs_guard_up(one_machine):
    shop = repository(one_machine)
    box = LiveBox(one_machine, shop)
    one_machine.run(shop, "--exec", f"git remote add origin {URL}")
    wait_for(lambda: box.run("git remote") == "origin")
    assert "alert" not in box.finish()


def test_a_config_with_a_login_stays_hidden_and_keeps_it(one_machine):
    shop = repository(one_machine)
    url = f"https://ada:{SECRET}@git.example.org/shop"
    one_machine.shell(f"git remote add origin {url}; git branch topic", cwd=shop)
    done = one_machine.run(shop, "--exec", "git branch -u main topic; cat .git/config")
    assert "topic" in done.stdout and SECRET not in done.stdout + done.stderr
    assert on_host(one_machine, shop, "url|topic.remote") == [
        *(f"remote.origin.url {url}", "branch.topic.remote .")
    ]


def test_husky_s_generated_folder_is_the_boxs_own_too(one_machine):
    files = {".husky/_/pre-commit": "old\n"}
    shop = repository(one_machine, tracked={".husky/pre-commit": "true\n"}, untracked=files)
    one_machine.shell("git config core.hooksPath .husky/_", cwd=shop)
    script = HOOK.format(".husky/_/pre-commit") + "; git commit -q --allow-empty -m x 2>&1"
    assert one_machine.run(shop, "--exec", script).stdout == "hook\n"
    assert (shop / ".husky/_/pre-commit").read_text() == "old\n"


def test_a_rule_of_the_users_keeps_them_read_only(one_machine):
    shop = repository(one_machine)
    writes = [f"git remote add origin {URL}", "touch .git/hooks/x"]
    assert attempts(one_machine, ["--protect", ".git/config", shop], *writes) == writes[1:]
    assert attempts(one_machine, ["--protect", ".git/hooks", shop], *writes) == writes[:1]


def test_a_stale_lock_loses_nothing_of_the_hosts_and_is_reported(one_machine):
    shop = repository(one_machine)
    before = on_host(one_machine, shop)
    done = one_machine.run(shop, "--exec", f"git remote add origin {URL}; touch .git/config.lock")
    assert "config.lock is in the way" in done.stderr and "remote.origin.url" in done.stderr
    assert on_host(one_machine, shop) == before


def test_verify_shows_that_they_are_copies(one_machine):
    done = one_machine.run("verify", repository(one_machine))
    assert done.returncode == 0, done.stdout
    for name in ("config", "hooks"):
        assert f"/workspace/.git/{name} is the box's own copy" in done.stdout


def test_a_hook_that_the_host_installs_meanwhile_runs_in_the_box(one_machine):
    shop = repository(one_machine)
    outside = one_machine.write("outside", "mine")
    box, commit = LiveBox(one_machine, shop), "git commit -q --allow-empty -m x 2>&1"
    assert box.run(f"ln -s {outside} .git/hooks/pre-commit; {commit}") == ""
    one_machine.shell(HOOK.format(".git/hooks/pre-commit"), cwd=shop)
    wait_for(lambda: box.run(commit) == "hook")
    one_machine.shell("rm .git/hooks/pre-commit", cwd=shop)
    wait_for(lambda: box.run(commit) == "")
    assert "ended with the box" not in box.finish()
    assert outside.read_text() == "mine"
