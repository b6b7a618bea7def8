"""The commands that act on sessions. Each returns its exit status."""

import json
import os
import shutil
import time
from collections.abc import Sequence

from claude_box.cli.commands.logs import print_events, print_output
from claude_box.cli.launching.attach import attach_terminal
from claude_box.cli.output.listing import as_object, table
from claude_box.control import client
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.policy.hosts import WEB_PORTS, join_host_port
from claude_box.policy.taint import only_certain
from claude_box.policy.usage import short_count
from claude_box.session import actions
from claude_box.session.untaint import untaint_ended
from claude_box.store.ledger import used_today
from claude_box.store.record import Record, State
from claude_box.store.sessions import Store
from claude_box.store.status import in_order
from claude_box.terminal.descriptors import has_terminal
from claude_box.text import say


def ls(as_json: bool) -> int:
    from claude_box.session.changes import copies  # It would slow `attach` and `exec` by a third.

    records, folders = _store().list(), Folders.of_user()
    states = {record.id: copies.state(record, folders) for record in records}
    if as_json:
        print(json.dumps([as_object(record, states[record.id]) for record in records], indent=2))
    elif records:
        width = shutil.get_terminal_size().columns if os.isatty(1) else None
        print(*table(in_order(records), time.time(), states, width), sep="\n", flush=True)
        if today := used_today(folders).total:
            say(f"{short_count(today)} tokens today")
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


def stop(sessions: Sequence[str], every: bool) -> int:
    """Stop sessions, and wait until they have ended so that `rm` can follow."""
    folders = Folders.of_user()
    records = _named("stop", sessions, "--all", every)
    if every:
        records = [each for each in _store().list() if each.state is State.RUNNING]
    for record in records:
        if record.state is not State.RUNNING:
            say(f"session {record.name} has already ended")
    if not records:
        say("no session is running")
    running = (each for each in records if each.state is State.RUNNING)
    return _report(actions.stop(running, folders), "stopped {}")


def rm(sessions: Sequence[str], ended: bool) -> int:
    folders = Folders.of_user()
    records = _named("rm", sessions, "--ended", ended) or actions.ended(folders)
    if not records:
        say("no session has ended")
    return _report(actions.remove(records, folders), "removed {}; its conversation is kept")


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
        folders = Folders.of_user()
        cleared = [each.reason for each in untaint_ended(actions.settled(record, folders), folders)]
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


def _named(command: str, names: Sequence[str], switch: str, is_switched: bool) -> list[Record]:
    """Find every session first, so that a mistyped name changes nothing."""
    if bool(names) == is_switched:
        problem = f"takes SESSION or {switch}, not both" if names else f"needs SESSION or {switch}"
        raise UsageError(f"{command} {problem}")
    return list({record.id: record for record in map(_store().find, names)}.values())


def _report(results: actions.Results, done: str) -> int:
    status = 0
    for record, error in results:
        say(*(error.lines if error else [done.format(record.name)]))
        status = max(status, error.exit_status if error else 0)
    return status
