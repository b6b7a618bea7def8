"""What happens in a session, as the values that its log holds one to a line.

No event holds a credential that the gateway adds. Only a tool call's `detail` holds a command or
a URL's query.
"""

from collections.abc import Callable
from enum import StrEnum

from claude_box.frozen import Frozen
from claude_box.policy.verdict import Verdict


class Kind(StrEnum):
    START = "start"
    EGRESS = "egress"
    EGRESS_END = "egress_end"
    TOOL = "tool"
    TAINT = "taint"
    ALERT = "alert"
    EXIT = "exit"


class Event(Frozen):
    """A field that does not apply to the kind is None, and is left out of the log."""

    kind: Kind
    time: str = ""
    """As `2026-01-31T14:02:11.204Z`. The log fills it in."""
    connection: int | None = None
    verdict: Verdict | None = None
    host: str | None = None
    port: int | None = None
    rule: str | None = None
    reason: str | None = None
    via: str | None = None
    """How it came: connect, http, socks5, transparent, dns, broker, host-port or publish."""
    method: str | None = None
    address: str | None = None
    """The IP address that was dialled."""
    status: int | None = None
    sent: int | None = None
    received: int | None = None
    duration: float | None = None
    """Seconds."""
    count: int | None = None
    """Set on a sum, which stands for so many events of a flood. Its `connection` is 0."""
    tool: str | None = None
    path: str | None = None
    """A path in the box. For a request to an inspected host, its URL's path without the query."""
    detail: str | None = None
    """Of a tool call, its command, URL or pattern: one bounded line, with known secrets blanked.
    Of a request that has ended, what was injected or blanked, by name."""
    taint: str | None = None
    source: str | None = None
    session: str | None = None
    exit_code: int | None = None
    version: int | None = None
    """The log's format, on its `start` event."""


Emit = Callable[[Event], None]
"""Records an event before it returns. Raises OSError if it cannot: then nothing may go ahead."""
