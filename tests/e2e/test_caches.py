"""What lasts for a workspace, and what a box gets of the downloads on the host."""

import pytest

from tests.support.engines import answers
from tests.support.model import bash
from tests.support.servers import wait_for

SECRET = "made-up-secret"
BROWSER = ".cache/ms-playwright/chromium-1200"
LISTING = "cd; find . -name 'mine*' | sort"


def boxed(machine, script, *options, folder="shop"):
    return machine.run(*options, "--exec", script, machine.folder(folder))


def test_any_tools_cache_lasts_for_its_workspace_and_the_hosts_come_by_choice(engine_machine):
    machine = engine_machine
    kept = [".cache/unheard-of", ".ivy2/cache", ".m2/repository", "go/pkg/mod"]
    index = ".npm/_cacache/index-v5"
    machine.folder(index, {"open": "https://a.test/b", "closed": f"https://me:{SECRET}@a.test/b"})
    machine.write(".npm/_logs/debug.log", SECRET)
    (machine.home / index / "link").symlink_to(machine.write(".ssh/key", SECRET))
    keep = ("--keep-cache", machine.home / ".ivy2/cache")

    fill = f"cd; for f in {' '.join(kept)} .config .m2; do mkdir -p $f; touch $f/mine; done"
    assert boxed(machine, f"{fill}; ls .cache", *keep).stdout == "unheard-of\n"
    said = answers(
        machine,
        *(*keep, "--host-cache=npm", machine.home / "shop"),
        kept=LISTING,
        packages="cd ~/.cache/npm/_cacache/index-v5; ls; cat open; echo changed > open",
        logins=f"grep -Rls {SECRET} ~/.cache",
    )
    assert said["kept"].split() == [f"./{each}/mine" for each in kept]
    assert said["packages"].split() == ["link", "open", "https://a.test/b"]
    assert said["logins"] == ""
    assert (machine.home / index / "open").read_text() == "https://a.test/b"
    assert boxed(machine, f"{LISTING}; ls .cache", *keep, folder="other").stdout == ""


def test_a_downloaded_program_is_read_only_and_leaves_nothing_once_the_host_drops_it(machine):
    machine.write(f"{BROWSER}/chrome", "#!/bin/sh\necho ran").chmod(0o755)
    machine.write(".cache/ms-playwright/mcp-chromium-1a2b/Cookies", SECRET)
    machine.write(".cache/node/corepack/lastKnownGood.json", "{}")
    (machine.home / ".cache/ms-playwright/firefox-1").symlink_to(machine.folder(".ssh"))
    listing = "cd ~/.cache; ls ms-playwright node/corepack"
    said = answers(
        machine,
        machine.folder("shop"),
        run=f"~/{BROWSER}/chrome",
        change=f"touch ~/{BROWSER}/chrome",
        beside=f"mkdir ~/{BROWSER}1; ls ~/.cache/ms-playwright",
    )
    assert said["run"] == "ran"
    assert "Read-only file system" in said["change"]
    assert said["beside"].split() == ["chromium-1200", "chromium-12001"]

    machine.write("go/pkg/mod/cache/download/a", "")
    for command in (["--dry-run"], ["verify"]):
        done = machine.run(*command, "--host-cache=go", machine.home / "shop")
        assert done.returncode == 0, done.stdout + done.stderr
        shown = " ".join(done.stdout.split())
        for gain in ("~/.cache/ms-playwright", "packages in ~/go/pkg/mod", "this workspace alone"):
            assert gain in shown

    left = boxed(machine, listing, "--no-find-toolchains").stdout.split()
    assert left == ["ms-playwright:", "chromium-12001", "node/corepack:"]


def test_links_that_a_box_leaves_in_its_caches_lead_no_later_launch_astray(machine):
    outside = machine.folder("outside")
    plant = f"cd ~/.cache; ln -s {outside} ms-playwright; ln -s {outside} npm; chmod 500 ."
    assert boxed(machine, plant).returncode == 0
    machine.write(f"{BROWSER}/chrome", "browser ")
    machine.write(".npm/_cacache/content-v2/a", "package")
    script = f"cat ~/{BROWSER}/chrome ~/.cache/npm/_cacache/content-v2/a"
    done = boxed(machine, script, "--host-cache=npm")
    assert done.stdout == "browser package", done.stderr
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(("kind", "flag"), [("secret", "--watch"), ("untrusted", "--untrusted")])
def test_what_a_tainted_session_cached_reaches_no_session_that_its_taint_would_restrict(
    one_machine, kind, flag
):
    machine = one_machine
    machine.write("shop/input", SECRET)
    # Go makes its modules read-only.
    leave = "cat input > ~/.cache/mine; mkdir -p ~/go/pkg/a/b; chmod 500 ~/go/pkg/a"
    assert boxed(machine, leave, flag, "input").returncode == 0
    assert boxed(machine, "cat ~/.cache/mine", f"--after-{kind}=allow").stdout == SECRET

    done = boxed(machine, f"{LISTING}; touch .cache/mine-too", f"--after-{kind}=ask")
    assert done.stdout == ""
    assert f"caches start empty: a session that read {kind} input" in done.stderr
    assert machine.shell(f"grep -rl {SECRET} .cache", check=False).stdout == ""
    done = boxed(machine, LISTING, f"--after-{kind}=ask")
    assert (done.stdout, "caches" in done.stderr) == ("./.cache/mine-too\n", False)


def test_a_tainted_session_that_still_runs_keeps_its_caches_to_itself(one_machine):
    machine = one_machine
    shop = machine.folder("shop", {"input": SECRET})
    script = "cat input > ~/.cache/mine; read go; cat input > ~/.cache/mine-too; ls ~/.cache"
    first = machine.spawn("--watch=input", "--exec", script, shop)
    wait_for(lambda: any(each.get("taint") for each in machine.sessions()))
    assert boxed(machine, LISTING).stdout == ""
    assert first.communicate("\n")[0].split() == ["mine", "mine-too"]
    assert boxed(machine, LISTING).stdout == ""


def test_a_conversation_that_inherits_the_taint_keeps_the_caches(one_machine, model):
    shop = one_machine.folder("shop", {"input": SECRET})
    model.script(bash("cat input > ~/.cache/mine"), "Done.", bash("cat ~/.cache/mine"), "Done.")
    for again in ((), ("-c",)):
        done = one_machine.run(shop, "--watch=input", *again, "-p", "go", env=model.env)
        assert done.returncode == 0, done.stderr
    assert model.results[-1].text == SECRET


def test_a_workspace_or_a_toolchain_among_the_caches_still_works(one_machine):
    machine = one_machine
    assert boxed(machine, "touch ~/.cache/shop/a", folder=".cache/shop").returncode == 0
    assert (machine.home / ".cache/shop/a").exists()

    machine.write(".cache/tool/1/bin/tool", "#!/bin/sh\necho ran").chmod(0o755)
    (machine.home / ".cache/tool/current").symlink_to("1")
    machine.env["PATH"] += f":{machine.home}/.cache/tool/current/bin"
    for _ in range(2):
        done = boxed(
            machine,
            "tool; echo kept >> ~/.cache/a; cat ~/.cache/a",
            "--toolchain",
            machine.folder("go"),
        )
    assert done.stdout.split() == ["ran", "kept", "kept"], done.stderr


@pytest.mark.parametrize("folder", ["", "..", ".config"])
def test_the_home_and_its_settings_cannot_be_kept(one_machine, folder):
    done = boxed(one_machine, "true", "--keep-cache", one_machine.home / folder)
    assert done.returncode != 0
    assert "cannot be kept as a cache" in done.stderr


def test_caches_from_the_first_release_are_taken_over(one_machine):
    boxed(one_machine, "touch ~/.cache/mine")
    current = next(one_machine.home.glob(".cache/claude-box/workspaces/*/current"))
    (current / "packages").rename(current.with_name("packages"))
    assert boxed(one_machine, LISTING).stdout == "./.cache/mine\n"


def test_setup_offers_each_package_cache_that_the_host_has_and_takes_none_unasked(one_machine):
    one_machine.write(".cargo/registry/cache/a/private.crate", "")
    done = one_machine.run("setup", "--yes")
    assert "~/.cargo/registry" in done.stdout, done.stderr
    assert boxed(one_machine, "ls ~/.cargo/registry").stdout == ""
