"""Path rules, as the kernel enforces them in a real box."""

from tests.support.workspaces import DOTENV, SECRET, STAND_IN, attempts, repository


def test_hide_protect_and_write_each_hold(machine):
    files = {"private/plan": SECRET, "db/schema": "", "db/drafts/new": "", "src/main": ""}
    shop = machine.folder("shop", files)
    allowed = ["cat db/schema", "echo x > db/drafts/new", "touch db/drafts/b", "echo x > src/main"]
    blocked = ["cat private/plan", "touch private/x", "echo x > db/schema", "touch db/x"]
    rules = ["--hide", "private/", "--protect", "db", "--write", "db/drafts"]
    assert attempts(machine, [*rules, shop], *allowed, *blocked) == allowed
    assert attempts(machine, [shop], *blocked) == blocked


def test_a_folder_can_be_reopened_inside_a_hidden_one(machine):
    shop = machine.folder("shop", {"data/in/rows": SECRET, "data/out/old": "", "data/notes": "n"})
    rules = ["--hide", "data", "--write", "data/out", "--protect", "data/notes"]
    allowed = ["touch data/out/new", "grep n data/notes"]
    blocked = ["ls data/in", "touch data/notes", "touch data/new"]
    assert attempts(machine, [*rules, shop], *allowed, *blocked) == allowed
    assert (shop / "data/out/new").exists()


def test_no_rule_reopens_a_read_only_mount(machine):
    shop, notes = machine.folder("shop", {"src/a": ""}), machine.folder("notes", {"b": ""})
    writes = ["touch src/a", "touch /mnt/notes/b"]
    rules = ["--write", "src", "--write", "/mnt/notes/b"]
    assert attempts(machine, [*rules, "--ro-workspace", "--ro", notes, shop], *writes) == []
    assert attempts(machine, [*rules, shop, notes], *writes) == writes


def test_a_rule_holds_by_every_route(machine):
    shop = machine.folder("code/shop", {"docs/plan": SECRET, "docs/open": SECRET})
    (shop / "link").symlink_to("docs/plan")
    mounts = ["--ro", shop.parent, "--ro", shop / "docs", shop]
    routes = ["docs/plan", "link", "/mnt/docs/plan", "/mnt/code/shop/docs/plan", "src/../link"]
    reads = [f"mkdir -p src; grep {SECRET} {route}" for route in routes]
    for pattern in ("docs/plan", "/mnt/docs/plan", "link", shop / "docs/plan"):
        assert attempts(machine, ["--hide", pattern, *mounts], *reads) == []
    assert attempts(machine, ["--hide", "docs/open", *mounts], *reads) == reads


def test_a_read_only_mount_inside_a_writable_one_is_read_only_by_both_routes(machine):
    shop = machine.folder("shop", {"lib/vendor/a": ""})
    tries = ["touch lib/b", "touch lib/vendor/a", "touch /mnt/vendor/a", "mv lib old"]
    assert attempts(machine, ["--ro", shop / "lib/vendor", shop], *tries) == ["touch lib/b"]


def test_a_nested_mount_cannot_be_swapped_for_a_symlink(one_machine):
    shop = one_machine.folder("shop", {"a/out/f": "", "a/other/f": ""})
    tries = ["mv a/other a/moved", "mv a/out a/gone", "mv a b"]
    assert attempts(one_machine, [shop, shop / "a/out"], *tries) == tries[:1]


def test_a_rule_cannot_be_shed_by_renaming_a_parent(machine):
    shop = machine.folder("shop", {"a/b/plan": SECRET, "a/b/other": "", "c/d/e": ""})
    allowed = ["mv c/d c/moved", "mv a/b/other c/"]
    blocked = ["mv a z", "mv a/b a/z", "mv a/b/plan a/b/z", "rm a/b/plan", "ln a/b/plan a/b/z"]
    assert attempts(machine, ["--hide", "a/b/plan", shop], *allowed, *blocked) == allowed
    assert (shop / "a/b/plan").read_text() == SECRET


def test_files_are_renamed_into_and_out_of_a_folder_that_holds_a_guard(machine):
    tracked = {"api/conf/a": "a", "src/b": "b", "db/new/x/c": "c"}
    shop = repository(machine, tracked=tracked, untracked={"api/conf/.env": DOTENV})
    rules = ["--protect", "db", "--write", "db/new", "--protect", "db/new/x/c"]
    allowed = ["git mv api/conf/a a", "git mv src api/conf/", "ln a api/link", "touch db/new/x/d"]
    blocked = ["mv api old", "mv api/conf api/old", "mv .git old", "mv db/new/x db/new/z"]
    assert attempts(machine, [*rules, shop], *allowed, *blocked) == allowed


def test_a_planted_symlink_does_not_widen_a_write_rule(one_machine):
    shop = repository(one_machine)
    (shop / "build").symlink_to(".git/hooks")
    attempts(one_machine, ["--write", "build", shop], "touch build/x")
    assert not (shop / "build/x").exists()
    attempts(one_machine, ["--write", ".git/hooks", shop], "touch build/x")
    assert (shop / "build/x").exists()


def test_a_rule_that_matches_nothing_is_reported(one_machine):
    shop = one_machine.folder("shop", {"node_modules/x/a.dump": SECRET})
    done = one_machine.run("--hide", "*.dump", "--hide", "typo/", shop, "--exec", "cat */x/a.dump")
    assert "matches nothing in the mounts: typo/\n" in done.stderr
    assert STAND_IN in done.stdout


def test_too_many_mounts_are_refused_with_the_folder_to_hide(one_machine):
    shop = one_machine.folder("shop", {f"var/dumps/{n}.sql": "" for n in range(1001)})
    refused = one_machine.run("--hide", "*.sql", shop, "--exec", "true")
    assert refused.returncode == 125
    assert "--hide /workspace/var/dumps" in refused.stderr
    rules = ["--hide", "*.sql", "--hide", "/workspace/var/dumps"]
    done = one_machine.run(*rules, shop, "--exec", "grep -c /workspace/var/ /proc/self/mountinfo")
    assert done.stdout == "1\n"


def test_git_sees_no_change_in_tracked_files_that_a_rule_hides(machine):
    tracked = {"private/a b.txt": SECRET, "private/deep/big": "x" * 9000, "plan.md": SECRET * 9}
    shop = repository(machine, tracked=tracked)
    machine.shell(
        "chmod +x private/deep/big; ln -s deep private/link; git add -A; git commit -qm more",
        cwd=shop,
    )
    script = (
        f"! grep -rs {SECRET} private plan.md && echo new > README && git add -A && git status -s"
    )
    done = machine.run("--hide", "private", "--hide", "plan.md", shop, "--exec", script)
    assert done.stdout == "M  README\n", done.stderr
    assert "history still shows" in done.stderr
    assert machine.shell("git status -s", cwd=shop).stdout == "M  README\n"


def test_own_folders_are_never_visible_and_no_rule_lifts_that(machine):
    shop = machine.folder("shop")
    config = machine.folder(".config", {"editor/settings": "tabs"})  # No claude-box folder yet.
    local = machine.folder(".local")
    rules = ["--write", "/mnt/.config/claude-box", "--write", "/mnt/.local/**/sessions"]
    allowed = ["touch /mnt/.config/editor/settings", "touch /mnt/.local/state/other"]
    blocked = [
        "mkdir -p /mnt/.config/claude-box/profiles",
        "mv /mnt/.config/claude-box /mnt/.config/old",
        "ls -A /mnt/.local/state/claude-box | grep .",
        "mv /mnt/.local/state /mnt/.local/old",
    ]
    arguments = [*rules, "--show", "/mnt", "--secrets", "show", shop, config, local]
    assert attempts(machine, arguments, *allowed, *blocked) == allowed


def test_a_mount_that_could_redirect_an_own_folder_is_refused(one_machine):
    shop, config = one_machine.folder("shop"), one_machine.folder(".config")
    (config / "claude-box").symlink_to(one_machine.folder("dotfiles/box"))
    refused = one_machine.run(shop, config, "--exec", "true")
    assert refused.returncode == 125
    assert "~/.config/claude-box is in a writable mount" in refused.stderr
    assert one_machine.run("--ro", config, shop, "--exec", "true").returncode == 0
