"""Git LFS does in a box what it does on the host."""

import shutil
import subprocess

import pytest

from tests.support.lfs import LfsSite
from tests.support.remotes import LOGIN, need

ATTRIBUTES = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
POINTER = "version https://git-lfs.github.com/spec/v1"
WORK = """
    set -e
    echo one > a.bin; git add -A; git commit -qm one; git cat-file -p HEAD:a.bin
    git checkout -qb other; echo two > a.bin; git commit -qam two
    git checkout -q main; cat a.bin
    echo three > a.bin; git status --short; git stash -q; cat a.bin
    git cat-file -p stash:a.bin; git stash pop -q; cat a.bin; git checkout -q .
    git merge -q other; cat a.bin; git status --short; git lfs ls-files
    copy=$(mktemp -d); git clone -q . "$copy"; cat "$copy/a.bin"; rm -rf "$copy"
    git rev-parse HEAD:
"""


def set_up(machine, install="git lfs install --skip-repo"):
    need("git-lfs")
    machine.env["GIT_CONFIG_SYSTEM"] = "/dev/null"  # Debian's package installs the filter there.
    machine.write(".gitconfig", "[user]\nname=a\nemail=a@a.test\n[init]\ndefaultBranch=main\n")
    machine.shell(install)


def repository(machine, name, files=None, then="true"):
    folder = machine.folder(name, {".gitattributes": ATTRIBUTES} if files is None else files)
    machine.shell(f"git init -q; {then}", cwd=folder)
    return folder


def assert_as_on_the_host(machine, script, *options, then="true"):
    outside = machine.shell(script, cwd=repository(machine, "host", then=then))
    shop = repository(machine, "shop", then=then)
    inside = machine.run(*options, "--exec", script, shop)
    assert (inside.returncode, inside.stdout) == (0, outside.stdout), inside.stderr
    assert POINTER in inside.stdout
    said = [line for line in inside.stderr.splitlines() if not line.startswith("claude-box:")]
    assert said == outside.stderr.splitlines()
    assert machine.shell("git status --short", cwd=shop).stdout == ""


def test_lfs_adds_checks_out_stashes_and_clones_as_on_the_host(engine_machine):
    set_up(engine_machine)
    assert_as_on_the_host(engine_machine, WORK, then="git lfs install")


def test_lfs_works_from_the_systems_config(one_machine):
    set_up(one_machine, "true")
    one_machine.env["GIT_CONFIG_SYSTEM"] = str(one_machine.home / "system")
    one_machine.shell("git lfs install --system --skip-repo")
    assert_as_on_the_host(one_machine, WORK)


def test_lfs_works_from_the_repositorys_config(one_machine):
    set_up(one_machine, "true")
    assert_as_on_the_host(one_machine, WORK, then="git lfs install --local")


@pytest.mark.parametrize("then", ["true", "git lfs install"])
def test_git_lfs_install_succeeds_with_a_read_only_config_and_hooks(one_machine, then):
    set_up(one_machine)
    assert_as_on_the_host(one_machine, f"set -e; git lfs install; {WORK}", then=then)


@pytest.mark.parametrize("options", [[], ["--no-find-toolchains"]])
def test_the_git_lfs_in_the_users_home_is_lent(one_machine, options):
    set_up(one_machine)
    program = one_machine.folder("bin") / "git-lfs"
    shutil.copy(shutil.which("git-lfs"), program)
    one_machine.env["PATH"] = f"{program.parent}:{one_machine.env['PATH']}"
    assert_as_on_the_host(one_machine, WORK, *options)
    plan = one_machine.run("--dry-run", "--shell", *options, one_machine.home / "shop")
    assert "git-lfs from ~/bin/git-lfs" in plan.stdout


@pytest.mark.parametrize("engine_machine", ["bubblewrap-user", "podman-rootful"], indirect=True)
@pytest.mark.parametrize("start", ["with hooks", "without hooks", "before lfs is used"])
def test_push_sends_the_objects_and_pull_and_clone_fetch_them(engine_machine, start, tmp_path):
    machine = engine_machine
    set_up(machine)
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", tmp_path / "shop.git"], check=True)
    with LfsSite(machine, tmp_path, "git.test") as site:
        site.needs_login = True
        remote = site.url("git.test", "/shop.git", login=True)
        then = "git lfs install" if start == "with hooks" else "true"
        shop = repository(machine, "shop", {} if start == "before lfs is used" else None, then)
        machine.write("shop/.git/hooks/pre-commit", "#!/bin/sh\necho checked").chmod(0o755)
        script = f"""
            set -e; git lfs track '*.bin' >/dev/null
            echo one > a.bin; git add -A; git commit -qm one 2>&1; git push -q {remote} main >&2
            git clone -q {remote} /tmp/copy; cat /tmp/copy/a.bin
            (cd /tmp/copy; echo two > a.bin; git commit -qam two; git push -q >&2)
            git -c lfs.url={remote}/info/lfs pull -q {remote} main; cat a.bin
        """
        done = machine.run(*site.options, f"--allow=git.test:{site.port}", "--exec", script, shop)
    assert done.stdout == "checked\none\ntwo\n", done.stderr
    assert sorted(site.objects.values()) == [b"one\n", b"two\n"]
    assert "rror" not in done.stderr
    assert ("git lfs update" in done.stderr) == (start != "with hooks")
    assert LOGIN not in (shop / ".git/config").read_text()


def test_a_repository_without_lfs_keeps_its_own_hooks_folder(one_machine):
    set_up(one_machine)
    shop = repository(one_machine, "shop", {})
    assert (
        one_machine.run("--exec", "git rev-parse --git-path hooks", shop).stdout == ".git/hooks\n"
    )


@pytest.mark.parametrize("scope", ["", "--local"])
def test_the_stand_in_of_a_hidden_lfs_file_is_never_staged(one_machine, scope):
    set_up(one_machine)
    files = {".gitattributes": ATTRIBUTES, "private.bin": "private"}
    then = f"git lfs install {scope}; git add -A; git commit -qm a"
    shop = repository(one_machine, "shop", files, then)
    script = "echo new > new.bin; git add -A && git cat-file -p :new.bin"
    done = one_machine.run("--hide", "private.bin", "--exec", script, shop)
    assert "stand-in of a hidden file" in done.stderr if scope else POINTER in done.stdout
    assert "private.bin" not in one_machine.shell("git status --short", cwd=shop).stdout


def test_lfs_refuses_when_its_storage_would_end_with_the_box(one_machine):
    set_up(one_machine)
    store = one_machine.folder("store")
    one_machine.shell(f"git config --global lfs.storage {store}")
    shop = repository(one_machine, "shop", {".gitattributes": ATTRIBUTES, "a.bin": "one"})
    done = one_machine.run("--exec", "git add -A", shop)
    assert done.returncode != 0
    assert "lfs.storage" in done.stderr
    assert one_machine.run("--rw", store, "--exec", "git add -A", shop).returncode == 0
    assert [each.read_text() for each in store.glob("objects/*/*/*")] == ["one"]
