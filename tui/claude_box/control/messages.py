"""The messages of the control socket, and their framing.

A frame is one byte for the kind, four for the length, and a body: raw bytes for a stream, and
otherwise a JSON object of the message's fields. No I/O happens here.

A session outlives an upgrade, so the two ends may be different releases. Give a new field a
default: it is not sent while it has that value. A client ignores a field that it does not know.
A supervisor refuses a request with one, because it could not do all that was asked.
"""

import json
import struct
from dataclasses import dataclass

from claude_box import codec

HEADER = struct.Struct("!BI")
LONGEST_BODY = 256 << 10
DETACH_HINT = "ctrl+\\ and then d detaches, and leaves the session running"
_NUMBERS = range(1 << 63)


class BadMessage(ValueError):
    """The other side is not speaking this protocol."""


@dataclass(frozen=True)
class Stdin:
    data: bytes
    """Empty at the end of piped input."""


@dataclass(frozen=True)
class Stdout:
    data: bytes


@dataclass(frozen=True)
class Stderr:
    data: bytes


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class Allow:
    rule: str
    once: bool


@dataclass(frozen=True)
class Deny:
    rule: str


@dataclass(frozen=True)
class Untaint:
    """Clears possible taint. What was cleared comes as lines of `Stdout`, and then `Done`."""


@dataclass(frozen=True)
class Revoke:
    rule: str


@dataclass(frozen=True)
class Rename:
    label: str


@dataclass(frozen=True)
class Prompt:
    """Is typed to the agent. `Done` comes when the agent has taken it."""

    text: str


@dataclass(frozen=True)
class Tell:
    """Is shown for a few seconds on the terminal that is attached."""

    text: str


@dataclass(frozen=True)
class GetScreen:
    """Asks for the screen, which comes as `Stdout` and then `Done`."""


@dataclass(frozen=True)
class Attach:
    columns: int
    rows: int


@dataclass(frozen=True)
class Exec:
    command: tuple[str, ...]
    terminal: bool
    columns: int
    rows: int


@dataclass(frozen=True)
class Resize:
    columns: int
    rows: int


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Failed:
    lines: tuple[str, ...]
    status: int


@dataclass(frozen=True)
class Detached:
    reason: str


@dataclass(frozen=True)
class Suspended:
    """The client is to stop as a job of the user's shell, and attach again when it continues."""


@dataclass(frozen=True)
class Exited:
    status: int
    summary: tuple[str, ...]


Stream = Stdin | Stdout | Stderr
ControlRequest = (
    Stop | Allow | Deny | GetScreen | Attach | Exec | Untaint | Revoke | Rename | Prompt | Tell
)
"""The first message on a connection, which says what the client wants."""
AttachEnd = Detached | Suspended | Exited
"""The last message to an attached terminal."""
Message = Stream | ControlRequest | AttachEnd | Resize | Done | Failed

# A kind's number is its place here. Sessions outlive upgrades, so new kinds go at the end.
_KINDS: tuple[type[Message], ...] = (
    *(Stdin, Stdout, Stderr, Stop, Allow, Deny, GetScreen, Attach, Exec),
    *(Resize, Done, Failed, Detached, Exited, Suspended, Untaint),
    *(Revoke, Rename, Prompt, Tell),
)


def encode(message: Message) -> bytes:
    """Return the message's frames. Only a stream's data may take more than one."""
    if isinstance(message, Stream):
        data = message.data
        bodies = [data[at : at + LONGEST_BODY] for at in range(0, len(data) or 1, LONGEST_BODY)]
    else:
        bodies = [json.dumps(codec.encode(message, omit_defaults=True)).encode()]
    kind = _KINDS.index(type(message))
    return b"".join(HEADER.pack(kind, len(body)) + body for body in bodies)


def parse_header(header: bytes) -> tuple[type[Message], int]:
    kind, length = HEADER.unpack(header)
    if kind >= len(_KINDS):
        raise BadMessage(f"there is no message of kind {kind}")
    if length > LONGEST_BODY:
        raise BadMessage(f"a message may hold {LONGEST_BODY:,} bytes, not {length:,}")
    return _KINDS[kind], length


def parse_body(kind: type[Message], body: bytes) -> Message:
    if issubclass(kind, Stream):
        return kind(body)
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        raise BadMessage(f"{kind.__name__} is not JSON") from None
    try:
        message = codec.decode(kind, values, numbers=_NUMBERS)
    except ValueError as error:
        raise BadMessage(f"{kind.__name__} is malformed: {error}") from None
    if isinstance(message, ControlRequest) and not values.keys() <= vars(message).keys():
        raise BadMessage(f"{kind.__name__} has these fields: {', '.join(vars(message)) or 'none'}")
    return message
