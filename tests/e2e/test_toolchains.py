"""The user's own tools, and the system around them, in a bubblewrap box."""

import shutil
from pathlib import Path

import pytest

from tests.support.model import bash
from tests.support.remotes import need

SECRET = "made-up-secret"


def program(machine, path, script, interpreter="/bin/sh"):
    file = machine.write(path, f"#!{interpreter}\n{script}\n")
    file.chmod(0o755)
    return file


def link(machine, path, target):
    machine.folder(Path(path).parent)
    (machine.home / path).symlink_to(target)


def on_path(machine, *folders):
    entries = [str(machine.home / folder) for folder in folders]
    machine.env["PATH"] = ":".join((*entries, machine.env["PATH"]))


def boxed(machine, script, *options):
    return machine.run(*options, "--exec", script, machine.folder("shop"))


# The folder on PATH, a file that its program needs, and files with logins that lie beside them.
LAYOUTS = {
    "pyenv": (".pyenv/shims", ".pyenv/versions/3.12/lib/a", ".pyenv/.git/config"),
    "nvm": (
        ".nvm/versions/node/v22/bin",
        ".nvm/versions/node/v22/lib/node_modules/a",
        ".nvm/versions/node/v22/etc/npmrc .nvm/.git/config .nvm/.npmrc",
    ),
    "rustup": (".cargo/bin", ".rustup/toolchains/stable/a", ".cargo/credentials.toml"),
    "conda": ("conda/bin", "conda/lib/a", "conda/.condarc conda/pip.conf conda/conda-meta/state"),
    "mise": (".local/share/mise/shims", ".local/share/mise/installs/a", ".config/mise/config.toml"),
    "uv": (".local/bin", ".local/share/uv/python/cpython-3/a", ".local/share/uv/credentials/a"),
    "go": ("go/bin", "go/bin/go", "go/src/project/a go/pkg/mod/a"),
    "loose": ("bin", "bin/loose", "bin/token.txt bin/.env bin/project/a lib/a"),
}


def test_tools_in_the_home_run_read_only_and_what_lies_beside_them_is_absent(machine):
    machine.write(".nvm/nvm.sh", "")
    for name, (folder, needed, beside) in LAYOUTS.items():
        machine.write(needed, "")
        program(machine, f"{folder}/{name}", f"test -e ~/{needed} && echo {name}")
        for path in beside.split():
            machine.write(path, f'[env]\nTOKEN = "{SECRET}"')
        on_path(machine, folder)
    search = f"grep -rl {SECRET} ~"
    assert len(machine.shell(search).stdout.split()) > len(LAYOUTS)

    done = boxed(machine, f"{'; '.join(LAYOUTS)}; {search}")
    assert done.stdout.split() == list(LAYOUTS), done.stderr
    done = boxed(machine, "touch ~/conda/lib/new ~/bin/loose ~/.rustup/toolchains/stable/a")
    assert done.stderr.count("Read-only file system") == 3

    assert "~/.pyenv" in boxed(machine, "true", "--dry-run").stdout
    assert "~/.pyenv" in machine.run("verify", machine.home / "shop").stdout
    assert boxed(machine, "pyenv || ls ~/conda", "--no-find-toolchains").stdout == ""


def test_claude_codes_own_shell_finds_the_users_tools(one_machine, model):
    program(one_machine, ".local/bin/tool", "echo ran")
    on_path(one_machine, ".local/bin")
    model.script(bash("tool"), "Done.")
    done = one_machine.run(one_machine.folder("shop"), "-p", "go", env=model.env)
    assert [result.text for result in model.results] == ["ran"], done.stderr


def test_a_path_entry_never_exposes_the_home_or_a_project(one_machine):
    machine = one_machine
    projects = {"a/bin": "a/.git/HEAD", "b/node_modules/.bin": "b/package.json"}
    projects |= {"c": "c/Makefile", "d/.venv/bin": "d/.venv/lib/a", ".e/bin": ".e/.git/HEAD"}
    for folder, marker in {**projects, "": "notes.txt", "..": "notes.txt"}.items():
        machine.write(marker, SECRET)
        (machine.home / folder).mkdir(parents=True, exist_ok=True)
        program(machine, f"{folder or '.'}/tool", f"echo {SECRET}")
        on_path(machine, folder)
    program(machine, "f/bin/plain", "echo plain")
    link(machine, "f/bin/linked", machine.home / "a/bin/tool")
    link(machine, "f/bin/key", machine.home / "notes.txt")
    link(machine, "f/lib", machine.home)
    link(machine, "f/share", machine.home / "a")
    on_path(machine, "f/bin")

    assert boxed(machine, f"plain; tool; linked; grep -Rs {SECRET} ~").stdout == "plain\n"
    assert "no tools from the projects" in boxed(machine, "true", "--dry-run").stdout
    assert boxed(machine, "tool", "--toolchain", machine.home / "a").stdout == f"{SECRET}\n"


def test_a_link_in_the_workspace_cannot_choose_what_is_mounted(one_machine):
    machine = one_machine
    program(machine, "tools/bin/tool", "echo ran")
    link(machine, "shop/bin", machine.home / "tools/bin")
    link(machine, "by-way-of-shop", machine.home / "shop/bin")
    on_path(machine, "shop/bin", "by-way-of-shop")
    assert boxed(machine, "~/tools/bin/tool").stdout == ""
    on_path(machine, "tools/bin")
    assert boxed(machine, "~/tools/bin/tool").stdout == "ran\n"


def test_a_toolchain_is_no_second_route_to_a_hidden_file(one_machine):
    program(one_machine, "sdk/bin/tool", "echo ran")
    workspace = one_machine.folder("sdk/lib/app", {"key.txt": SECRET})
    on_path(one_machine, "sdk/bin")
    script = "tool; cat ~/sdk/lib/app/key.txt"
    assert one_machine.run("--exec", script, workspace).stdout == f"ran\n{SECRET}"
    hidden = one_machine.run("--hide=key.txt", "--exec", script, workspace).stdout
    assert hidden.startswith("ran\n")
    assert SECRET not in hidden


def test_a_tool_in_a_virtualenv_of_its_own_runs_through_its_link_or_its_interpreter(one_machine):
    machine = one_machine
    for name in ("linked", "script"):
        venv = machine.home / f".local/share/pipx/venvs/{name}"
        machine.shell(f"python3 -m venv --without-pip {venv}")
        machine.write(next(venv.glob("lib/*/site-packages")) / "tool.py", f"print('{name}')")
        machine.write(venv / "pip.conf", SECRET)
        at = venv / "bin/linked" if name == "linked" else ".local/bin/script"
        program(machine, at, "import tool", venv / "bin/python")
    link(machine, ".local/bin/linked", "../share/pipx/venvs/linked/bin/linked")
    on_path(machine, ".local/bin")
    done = boxed(machine, f"linked; script; grep -r {SECRET} ~")
    assert done.stdout == "linked\nscript\n", done.stderr


def test_path_keeps_its_order_and_follows_links_such_as_a_current_version(one_machine):
    need("node")
    prefix = one_machine.folder(".local/share/fnm/v22")
    shutil.copy(shutil.which("node"), one_machine.folder(prefix / "bin"))
    one_machine.folder(prefix / "lib")
    (one_machine.root / "current").symlink_to(prefix)
    on_path(one_machine, one_machine.root / "current/bin")
    program(one_machine, "last/date", "echo shadowed")
    one_machine.env["PATH"] += f":{one_machine.home}/last"
    done = boxed(one_machine, "node -p process.execPath; date -ud @0 +%Y; ~/last/date")
    assert done.stdout.split() == [f"{prefix}/bin/node", "1970", "shadowed"], done.stderr


def test_tools_run_when_the_home_is_behind_a_symlink(one_machine):
    program(one_machine, "sdk/bin/tool", "cat ~/sdk/lib/data")
    one_machine.write("sdk/lib/data", "ran")
    alias = one_machine.root / "alias"
    alias.symlink_to(one_machine.home)
    on_path(one_machine, alias / "sdk/bin")
    one_machine.env["HOME"] = alias
    assert boxed(one_machine, "tool").stdout == "ran"


def test_a_virtualenv_and_node_modules_made_on_the_host_work_in_the_box(machine):
    need("node")
    shop = machine.folder("shop", {"src/shop.py": "print('python')", "lib/a.js": "console.log(1)"})
    machine.shell("python3 -m venv --without-pip .venv", cwd=shop)
    machine.write(next(shop.glob(".venv/lib/*/site-packages")) / "shop.pth", f"{shop}/src")
    program(machine, shop / ".venv/bin/shop", "import shop", shop / ".venv/bin/python")
    link(machine, "shop/node_modules/a", shop / "lib")
    done = boxed(machine, ". .venv/bin/activate && shop && node -r a/a.js -e ''")
    assert done.stdout == "python\n1\n", done.stderr


def test_the_workspaces_active_virtualenv_is_active_in_the_box(machine):
    shop = machine.folder("shop")
    machine.shell("python3 -m venv --without-pip .venv", cwd=shop)
    script = "echo $VIRTUAL_ENV; python3 -c 'import sys; print(sys.prefix)'"
    assert str(shop) not in boxed(machine, script).stdout
    on_path(machine, "shop/.venv/bin")
    machine.env["VIRTUAL_ENV"] = shop / ".venv"
    assert boxed(machine, script).stdout.split() == [f"{shop}/.venv"] * 2
    assert "~/shop/.venv/bin on PATH" in boxed(machine, "true", "--dry-run").stdout
    assert str(shop) not in boxed(machine, script, "--no-find-toolchains").stdout


def test_a_program_in_the_workspace_does_not_run_before_the_guards_are_armed(one_machine):
    for name in ("setsid", "tool"):
        program(one_machine, f"shop/bin/{name}", f"touch ran-{name}")
    on_path(one_machine, "shop/bin")
    shop = one_machine.home / "shop"
    assert one_machine.run("--detach", "--shell", shop).returncode == 0
    assert boxed(one_machine, "tool; ls ran-*").stdout == "ran-tool\n"


def test_a_virtualenv_made_in_the_box_by_its_host_path_works_on_the_host(one_machine):
    shop = one_machine.folder("shop")
    done = boxed(one_machine, f"python3 -m venv {shop}/.venv")
    if "ensurepip" in done.stdout:
        pytest.skip("needs python3-venv")
    assert str(shop) in one_machine.shell(".venv/bin/pip --version", cwd=shop).stdout


def test_cargos_downloads_last_for_a_workspace_and_its_configuration_does_not(machine):
    machine.write(".cargo/registry/hosts", "")
    boxed(machine, "cd ~/.cargo; touch registry/a git/a config.toml ~/.bashrc")
    listing = "cd; find .cargo .bashrc -type f | sort"
    assert boxed(machine, listing).stdout.split() == [".cargo/git/a", ".cargo/registry/a"]
    assert machine.run("--exec", listing, machine.folder("other")).stdout == ""
    assert machine.shell("find .cargo -type f").stdout == ".cargo/registry/hosts\n"


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_locale_time_zone_terminfo_name_localhost_and_certificates_are_the_hosts(machine, zone):
    script = """
        locale charmap; printf é | wc -m; date -d @0; tput colors; whoami; echo ~
        python3 -c 'import socket; print(socket.gethostbyname("localhost"))'
        python3 -c 'import ssl; print(ssl.create_default_context().cert_store_stats())'
        python3 -c 'import getpass, os; print(getpass.getuser(), os.getenv("PIP_CERT"))'
        awk 'BEGIN { print "alternatives" }'
    """
    machine.env |= {"TZ": zone, "PIP_CERT": "/etc/ssl/certs/ca-certificates.crt"}
    outside = machine.shell(script).stdout.splitlines()
    assert boxed(machine, script).stdout.splitlines() == outside
    assert outside[0] == "UTF-8"


def test_a_terminal_description_that_only_the_user_has_comes_along(one_machine):
    need("tic")
    one_machine.write("odd.ti", "odd-terminal|odd,\n\tcolors#77,\n")
    one_machine.shell("tic -o .terminfo odd.ti")
    one_machine.env["TERM"] = "odd-terminal"
    assert boxed(one_machine, "tput colors").stdout == "77\n"
