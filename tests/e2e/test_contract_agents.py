"""What every agent gets in a box. Each is its maker's own package, on a mock of its model API."""

import json

import pytest

from claude_box.policy.plan import BROKER_PORT
from tests.support.agents import agent_on, every_agent
from tests.support.servers import wait_for
from tests.support.sessions import listed

POST = f"""
import http.client, json
for path, body in json.load(open("requests.json")):
    client = http.client.HTTPConnection("127.0.0.1", {BROKER_PORT})
    client.request("POST", path, json.dumps(body), {{"content-type": "application/json"}})
    print("status", client.getresponse().status)
"""
SECRET = "q8Lm2xVb7Zr4"


def run(machine, *args, status=0, **options):
    done = machine.run(*args, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def search_for(key):
    """Name each file or process in the box that holds the key, which the command does not."""
    places = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /etc /tmp"
    return f"grep -rls -D skip -e '{key[:-1]}[{key[-1]}]' {places} | xargs -r echo LEAK:"


def of_kind(machine, kind):
    return [event for event in machine.events() if event["kind"] == kind]


@every_agent
def test_a_headless_agent_is_confined_recorded_and_goes_on_with_its_taint(
    one_machine, name, http_server
):
    machine = one_machine
    with agent_on(machine, name) as (driver, mock):
        requests = [driver.request(tool) for tool in (None, "search", "fetch", "unknown")]
        files = {"post.py": POST, "requests.json": json.dumps(requests), "notes": SECRET}
        shop = machine.folder("shop", {**files, "fixed/kept": ""})
        box = (shop, "--agent", name, *driver.options, *http_server.allowed)
        fetch = f"curl -s {http_server.url}"
        mock.script(
            driver.shell(f"{search_for(driver.key)}; {fetch}; echo 1 >by-shell"),
            driver.write("/workspace/by-tool", "2\n"),
            driver.write("/workspace/fixed/new", "3\n"),
            driver.shell("cat notes"),
            "All finished.",
        )
        rules = ("--protect", "fixed", "--watch", "notes", "--model", driver.model)
        done = run(machine, *box, *rules, "-p", "-Begin here")
        assert "All finished." in done.stdout
        shell, _, refused, read = (result.text for result in mock.results)
        assert "hello" in shell and "LEAK:" not in shell and SECRET in read
        assert "claude-box rule" in refused and not (shop / "fixed/new").exists()
        first = mock.turns[0]
        assert "running inside claude-box" in first.text and "-Begin here" in first.text
        assert driver.model.rpartition("/")[2] in f"{first.path} {first.body.get('model')}"
        assert any(driver.key in value for value in first.headers.values())

        calls = [(each["verdict"], each.get("path")) for each in of_kind(machine, "tool")]
        assert calls == [
            ("allow", None),
            ("allow", "/workspace/by-tool"),
            ("deny", "/workspace/fixed/new"),
            ("allow", None),
        ]
        assert [each for each in of_kind(machine, "egress") if each["verdict"] != "allow"] == []
        (session,) = machine.sessions()
        assert session["agent"] == name and session["conversation"]
        assert session["usage"]["output_tokens"] >= 10 * len(mock.turns)
        changes = json.loads(run(machine, "diff", session["id"], "--json").stdout)["changes"]
        assert {each["path"] for each in changes} == {"/workspace/by-shell", "/workspace/by-tool"}

        mock.script(driver.shell(fetch), driver.write("/workspace/late", "4\n"))
        run(machine, *box, "--tool", "Write=deny", "--tool", "Edit=deny", "-c", "-p", input="Go on")
        assert "-Begin here" in mock.turns[-1].text and "Go on" in mock.turns[-1].text
        assert "hello" not in mock.results[-2].text and not (shop / "late").exists()
        assert [each["taint"] for each in of_kind(machine, "taint")] == ["secret"]
        assert machine.sessions()[0]["conversation"] == session["conversation"]

        statuses = run(machine, *box, "--exec", "python3 post.py").stdout.split()[1::2]
        assert [status == "200" for status in statuses] == [True, True, False, False]
        assert [each.get("rule") for each in of_kind(machine, "egress")].count("server-tool") == 2


@every_agent
@pytest.mark.parametrize("machine", ["user"], indirect=True)
def test_an_interactive_agent_starts_unasked_is_prompted_and_resumed(machine, name, terminals):
    with agent_on(machine, name) as (driver, mock):
        shop = machine.folder("shop")
        mock.script(driver.shell("echo 1 >one; until [ -e go ]; do sleep .05; done"), "First done.")
        options = ("--agent", name, *driver.options, "--label", "shop")
        terminal = terminals(machine, shop, *options, size=(120, 40))
        terminal.wait_for(driver.ready)

        def do(*words):  # The terminal is read meanwhile, so that the agent is never stalled.
            process = machine.spawn(*words)
            terminal.wait_for(lambda: process.poll() is not None)
            assert process.returncode == 0, process.stderr.read() + terminal.text

        do("send", "shop", "Make a file")
        terminal.wait_for((shop / "one").exists)
        assert "echo 1 >one" in wait_for(lambda: listed(machine, "shop")["action"])
        assert listed(machine, "shop")["activity"] == "working"
        machine.write("shop/go", "")
        do("wait", "shop", "--idle")
        terminal.wait_for("First done.")
        mock.script(driver.shell("echo 2 >two"), "Second done.")
        do("send", "shop", "Make another")
        do("wait", "shop", "--idle")
        terminal.wait_for("Second done.")
        machine.spawn("send", "shop", driver.quit)
        assert terminal.wait() == 0 and terminal.is_restored
        refused = [each for each in of_kind(machine, "egress") if each["verdict"] != "allow"]
        assert {each["rule"] for each in refused} <= {"agent-startup"}
        turn = json.loads(run(machine, "diff", "shop", "--turn", "2", "--json").stdout)
        assert [each["path"].rpartition("/")[2] for each in turn["changes"]] == ["two"]

        mock.script("Third done.")
        assert "Third done." in run(machine, "resume", "shop", "-p", "Once more").stdout
        assert "Make a file" in mock.turns[-1].text


@every_agent
@pytest.mark.parametrize("container_machine", ["podman-rootful"], indirect=True)
def test_an_agent_runs_in_a_container(container_machine, name):
    machine = container_machine
    with agent_on(machine, name) as (driver, mock):
        mock.script(driver.shell("echo 1 >made"), "All finished.")
        shop = machine.folder("shop")
        done = run(machine, shop, "--agent", name, *driver.options, "-p", "Go")
        assert "All finished." in done.stdout and (shop / "made").exists()
        assert [each["verdict"] for each in of_kind(machine, "tool")] == ["allow"]
