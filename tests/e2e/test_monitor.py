"""The monitor on real boxes: their traffic appears, and its keys change what they can reach."""

import threading

import pytest

from claude_box.config.profiles import Profiles
from claude_box.folders import Folders
from tests.support.model import Call, bash
from tests.support.monitor import monitoring
from tests.support.terminal import PREFIX

FETCH_EACH_LINE = (
    'echo ready; while read -r url; do curl -sS -o /dev/null -w "%{http_code}\\n" "$url"; done'
)


@pytest.fixture
def folders(one_machine, monkeypatch):
    monkeypatch.setenv("HOME", str(one_machine.home))
    return Folders.of_user()


@pytest.fixture
def shop(one_machine):
    return one_machine.folder("shop", {"README": "hello", ".env": "API_TOKEN=8f3a91c07be24d55\n"})


class Fetcher:
    """A box that requests each URL that it is given."""

    def __init__(self, machine, folder, *flags, label="shop"):
        self._box = machine.spawn(*flags, "--label", label, "--exec", FETCH_EACH_LINE, cwd=folder)
        assert self._box.stdout.readline() == "ready\n", self._box.stderr.read()

    def request(self, url):
        print(url, file=self._box.stdin, flush=True)

    def status(self):
        return int(self._box.stdout.readline())


async def test_rows_of_a_real_box_appear(one_machine, folders, shop, http_server):
    box = Fetcher(one_machine, shop, *http_server.allowed)
    async with monitoring(folders) as viewer:
        await viewer.see_row("shop", "running")
        for url in (http_server.url, "http://cdn.test/", "http://cdn.test/"):
            box.request(url)
        await viewer.see(f"allow shop.test:{http_server.port}", " B ")
        await viewer.see("DENY ×2 cdn.test:80", "not on the allowlist")
        await viewer.until(lambda: viewer.monitor.record.denied == 2)
        await viewer.press("[")
        await viewer.see("rw /workspace ~/shop")
        await viewer.see("hidden /workspace/.env dotenv")


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [("y", 200, None), ("r", 200, 200), ("a", 200, 200), ("x", 403, 403)],
)
async def test_one_key_answers_a_held_connection(
    one_machine, folders, shop, http_server, key, first, second
):
    box = Fetcher(one_machine, shop, "--ask", *http_server.known)
    rule = f"shop.test:{http_server.port}"
    async with monitoring(folders, size=(80, 24)) as viewer:
        box.request(http_server.url)
        await viewer.see_row("shop", "needs you")
        await viewer.see(f"ASK {rule} held")
        assert not http_server.requests
        await viewer.choose(key, rule)
        await viewer.lose_sight_of("HELD")
        assert box.status() == first
        box.request(http_server.url)
        if second:
            assert box.status() == second
        else:
            await viewer.see(f"HELD shop → {rule}")
        assert len(http_server.requests) == (first, second).count(200)


async def test_a_saved_host_is_allowed_now_and_next_time_in_this_project_only(
    one_machine, folders, shop, http_server
):
    box = Fetcher(one_machine, shop, *http_server.known)
    rule = f"shop.test:{http_server.port}"
    box.request(http_server.url)
    assert box.status() == 403
    async with monitoring(folders) as viewer:
        await viewer.see(f"DENY {rule}")
        await viewer.press("3", "k")
        await viewer.choose("A", rule)
        await viewer.see("A this project")
        await viewer.until(lambda: viewer.toasts)
        await viewer.see(f"DENY {rule}", "since allowed")
    assert Profiles(folders).load("default").allow == ()
    elsewhere = Fetcher(one_machine, one_machine.folder("other"), *http_server.known, label="other")
    elsewhere.request(http_server.url)
    assert elsewhere.status() == 403
    for each in (box, Fetcher(one_machine, shop, *http_server.known, label="next")):
        each.request(http_server.url)
        assert each.status() == 200


async def test_a_connection_is_answered_from_the_launcher_and_the_rule_revoked(
    one_machine, folders, shop, http_server
):
    box = Fetcher(one_machine, shop, "--ask", *http_server.known)
    rule = f"shop.test:{http_server.port}"
    async with monitoring(folders) as viewer:
        await viewer.press("n")
        await viewer.see("new session")
        box.request(http_server.url)
        await viewer.see(f"HELD shop → {rule}", "ctrl+\\ answer")
        await viewer.until(lambda: viewer.app.held.settled)
        await viewer.press("ctrl+backslash", "a")
        await viewer.lose_sight_of("HELD")
        assert box.status() == 200
    async with monitoring(folders) as viewer:
        await viewer.press("2", "[")
        await viewer.see(rule, "you allowed it")
        await viewer.click("you allowed it")
        await viewer.press("d", "y")
        await viewer.lose_sight_of("you allowed it")
        box.request(http_server.url)
        await viewer.see(f"HELD shop → {rule}")


async def test_host_that_the_plan_denies_stays_denied_and_says_why(
    one_machine, folders, shop, http_server
):
    box = Fetcher(one_machine, shop, *http_server.known, "--deny", "shop.test")
    box.request(http_server.url)
    async with monitoring(folders) as viewer:
        await viewer.see("DENY shop.test")
        await viewer.press("3", "k")
        await viewer.choose("A", f"shop.test:{http_server.port}")
        await viewer.see("Could not allow shop.test")
    assert Profiles(folders).load("default").allow == ()


async def test_open_tunnel_is_shown_and_a_denial_cuts_it(one_machine, folders, shop, http_server):
    rule = f"shop.test:{http_server.port}"
    hold = (
        "import os, socket; port = int(os.environ['https_proxy'].rpartition(':')[2]);"
        "s = socket.create_connection(('127.0.0.1', port));"
        f"s.sendall(b'CONNECT {rule} HTTP/1.1\\r\\nHost: {rule}\\r\\n\\r\\n'); s.makefile().read()"
    )
    one_machine.spawn(*http_server.allowed, "--exec", f'python3 -c "{hold}"; true', cwd=shop)
    async with monitoring(folders) as viewer:
        await viewer.see(f"allow {rule} open")
        await viewer.press("3", "k")
        await viewer.choose("x", rule)
        await viewer.see(f"{rule} 0 B", "the user denied")
        await viewer.see("exit 0")


async def test_shell_is_previewed_outlives_the_tui_and_is_stopped_and_removed(
    one_machine, folders, shop
):
    started = one_machine.run("--detach", "--label", "shop", "--shell", cwd=shop)
    assert started.returncode == 0, started.stderr
    async with monitoring(folders) as viewer:
        await viewer.see("/workspace", "$")
        await viewer.press("q")
    assert one_machine.sessions()[0]["state"] == "running"
    async with monitoring(folders) as viewer:
        await viewer.press("s")
        await viewer.see("Stop shop?")
        await viewer.press("y")
        await viewer.see_row("shop", "stopped")
        await viewer.see("/workspace", "$")
        await viewer.see("d remove")
        await viewer.press("d", "y")
        await viewer.see("No sessions yet")
    assert one_machine.sessions() == []


def test_enter_attaches_and_detaching_comes_back(machine, terminals):
    shop = machine.folder("shop")
    assert machine.run("--detach", "--label", "shop", "--shell", cwd=shop).returncode == 0
    terminal = terminals(machine, size=(120, 36), cwd=shop)
    terminal.wait_for("enter attach")
    terminal.type("\r")
    terminal.wait_for(lambda: "/workspace" in terminal.text and "Egress" not in terminal.text)
    terminal.type("echo $((6 * 7))-ok\r")
    terminal.wait_for("42-ok")
    terminal.type(PREFIX + "d")
    terminal.wait_for(lambda: "42-ok" in terminal.text and "Egress" in terminal.text)
    terminal.type("n")
    terminal.wait_for("new session")
    terminal.type("q")
    assert terminal.wait() == 0
    assert machine.sessions()[0]["state"] == "running"


async def test_secret_that_appears_mid_session_raises_an_alert(one_machine, folders, shop):
    Fetcher(one_machine, shop)
    async with monitoring(folders) as viewer:
        one_machine.write(shop / ".env.local", "DB_PASSWORD=71c9e02ab6d84f13\n")
        await viewer.see("1 alert")
        await viewer.press("]")
        await viewer.see("ALERT", ".env.local")
        assert "71c9e02ab6d84f13" not in viewer.text


async def test_claude_code_is_seen_working_reading_and_tainted(one_machine, folders, shop, model):
    seen = threading.Event()
    model.script(
        Call("Read", file_path="/workspace/README"),
        Call("Read", file_path="/etc/shadow"),
        bash("cat .env"),
        lambda: seen.wait(120) and "Finished looking.",
    )
    flags = ("--detach", "--label", "shop", "--watch", ".env", "--prompt", "look around")
    started = one_machine.run(*flags, cwd=shop, env=model.env)
    assert started.returncode == 0, started.stderr
    async with monitoring(folders, size=(160, 50)) as viewer:
        await viewer.see_row("shop", "working", "secret")
        await viewer.press("]")
        await viewer.see("allow Read /workspace/README")
        await viewer.see("DENY Read /etc/shadow")
        await viewer.see("TAINT secret input was read (/workspace/.env)")
        await viewer.see("allow Bash cat .env")
        assert "8f3a91c07be24d55" not in viewer.text
        seen.set()
        await viewer.see_row("shop", "idle")
        await viewer.press("[")
        await viewer.see("Finished looking.")
