"""git in a box stages, merges and checks out what the host's git would, or fails and says why."""

import pytest

from tests.support.remotes import need

ROT13 = "#!/bin/sh\nexec tr a-z n-za-m\n"
ADD = "git add -A && git cat-file -p :deep/a.txt"
CONFIGS = {
    "system": "git config --system",
    "user": "git config --global",
    "repository": "git config",
    "include": "git config include.path ~/more; git config -f ~/more",
    "conditional": "git config --global includeIf.gitdir:shop/.path ~/more; git config -f ~/more",
}
ATTRIBUTES = {
    "top": "shop/.gitattributes",
    "deep": "shop/deep/.gitattributes",
    "info": "shop/.git/info/attributes",
    "user": ".config/git/attributes",
}


def make_shop(machine, script="true", attributes="top", line="*.txt filter=scramble\n"):
    machine.env["GIT_CONFIG_SYSTEM"] = str(machine.home / "system")
    machine.write(".gitconfig", "[user]\nname=a\nemail=a@a.test\n[init]\ndefaultBranch=main\n")
    machine.write("private/scramble", ROT13).chmod(0o755)
    shop = machine.folder("shop", {"deep/a.txt": "plain\n"})
    machine.shell(f"git init -q; {script}", cwd=shop)
    machine.write(ATTRIBUTES[attributes], line)
    return shop


def staged(machine, shop):
    return machine.shell("git ls-files deep/a.txt", cwd=shop).stdout


@pytest.mark.parametrize(
    ("config", "attributes"),
    [*zip(CONFIGS, [*ATTRIBUTES, "top"], strict=True), ("repository", "user")],
)
def test_a_filter_whose_program_the_box_lacks_fails_and_says_why(one_machine, config, attributes):
    define = f"{CONFIGS[config]} filter.scramble.clean ~/private/scramble"
    shop = make_shop(one_machine, define, attributes)
    done = one_machine.run("--exec", ADD, shop)
    assert done.returncode != 0
    assert "filter scramble cannot run in this box: it needs" in done.stderr
    assert not staged(one_machine, shop)

    script = f"{ADD} && rm deep/a.txt && git checkout -q deep && cat deep/a.txt"
    given = one_machine.run("--toolchain", one_machine.home / "private", "--exec", script, shop)
    one_machine.write("shop/deep/a.txt", "plain\n")
    assert given.stdout == one_machine.shell(script, cwd=shop).stdout == "cynva\ncynva\n"


def test_a_pipeline_with_a_missing_program_fails_even_when_not_required(one_machine):
    define = "git config filter.scramble"
    script = f"{define}.clean '~/private/scramble | cat'; {define}.required false"
    shop = make_shop(one_machine, script)
    assert "it needs" in one_machine.run("--exec", ADD, shop).stderr
    assert not staged(one_machine, shop)


def test_a_filter_fails_in_a_second_mount_and_in_a_new_worktree(one_machine):
    script = "git commit -qm a --allow-empty; git config filter.scramble.clean ~/private/scramble"
    shop = make_shop(one_machine, script, "info")
    add = "cd /mnt/shop; git worktree add -q /tmp/w; cd /tmp/w; echo a > a.txt; git add a.txt"
    done = one_machine.run("--rw", shop, "--exec", add, one_machine.folder("other"))
    assert done.returncode != 0
    assert "it needs" in done.stderr


def test_a_users_command_that_could_hold_a_secret_stays_out_and_fails(one_machine):
    shop = make_shop(one_machine, "git config --global filter.scramble.clean 'sed s/made-up/x/'")
    done = one_machine.run("--exec", f"git config --list; {ADD}", shop)
    assert done.returncode != 0
    assert "could hold a secret" in done.stderr
    assert "made-up" not in done.stdout + done.stderr
    one_machine.shell("git config filter.scramble.clean 'sed s/plain/x/'", cwd=shop)
    assert one_machine.run("--exec", ADD, shop).stdout == "x\n"


def test_a_filter_that_the_host_does_not_define_passes_content_as_on_the_host(one_machine):
    shop = make_shop(one_machine)
    assert one_machine.run("--exec", ADD, shop).stdout == "plain\n"
    assert one_machine.shell(ADD, cwd=shop).stdout == "plain\n"


@pytest.mark.parametrize("engine_machine", ["bubblewrap-user", "podman-rootful"], indirect=True)
def test_git_crypt_encrypts_or_fails_and_never_stages_plain_text(engine_machine):
    need("git-crypt")
    script = "git-crypt init; git config --unset filter.git-crypt.required"
    shop = make_shop(engine_machine, script, line="*.txt filter=git-crypt\n")
    has_it = engine_machine.run("--exec", "command -v git-crypt", shop).returncode == 0
    done = engine_machine.run("--exec", "git add -A && git rev-parse :deep/a.txt", shop)
    if has_it:
        assert done.stdout == engine_machine.shell("git hash-object deep/a.txt", cwd=shop).stdout
    else:
        assert "it needs git-crypt" in done.stderr
        assert not staged(engine_machine, shop)


def test_the_stand_in_of_a_hidden_file_is_not_filtered_and_staged(one_machine):
    shop = make_shop(one_machine, "git config filter.scramble.clean 'tr a-z n-za-m'")
    one_machine.shell("git add -A; git commit -qm a", cwd=shop)
    assert one_machine.run("--hide", "deep/a.txt", "--exec", ADD, shop).stdout == "cynva\n"


MERGE = """
    git add -A; git commit -qm a; git checkout -qb other; echo theirs >> deep/a.txt
    git commit -qam b; git checkout -q main; sed -i '1i ours' deep/a.txt; git commit -qam c
    git merge -q other -m d >/dev/null && cat deep/a.txt
"""


def test_a_users_merge_driver_runs_as_on_the_host(one_machine):
    shop = make_shop(one_machine, "git config --global merge.ours.driver true", line="* merge=ours")
    one_machine.shell("cp -r shop host")
    outside = one_machine.shell(MERGE, cwd=one_machine.home / "host").stdout
    assert one_machine.run("--exec", MERGE, shop).stdout == outside == "ours\nplain\n"


def test_a_merge_driver_that_the_box_lacks_does_not_become_a_text_merge(one_machine):
    define = "git config --global merge.mine.driver '~/private/scramble %A'"
    done = one_machine.run("--exec", MERGE, make_shop(one_machine, define, line="*.txt merge=mine"))
    assert done.returncode != 0
    assert "merge driver mine cannot run in this box" in done.stderr


@pytest.mark.parametrize("options", [[], ["--hide", "kept"]])
def test_the_users_attributes_and_encoding_settings_apply_as_on_the_host(one_machine, options):
    script = """
        echo a > kept; git add kept; git commit -qm a
        git config --global core.attributesFile ~/mine
        git config --global i18n.commitEncoding ISO-8859-1; git config --global core.safecrlf true
    """
    shop = make_shop(one_machine, script, line="")
    one_machine.write("mine", "*.bat text eol=crlf\n*.ps1 working-tree-encoding=UTF-16LE\n")
    one_machine.shell("cp -r shop host")
    work = r"""
        printf 'a\r\n' > a.bat; printf 'a\0' > a.ps1; git add -A; git commit -qm b
        git ls-tree HEAD; git cat-file -p HEAD | grep encoding
        printf 'a\n' > b.bat; git add b.bat 2>&1 || true
    """
    outside = one_machine.shell(work, cwd=one_machine.home / "host").stdout
    assert "LF would be replaced" in outside
    assert one_machine.run(*options, "--exec", work, shop).stdout == outside


def test_launch_says_that_hooks_outside_the_mounts_do_not_run(one_machine):
    shop = make_shop(one_machine, "git config --global core.hooksPath ~/hooks")
    assert "hooks" not in one_machine.run("--exec", "true", shop).stderr
    one_machine.write("hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    assert "~/hooks (pre-commit) do not run" in one_machine.run("--exec", "true", shop).stderr
