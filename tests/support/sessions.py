"""Starts sessions that stay running, and looks at them from outside."""

import json
from pathlib import Path

from tests.support.servers import wait_for


def detached(machine, *args, **options):
    """The id of a new session in the folder `shop`."""
    done = machine.run("--detach", *args, machine.folder("shop"), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def shell(machine, terminals, *args):
    """A terminal at the prompt of a session that is labelled `shop`."""
    options = ("--shell", "--label", "shop", "--env", "PROMPT_COMMAND=PS1='box> '", *args)
    terminal = terminals(machine, *options, machine.folder("shop"))
    terminal.wait_for("box>")
    return terminal


def listed(machine, name):
    return next(each for each in machine.sessions() if name in (each["id"], each["label"]))


def state_of(machine, name):
    return listed(machine, name)["state"]


def output_has(machine, name, text):
    wait_for(lambda: text in machine.run("logs", name, "--output").stdout)


def pid_of(machine):
    """Of the one session's supervisor."""
    (record,) = machine.state.glob("sessions/*/session.json")
    return json.loads(record.read_text())["pid"]


def peak_memory(pid):
    """In bytes."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) << 10
