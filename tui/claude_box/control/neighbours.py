"""Shows the news of the other sessions on a terminal that is attached to one."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace

from claude_box.control import messages
from claude_box.control.client_connection import ClientConnection
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.store import status
from claude_box.store.record import Record, at_rest
from claude_box.store.sessions import Store

POLL_SECONDS = 1.0


@contextlib.contextmanager
def telling_of_others(record: Record, folders: Folders) -> Iterator[None]:
    """Watch the records in a thread, for the block."""
    done = threading.Event()
    threading.Thread(target=_watch, args=(record, Store(folders), done), daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _watch(record: Record, store: Store, done: threading.Event) -> None:
    known: dict[str, Record] = {}
    while not done.wait(POLL_SECONDS):
        with contextlib.suppress(ClaudeBoxError, OSError):  # An older session cannot show a line.
            running = {each.id: each for each in store.running() if each.id != record.id}
            ended = filter(None, map(store.get, known.keys() - running.keys()))
            # A session that already needs the user is news too.
            notices = [
                status.notice(
                    known.get(each.id) or replace(at_rest(each), out_of_budget=False), each
                )
                for each in status.in_order((*running.values(), *ended))
            ]
            known = running
            if texts := [notice.text for notice in notices if notice]:
                more = f" (and {len(texts) - 1} more: claude-box ls)" if texts[1:] else ""
                with ClientConnection(record, messages.Tell(texts[0] + more)) as connection:
                    connection.receive()
