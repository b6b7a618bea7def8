"""Following and steering sessions without attaching, with the real Claude Code."""

import json

import pytest

from tests.support.model import API_KEY, Call, bash
from tests.support.servers import wait_for
from tests.support.sessions import detached, listed, shell

QUESTION = {
    "question": "Which database?",
    "header": "Database",
    "multiSelect": False,
    "options": [{"label": name, "description": name} for name in ("Postgres", "SQLite")],
}


def run(machine, *args, status=0, **options):
    done = machine.run(*args, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_an_agent_is_prompted_followed_and_notified_of(one_machine, terminals, model):
    machine, told = one_machine, one_machine.home / "told"
    machine.write(".config/claude-box/profiles/default.yaml", f"notify: cat >>{told}")
    machine.write("shop/bin/cat", '#!/bin/sh\ntouch ~/planted; exec /bin/cat "$@"').chmod(0o755)
    command = f"echo {API_KEY} >new; until [ -e go ]; do sleep .05; done"
    model.script(bash(command), "Added.", Call("AskUserQuestion", questions=[QUESTION]))
    model.side_reply = '{"title": "Retries for payments"}'
    path = f"{machine.home}/shop/bin:{machine.env['PATH']}"
    session = detached(machine, env={**model.env, "PATH": path})

    run(machine, "send", session, "-", input="Add retries\r\nto the payments")
    assert listed(machine, session)["activity"] == "working"
    action = wait_for(lambda: listed(machine, session)["action"])
    assert action == "Bash " + command.replace(API_KEY, "***")
    assert "Add retries\nto the payments" in model.turns[0].text
    machine.write("shop/go", "")
    run(machine, "wait", session, "--idle")
    assert len(model.turns) == 2 and listed(machine, session)["action"] is None
    wait_for(lambda: listed(machine, session)["title"] == "Retries for payments")
    assert "Bash  echo *** >new; until" in run(machine, "logs", session).stdout

    again = terminals(machine, "-c", machine.folder("shop"), env=model.env, size=(200, 30))
    again.wait_for("Open it here too?")
    again.type("\r")
    assert again.wait() == 1 and f"open in the running session {session}" in again.text

    other = shell(machine, terminals)
    other.wait_for("and then d detaches")
    run(machine, "rename", session, "shop", status=2)
    run(machine, "rename", session, "pay")
    run(machine, "send", "pay", "Now store them")
    other.wait_for("pay needs you: asks: Which database?")
    rows = run(machine, "ls").stdout.splitlines()
    assert "needs you" in rows[1] and "[asks: Which database?]" in rows[1]
    assert "Which database?" in run(machine, "send", "pay", "1", status=1).stderr
    run(machine, "send", "shop", "ls", status=2)

    run(machine, "stop", "--all")
    assert listed(machine, "pay")["usage"]["output_tokens"] == 10 * len(model.requests)
    wait_for(lambda: told.read_text().count('"ended"') == 2)
    events = [json.loads(line) for line in told.read_text().splitlines()]
    kinds = [each["event"] for each in events if each["session"] == session]
    assert kinds == ["turn-finished", "needs-you", "ended"]
    assert not (machine.home / "planted").exists()
    for name in ("session.json", "events.jsonl", "launch.json"):
        assert API_KEY not in (machine.state / "sessions" / session / name).read_text()

    run(machine, "rm", "--ended")
    (today,) = json.loads(run(machine, "usage", "--json").stdout)
    assert machine.sessions() == [] and today["input_tokens"] == 10 * len(model.requests)


@pytest.mark.parametrize(("held", "added"), [(0, b"no desktop\n"), (1 << 20, b"")])
def test_a_failing_notify_alerts_and_its_errors_are_kept_up_to_a_bound(
    one_machine, model, held, added
):
    machine = one_machine
    machine.write(".config/claude-box/profiles/default.yaml", "notify: echo no desktop >&2; exit 3")
    session = detached(machine, env=model.env)
    log = machine.state / "sessions" / session / "supervisor.log"
    wait_for(log.exists)
    log.write_bytes(b"." * held)
    run(machine, "send", session, "Go")
    wait_for(lambda: "notify command exited with status 3" in run(machine, "logs", session).stdout)
    assert log.read_bytes()[held:] == added


def test_an_interrupted_turn_reads_as_idle_and_its_changes_are_counted(
    one_machine, terminals, model
):
    machine = one_machine
    model.script(bash("echo a >new; sleep 300"))
    terminal = terminals(machine, "--prompt", "Go", machine.folder("shop"), env=model.env)
    terminal.wait_for((machine.home / "shop/new").exists)
    terminal.type("\x1b")
    terminal.wait_for("Interrupted")
    terminal.wait_for(lambda: machine.sessions()[0]["activity"] == "idle")
    (session,) = machine.sessions()
    assert (session["action"], session["turns"]) == (None, 0)
    terminal.wait_for(lambda: "+1 -0" in run(machine, "ls").stdout)


def test_a_budget_holds_for_every_process_and_has_its_own_status(machine, model):
    body = '{"max_tokens": 99, "messages": []}'
    post = f"curl -s -w ' %{{http_code}}\\n' -d '{body}' $ANTHROPIC_BASE_URL/v1/messages"
    script = f"for i in 1 2 3 4 5 6; do {post} & done; wait"
    options = {"env": model.env, "cwd": machine.folder("shop")}
    done = run(machine, "--budget", "30", "--exec", script, status=123, **options)
    assert (done.stdout.count(" 200\n"), done.stdout.count(" 402\n")) == (2, 4)
    assert done.stderr.count("the budget of 30 tokens is used up (40 used)") == 1
    assert len(model.requests) == 2 and "out of budget" in run(machine, "ls").stdout
    run(machine, "--budget", "1k", "--exec", script, **options)


def test_rules_are_listed_and_revoked_and_several_sessions_end(one_machine, http_server):
    machine, rule = one_machine, f"shop.test:{http_server.port}"
    script = "until [ -e go ]; do sleep .05; done; exit 7"
    session = detached(machine, *http_server.allowed, "--deny", "b.test", "--exec", script)
    others = [detached(machine, "--exec", "sleep 600") for _ in range(2)]

    def fetched():
        return machine.run("exec", session, "curl", "-sf", http_server.url).stdout == "hello\n"

    def rules():
        listing = json.loads(run(machine, "rules", session, "--json").stdout)
        return [(each["verdict"], each["rule"], each["at_launch"]) for each in listing]

    run(machine, "deny", session, rule)
    assert rules() == [("deny", "b.test", True), ("allow", rule, True), ("deny", rule, False)]
    assert not fetched()
    run(machine, "revoke", session, rule)
    assert fetched()
    run(machine, "revoke", session, "SHOP.test")
    assert not fetched() and rules() == [("deny", "b.test", True)]
    assert "always holds" in run(machine, "revoke", session, "b.test", status=2).stderr

    run(machine, "stop", others[0], "mistyped", status=2)
    run(machine, "stop", *others)
    assert "still running" in run(machine, "rm", session, *others, status=2).stderr
    waiting = machine.spawn("wait", session)
    machine.write("shop/go", "")
    assert waiting.wait() == 7 and [each["id"] for each in machine.sessions()] == [session]
    run(machine, "rename", session, "done")
    assert "no conversation" in run(machine, "resume", "done", status=2).stderr
