"""Prints a session's events or its kept output, and follows them until it ends."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from claude_box.cli.output.logformats import FORMATS
from claude_box.control import client
from claude_box.control.relay import output_to
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.policy.events import Event
from claude_box.store.eventlog import parse_event
from claude_box.store.folder_lock import is_locked
from claude_box.store.record import Record
from claude_box.store.sessions import Store
from claude_box.terminal.escape_filter import without_styles
from claude_box.text import counted, say

_READ = 64 << 10
_POLL = 0.1


def print_events(record: Record, follow: bool, format: str) -> None:
    for line in FORMATS[format](_events(record, follow)):
        print(line)


def print_output(record: Record, follow: bool) -> None:
    if not record.terminal:
        if not record.output.exists():
            raise ClaudeBoxError(
                f"session {record.name} has no kept output",
                "Only a run with --detach keeps it. Another prints to its caller.",
            )
        write = output_to(1)
        for piece in _pieces(record, record.output, follow):
            write(piece)
    elif follow:
        raise UsageError(
            f"session {record.name} has a screen, which cannot be followed as text",
            f"Watch it: claude-box attach {record.name}",
        )
    else:
        screen = "\n".join(client.screen(record))
        print((screen if os.isatty(1) else without_styles(screen)).rstrip())


def _events(record: Record, follow: bool) -> Iterator[Event]:
    unfinished, damaged = b"", 0
    for piece in _pieces(record, record.log, follow):
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in filter(None, lines):
            if event := parse_event(line):
                yield event
            else:
                damaged += 1
    if damaged := damaged + bool(unfinished and not is_locked(record.folder)):
        sys.stdout.flush()
        say(f"passed over {counted(damaged, 'damaged line')} in {record.log}")


def _pieces(record: Record, path: Path, follow: bool) -> Iterator[bytes]:
    try:
        file = path.open("rb", buffering=0)
    except OSError as error:
        raise ClaudeBoxError(f"cannot read {path}: {error.strerror}") from None
    with file:
        while True:
            # Check before reading, so that what a session writes as it ends is not missed.
            more_may_come = follow and is_locked(record.folder)
            if follow and not more_may_come:
                Store(Folders.of_user()).get(record.id)  # This completes a killed session's log.
            while piece := file.read(_READ):
                yield piece
            if not more_may_come:
                return
            sys.stdout.flush()
            time.sleep(_POLL)
