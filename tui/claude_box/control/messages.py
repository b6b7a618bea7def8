"""What a client and a supervisor say to each other on the control socket.

A frame is one byte for the kind, four for the length, and a body: raw bytes for a stream, and
otherwise a JSON object with exactly the message's fields. No I/O happens here.
"""

import dataclasses
import json
import struct
from dataclasses import dataclass

HEADER = struct.Struct("!BI")
LONGEST_BODY = 256 << 10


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
class Look:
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
Request = Stop | Allow | Deny | Look | Attach | Exec | Untaint
Parting = Detached | Suspended | Exited
Message = Stream | Request | Parting | Resize | Done | Failed

# A kind's number is its place here. Sessions outlive upgrades, so new kinds go at the end.
_KINDS: tuple[type[Message], ...] = (
    *(Stdin, Stdout, Stderr, Stop, Allow, Deny, Look, Attach, Exec),
    *(Resize, Done, Failed, Detached, Exited, Suspended, Untaint),
)


def encode(message: Message) -> bytes:
    """Return the message's frames. Only a stream's data may take more than one."""
    if isinstance(message, Stream):
        data = message.data
        bodies = [data[at : at + LONGEST_BODY] for at in range(0, len(data) or 1, LONGEST_BODY)]
    else:
        bodies = [json.dumps(vars(message)).encode()]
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
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    if not isinstance(values, dict) or values.keys() != types.keys():
        raise BadMessage(f"{kind.__name__} has these fields: {', '.join(types) or 'none'}")
    checked = {name: _checked(name, values[name], types[name]) for name in types}
    return kind(**checked)  # type: ignore[arg-type]


def _checked(name: str, value: object, expected: object) -> object:
    if expected == tuple[str, ...] and isinstance(value, list):
        return tuple(_checked(name, item, str) for item in value)
    if type(value) is expected and not (isinstance(value, int) and not 0 <= value < 1 << 63):
        return value
    raise BadMessage(f"{name} has a bad value")
