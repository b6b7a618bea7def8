"""The real pip, uv and npm in a box under `dev`, against local indexes."""

import base64
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from claude_box.host.indexes.pip import default_urls
from claude_box.host.indexes.tool import TrustedHost
from tests.support.remotes import LOGIN, Site, need, need_port

PASSWORD = LOGIN.partition(":")[2]
PROJECT = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["greet"]\n',
    "package.json": '{"dependencies": {"greet": "1.0.0"}}',
}
PIP = "python3 -m pip install -q --no-input --disable-pip-version-check --retries 0"
INSTALL = {
    "pip": f"{PIP} --target lib greet && PYTHONPATH=lib lib/bin/greet",
    "uv": "UV_HTTP_RETRIES=0 uv sync -q && .venv/bin/greet",
    "npm": "npm install --no-audit --fetch-retries 0 >&2 && node_modules/.bin/greet",
}


@pytest.fixture(params=INSTALL)
def tool(request):
    need("pip3" if request.param != "npm" else "npm")
    return request.param


@pytest.fixture
def user(one_machine):
    """Has uv where its installer puts it."""
    shutil.copy(Path(sys.executable).with_name("uv"), one_machine.folder(".local/bin"))
    one_machine.env["PATH"] += f":{one_machine.home}/.local/bin"
    one_machine.folder("shop", PROJECT)
    return one_machine


def configure(user, tool, site, host, login=False):
    index = site.url(host, "/simple", login)
    if tool == "pip":
        user.write(".config/pip/pip.conf", f"[global]\nindex-url = {index}")
    elif tool == "uv":
        user.write(".config/uv/uv.toml", f'[[index]]\nurl = "{index}"\ndefault = true')
    else:
        auth = f"//{host}:{site.port}/:_auth={base64.b64encode(LOGIN.encode()).decode()}"
        user.write(".npmrc", f"registry={site.url(host, '/')}\n{auth if login else ''}")
    site.publish_wheel(host, host)
    site.publish_tarball(host)


def run(user, site, script, *options, folder="shop"):
    return user.run(*site.options, *options, "--exec", script, user.home / folder)


def hosts(user, verdict):
    return {event["host"] for event in user.events() if event.get("verdict") == verdict}


def test_install_works_under_dev_from_the_users_own_index_and_not_by_default(user, tool):
    with Site(user, "mirror.test") as site:
        configure(user, tool, site, "mirror.test")
        assert run(user, site, INSTALL[tool]).returncode != 0
        assert site.seen == []
        done = run(user, site, INSTALL[tool], "--profile=dev")
        assert done.stdout == "hello\n", done.stderr
        assert hosts(user, "allow") == {"mirror.test"}


def test_an_index_on_the_hosts_loopback_works_and_shows_as_a_host_port(user, tool):
    with Site(user, tls=False) as site:
        configure(user, tool, site, "localhost")
        done = run(user, site, INSTALL[tool], "--profile=dev")
        assert done.stdout == "hello\n", done.stderr
        assert f"host port {site.port}" in run(user, site, "", "--profile=dev", "--dry-run").stdout


def test_index_logins_stay_out_of_the_box_unless_asked_for(user, tool):
    search = "env; cat ~/.npmrc ~/.netrc ~/.config/pip/* ~/.config/uv/*"
    secrets = (PASSWORD, base64.b64encode(LOGIN.encode()).decode())
    with Site(user, "mirror.test") as site:
        site.needs_login = True
        configure(user, tool, site, "mirror.test", login=True)
        done = run(user, site, f"{search}; {INSTALL[tool]}", "--profile=dev")
        assert done.returncode != 0
        assert "mirror.test" in done.stdout
        assert not any(secret in done.stdout + done.stderr for secret in secrets)
        assert "--index-credentials" in done.stderr

        unseen = ("--profile=dev", "--inject-index-credentials")
        done = run(
            user, site, f"{search}; {INSTALL[tool]}", *unseen, folder=user.folder("b", PROJECT)
        )
        assert done.stdout.endswith("hello\n"), done.stderr
        assert not any(secret in done.stdout + done.stderr for secret in secrets)

        asked = ("--profile=dev", "--index-credentials")
        done = run(user, site, INSTALL[tool], *asked)
        assert done.stdout == "hello\n", done.stderr
        plan = run(user, site, "", *asked, "--dry-run").stdout
    assert f"mirror.test:{site.port}, with your login" in plan
    kept = [
        file for folder in (user.state, user.home / ".cache") for file in folder.rglob("*.json*")
    ]
    assert not any(s in text for s in secrets for text in (plan, *map(Path.read_text, kept)))


def test_of_netrc_only_the_entry_for_the_index_is_given(user):
    need("pip3")
    entries = f"machine mirror.test login me password {PASSWORD}\n"
    user.write(".netrc", entries + "machine bank.test login me password other\n")
    with Site(user, "mirror.test") as site:
        site.needs_login = True
        configure(user, "pip", site, "mirror.test")
        script = f"cat ~/.netrc; {INSTALL['pip']}"
        without = run(user, site, "cat ~/.netrc", "--profile=dev")
        assert without.stdout == "" and "--inject-index-credentials" in without.stderr
        unseen = run(user, site, script, "--profile=dev", "--inject-index-credentials")
        assert unseen.stdout == "hello\n", unseen.stderr
        done = run(user, site, script, "--profile=dev", "--index-credentials")
    assert done.stdout == entries + "hello\n", done.stderr


@pytest.mark.parametrize("named_in", ["file", "variable"])
def test_login_in_uvs_variables_is_injected(user, named_in):
    user.env["UV_INDEX_OUR_SHOP_USERNAME"] = LOGIN.partition(":")[0]
    user.env["UV_INDEX_OUR_SHOP_PASSWORD"] = PASSWORD
    with Site(user, "mirror.test") as site:
        site.needs_login, index = True, site.url("mirror.test", "/simple")
        site.publish_wheel("mirror.test", "mirror.test")
        if named_in == "file":
            table = f'[[index]]\nname = "our-shop"\ndefault = true\nurl = "{index}"'
            user.write(".config/uv/uv.toml", table)
        else:
            user.env["UV_DEFAULT_INDEX"] = f"our-shop={index}"
        script = f"env; {INSTALL['uv']}"
        done = run(user, site, script, "--profile=dev", "--inject-index-credentials")
    assert done.stdout.endswith("hello\n") and PASSWORD not in done.stdout, done.stderr


@pytest.mark.parametrize("tool", ["pip", "uv"], indirect=True)
def test_the_default_index_serves_its_files_from_a_second_host(user, tool):
    need_port(443)
    index, files = (urlsplit(url).hostname for url in default_urls(TrustedHost(user.env, ())))
    user.env["PIP_CONFIG_FILE"] = "/dev/null"
    with Site(user, index, files, port=443) as site:
        site.publish_wheel(index, files)
        done = run(user, site, INSTALL[tool], "--profile=dev")
    assert done.stdout == "hello\n", done.stderr
    assert hosts(user, "allow") == {index, files}


def test_a_mirrors_second_host_is_named_when_refused_and_one_rule_allows_it(user):
    need("pip3")
    with Site(user, "mirror.test", "files.test") as site:
        configure(user, "pip", site, "mirror.test")
        site.publish_wheel("mirror.test", "files.test")
        done = run(user, site, INSTALL["pip"], "--profile=dev")
        assert (done.stdout, hosts(user, "deny")) == ("", {"files.test"})
        done = run(user, site, INSTALL["pip"], "--profile=dev", f"--allow=files.test:{site.port}")
    assert done.stdout == "hello\n", done.stderr


def test_downloads_are_cached_for_one_workspace_and_not_in_the_hosts_caches(user, tool):
    user.folder("other", PROJECT)

    def downloads(folder):
        site.seen.clear()
        script = f"rm -rf lib .venv node_modules; {INSTALL[tool]}"
        assert run(user, site, script, "--profile=dev", folder=folder).stdout == "hello\n"
        return any(path.endswith((".whl", ".tgz")) for _, path in site.seen)

    with Site(user, "mirror.test") as site:
        configure(user, tool, site, "mirror.test")
        assert [downloads(folder) for folder in ("shop", "shop", "other")] == [True, False, True]
    assert [each.name for each in (user.home / ".cache").iterdir()] == ["claude-box"]
    assert not (user.home / ".npm").exists()


@pytest.mark.parametrize("tool", ["uv", "npm"], indirect=True)
def test_what_is_installed_in_the_box_runs_on_the_host(user, tool):
    with Site(user, "mirror.test") as site:
        configure(user, tool, site, "mirror.test")
        assert run(user, site, f"uv venv; {INSTALL[tool]}", "--profile=dev").returncode == 0
    program = INSTALL[tool].rpartition(" ")[2]
    assert user.shell(f"shop/{program}").stdout == "hello\n"
