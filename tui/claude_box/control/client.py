"""Sends requests to a running session. Every call blocks, and may raise ClaudeBoxError."""

import os
import signal
import time
from collections.abc import Sequence

from claude_box.control import messages
from claude_box.control.client_connection import ClientConnection, NotRunning
from claude_box.control.neighbours import telling_of_others
from claude_box.control.relay import relay_streams, relay_terminal, suspend
from claude_box.errors import EXIT_NO_BOX, ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.store.folder_lock import signal_holder
from claude_box.store.last_screen import load_last_screen
from claude_box.store.record import Record, State
from claude_box.terminal.descriptors import has_terminal
from claude_box.terminal.escape_filter import EscapeFilter, only_styles
from claude_box.terminal.local import LocalTerminal
from claude_box.terminal.size import terminal_size
from claude_box.text import say

_TAIL_BYTES, _TAIL_LINES = 32 << 10, 200
_LAUNCH_TIME = 2.0
"""A session this young may not have made the folder for its socket yet."""


def stop(record: Record) -> None:
    """Tell the session to end. Returns before it has ended."""
    _signal(record, signal.SIGCONT)  # A suspended supervisor would not answer.
    try:
        _ask(record, messages.Stop())
    except NotRunning:
        # An older release kept its socket in $XDG_RUNTIME_DIR, which a logout deletes.
        has_lost_socket = (
            not record.runtime.exists() and time.time() > record.started + _LAUNCH_TIME
        )
        if not (has_lost_socket and _signal(record, signal.SIGTERM)):
            raise


def allow(record: Record, rule: str, once: bool = False) -> None:
    _ask(record, messages.Allow(rule, once))


def deny(record: Record, rule: str) -> None:
    _ask(record, messages.Deny(rule))


def revoke(record: Record, rule: str) -> list[str]:
    """Take one of `record.rules` out of force, or all that came from the group of that name.

    Returns a warning for each host that another rule still allows.
    """
    return _ask(record, messages.Revoke(rule)).decode().splitlines()


def rename(record: Record, label: str) -> None:
    _ask(record, messages.Rename(label))


def send(record: Record, prompt: str) -> None:
    """Give an interactive agent a prompt. Returns once it has taken it, which can take seconds."""
    with ClientConnection(record, messages.Prompt(prompt), untimed=True) as connection:
        connection.receive()


def untaint(record: Record) -> list[str]:
    """Clear the session's possible taint, and return a description of each that was cleared."""
    return _ask(record, messages.Untaint()).decode().splitlines()


def screen(record: Record) -> list[str]:
    """Return the current or last screen, or the end of the output, with no sequence but SGR."""
    if not record.terminal:
        return _tail(record)
    try:
        return _ask(record, messages.GetScreen()).decode().split("\n")
    except NotRunning:
        last = load_last_screen(record)
        return list(last.screen) if last else []


def attach(record: Record) -> messages.Exited | messages.Detached:
    """Attach this terminal until the session ends or the user detaches. Main thread only."""
    if not record.terminal:
        raise UsageError(
            f"session {record.name} is headless, so it has no terminal to attach to",
            f"Read what it prints: claude-box logs {record.name} --output -f",
        )
    if not has_terminal():
        raise UsageError(
            "attach needs a terminal on stdin and stdout",
            f"Read the session's screen: claude-box logs {record.name} --output",
        )
    if record.state is State.RUNNING and record.command != "exec":
        say(messages.DETACH_HINT)
    with telling_of_others(record, Folders.of_user()):
        while isinstance(last := _attach_once(record), messages.Suspended):
            say(f"{record.name} keeps running while you are away. Go back with: fg")
            suspend()
    if isinstance(last, messages.Exited) and last.summary:
        say(*last.summary)
    return last


def exec_in(record: Record, command: Sequence[str], *, terminal: bool) -> int:
    """Run a command in the session's box, on a pty or on pipes. It ends when this call does."""
    request = messages.Exec(tuple(command), terminal, *terminal_size())
    with ClientConnection(record, request, untimed=True) as connection:
        if not request.terminal:
            return relay_streams(connection)
        last = relay_terminal(connection)
    if isinstance(last, messages.Exited):
        return last.status
    say(f"left {record.name} and hung up on the command", "The session is still running.")
    return 0


def _signal(record: Record, number: int) -> bool:
    return record.pid is not None and signal_holder(record.folder, record.pid, number)


def _ask(record: Record, request: messages.ControlRequest) -> bytes:
    with ClientConnection(record, request) as connection:
        pieces = []
        while isinstance(message := connection.receive(), messages.Stdout):
            pieces.append(message.data)
        return b"".join(pieces)


def _attach_once(record: Record) -> messages.AttachEnd:
    try:
        with ClientConnection(
            record, messages.Attach(*terminal_size()), untimed=True
        ) as connection:
            return relay_terminal(connection)
    except NotRunning:
        return _show_last_screen(record)


def _show_last_screen(record: Record) -> messages.Exited:
    last = load_last_screen(record)
    if last is None:
        lost = ClaudeBoxError(
            f"session {record.name} has ended, and left no screen",
            f"See how far it got: claude-box logs {record.name}",
        )
        lost.exit_status = EXIT_NO_BOX
        raise lost
    shown = "\r\n".join(last.screen).rstrip() if last.unseen is None else last.unseen
    with LocalTerminal() as terminal:
        terminal.write(shown.encode())
    return messages.Exited(last.status, last.summary)


def _tail(record: Record) -> list[str]:
    try:
        with record.output.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            data = file.read(_TAIL_BYTES)
    except OSError:
        return []
    text = only_styles(EscapeFilter().feed(data))
    lines = text.removesuffix("\n").split("\n") if text else []
    if start and lines[1:]:
        del lines[0]
    # A progress bar writes over itself after each carriage return.
    return [line.rstrip("\r").rpartition("\r")[2].expandtabs() for line in lines[-_TAIL_LINES:]]
