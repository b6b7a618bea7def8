"""The commands that act on sessions. Each returns its exit status."""

import json
import os
import time

from claude_box.cli.commands.logs import print_events, print_output
from claude_box.cli.launching.attach import attach_terminal
from claude_box.cli.output.listing import as_object, table
from claude_box.control import client
from claude_box.control.client_connection import NotRunning
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.policy.hosts import WEB_PORTS, join_host_port
from claude_box.policy.taint import only_certain
from claude_box.session.untaint import untaint_ended
from claude_box.store.folder_lock import is_locked
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store
from claude_box.terminal.local import has_terminal
from claude_box.text import say

_STOP_TIME, _EXIT_TIME, _POLL = 60.0, 10.0, 0.03


def ls(as_json: bool) -> int:
    from claude_box.session.changes import copies  # It would slow `attach` and `exec` by a third.

    records, folders = _store().list(), Folders.of_user()
    states = {record.id: copies.state(record, folders) for record in records}
    if as_json:
        print(json.dumps([as_object(record, states[record.id]) for record in records], indent=2))
    elif records:
        print(*table(records, time.time(), states), sep="\n")
    else:
        say("no sessions yet", "Start one: claude-box .")
    for record in records:
        if record.problem:
            say(record.problem, f"Remove it: claude-box rm {record.id}")
    return 0


def logs(session: str, follow: bool, format: str, as_json: bool, output: bool) -> int:
    record = _store().find(session)
    if output:
        print_output(record, follow)
    else:
        print_events(record, follow, "json" if as_json else format)
    return 0


def attach(session: str) -> int:
    return attach_terminal(_store().find(session))


def exec_in(session: str, command: list[str]) -> int:
    from claude_box.launch.planning import SHELL  # It would slow `ls` and the other commands.

    # A pty has one output, so a command whose stderr is sent elsewhere runs without one.
    terminal = has_terminal() and (os.isatty(2) or not command)
    return client.exec_in(_store().find(session), command or SHELL, terminal=terminal)


def stop(session: str) -> int:
    """Stop a session, and wait until it has ended so that `rm` can follow."""
    store = _store()
    record = store.find(session)
    if record.state is not State.RUNNING:
        say(f"session {record.name} has already ended")
        return 0
    deadline = time.monotonic() + _STOP_TIME
    is_told = False
    while (now := store.get(record.id)) and now.state is State.RUNNING:
        if time.monotonic() > deadline:
            raise ClaudeBoxError(
                f"session {record.name} has not ended after {_STOP_TIME:.0f} seconds",
                f"Ending its supervisor ends the box: kill -KILL {now.pid}",
            )
        is_told = is_told or _tell_to_stop(now)
        time.sleep(_POLL)
    say(f"stopped {record.name}")
    return 0


def rm(session: str) -> int:
    from claude_box.session.changes import copies

    record = _store().find(session)
    # A supervisor has a last screen to save after it has reported its exit.
    deadline = time.monotonic() + _EXIT_TIME
    while record.state is State.EXITED and is_locked(record.folder) and time.monotonic() < deadline:
        time.sleep(_POLL)
    copies.remove(record, Folders.of_user())
    say(f"removed {record.name}; its conversation is kept")
    return 0


def allow(session: str, rule: str, once: bool) -> int:
    record = _store().find(session)
    client.allow(record, rule, once)
    say(f"{record.name}: allowed {rule} {'once' if once else 'for this session'}")
    for question in record.questions:
        held = join_host_port(question.host, question.port)
        if question.host == rule.lower() and question.port not in WEB_PORTS:
            say(
                f"{held} still waits: with no port, a rule covers 80 and 443",
                f"To release it: claude-box allow {record.id} {held}",
            )
            break
    return 0


def deny(session: str, rule: str) -> int:
    record = _store().find(session)
    client.deny(record, rule)
    say(f"{record.name}: denied {rule} for this session")
    return 0


def untaint(session: str) -> int:
    """Clear a session's possible taint. Return 1 if all of its taint is certain."""
    record = _store().find(session)
    if record.problem:
        raise ClaudeBoxError(record.problem)
    if record.state is State.RUNNING:
        cleared = client.untaint(record)
    else:
        cleared = [each.reason for each in untaint_ended(record, Folders.of_user())]
    remaining = only_certain((_store().get(record.id) or record).taint)
    for reason in cleared:
        say(f"cleared: {reason}")
    for each in remaining:
        say(f"stays, because it is certain: {each.reason}")
    if not cleared and not remaining:
        say(f"{record.name} has no taint")
    return 1 if remaining and not cleared else 0


def _store() -> Store:
    return Store(Folders.of_user())


def _tell_to_stop(record: Record) -> bool:
    """Ask a session to stop. Return False if it has no socket, as while it starts or ends."""
    try:
        client.stop(record)
    except NotRunning:
        return False
    return True
