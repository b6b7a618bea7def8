"""The commands that follow or steer an agent without attaching. Each returns its exit status."""

import os
import sys
import time

from claude_box.control import client
from claude_box.control.messages import LONGEST_BODY
from claude_box.errors import EXIT_BUDGET, EXIT_NO_BOX, ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.session import actions
from claude_box.store import status
from claude_box.store.record import Activity, Record, State
from claude_box.store.sessions import Store, await_supervisor
from claude_box.text import say

_POLL = 0.1


def wait(session: str, idle: bool) -> int:
    """Return the session's own status. With `idle`, return 0 when its agent awaits a prompt."""
    folders = Folders.of_user()
    store, told = Store(folders), None
    record = store.find(session)
    if idle and record.state is State.RUNNING and not record.runs_agent:
        raise UsageError(f"session {record.name} runs a command, so it has no turns to wait for")
    while record.state is State.RUNNING:
        # A headless agent exits when its turn is over, and its status says how that went.
        if idle and record.terminal and record.activity is Activity.IDLE:
            return _out_of_budget(record) if record.out_of_budget else 0
        if (waiting := status.waiting_for(record)) and waiting != told:
            say(f"{record.name} needs you: {waiting}")
        told = waiting
        time.sleep(_POLL)
        if (fresh := store.get(record.id)) is None:
            raise ClaudeBoxError(f"session {record.name} was removed before its status was read")
        record = fresh
    if record.exit_code is None:
        say(record.problem or f"session {record.name} is lost: its supervisor died")
        return EXIT_NO_BOX
    await_supervisor(record)
    if record.end_reason:
        say(f"session {record.name} has ended: {record.outcome}")
    return record.exit_code


def send(session: str, text: str) -> int:
    record = Store(Folders.of_user()).find(session)
    if record.state is not State.RUNNING:
        advice = [f"Go on with it: claude-box resume {record.id} -p PROMPT"] * record.runs_agent
        raise ClaudeBoxError(f"session {record.name} has ended", *advice)
    client.send(
        record, os.fsdecode(sys.stdin.buffer.read(LONGEST_BODY + 1)) if text == "-" else text
    )
    return 0


def rename(session: str, label: str) -> int:
    folders = Folders.of_user()
    record = Store(folders).find(session)
    actions.rename(record, label, folders)
    say(f"{record.id} is now called {label}")
    return 0


def _out_of_budget(record: Record) -> int:
    say(f"session {record.name} has used up its budget")
    return EXIT_BUDGET
