"""The interface of a policy that judges HTTP requests by more than method and path."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

from claude_box.policy.hosts import HostRule, RequestLine
from claude_box.policy.verdict import Decision

Headers = list[tuple[bytes, bytes]]


class Reply(NamedTuple):
    """A policy's refusal of a request: what is logged, and what the box gets."""

    decision: Decision
    status: int = 403
    content_type: str = "text/plain; charset=utf-8"
    body: bytes = b""


class Unvouched(NamedTuple):
    """The allow rules that came with a policy are not meant for this request. Others may be."""

    origin: str
    """That of the policy's rules."""
    refusal: Reply
    """What the box gets if no other rule or answer allows the request."""


class InspectedRequest(Protocol):
    """A request that the rules allow, and of which nothing has left yet."""

    host: str
    port: int
    tls: bool
    line: RequestLine
    query: bytes
    headers: Headers
    """What the server will get. A policy may change it. Placeholders are replaced afterwards."""

    def header(self, name: bytes) -> bytes:
        """Return the values under a lower-case name, joined by commas."""

    def set_header(self, name: bytes, value: bytes | None) -> None:
        """Replace every header of this name, or with None drop them."""

    async def body_start(self, size: int) -> tuple[bytes, bool]:
        """Return the body's first `size` bytes, and whether that is all of it.

        The bytes are as sent, so they may be compressed. The server still gets the whole body.
        """

    def replace_body(self, body: bytes) -> None:
        """Send this in place of a body that `body_start` has returned whole."""

    async def ask_server(
        self, method: str, path: str, headers: Headers, body: bytes
    ) -> tuple[int, bytes]:
        """Make a request of the policy's own to the same host. Return its status and body."""


class RequestPolicy(Protocol):
    """Judges the requests to some hosts by more than method and path. A `Grant` carries it."""

    @property
    def hosts(self) -> tuple[HostRule, ...]: ...

    async def judge(self, request: InspectedRequest) -> Reply | Unvouched | None:
        """Return a refusal, or None to send the request on."""


@runtime_checkable
class Foreseeing(Protocol):
    """A policy that can refuse, and so has a say in `why`."""

    def foresee(
        self, host: str, port: int, line: RequestLine | None, without: Callable[[str], Decision]
    ) -> Decision:
        """Say, for `why`, as much as can be told with no body and no server.

        `without` gives the rules' verdict when those of one origin are left out.
        """
