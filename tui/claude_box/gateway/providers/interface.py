"""What the broker needs to know about a model API."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from claude_box.frozen import Frozen
from claude_box.gateway.http.targets import Headers, Url
from claude_box.policy.hosts import HostRule
from claude_box.policy.usage import Usage

GetCredential = Callable[[], Awaitable[tuple[str, str]]]
"""Returns a header's name and value, and is called for each request. May raise ClaudeBoxError."""


class ServerUse(Enum):
    """The values complete the sentence "the request asks the API's server to ..."."""

    FETCH = "fetch a URL"
    MCP = "call an MCP server"
    UNKNOWN = "run a tool that may reach the network"
    UNKNOWN_FIELD = "act on a field or block that this claude-box does not know"
    STORED_TOOLS = "continue a stored conversation, whose tools cannot be checked"
    SEARCH = "search the web"


class Failure(Enum):
    """Why the broker answers a request itself."""

    REFUSED = auto()
    RESEND_WHOLE = auto()
    """The request relies on a stored conversation. The client may send it again in full."""
    OUT_OF_BUDGET = auto()
    NO_CREDENTIAL = auto()
    UNREACHABLE = auto()
    """The API has never answered, so its address is probably wrong."""
    OUTAGE = auto()
    """The API has answered before, so the client should try again."""


class ApiCall(NamedTuple):
    """A request as it will leave, complete enough to be signed."""

    method: bytes
    url: Url
    headers: Headers
    body: bytes


class Authorisation(Frozen, repr=False):
    """What the broker adds to a request so that the model API accepts it."""

    headers: Headers
    secrets: tuple[bytes, ...]
    """They are blanked if the API's answer quotes them."""

    @classmethod
    def by_header(cls, name: str, value: str) -> "Authorisation":
        token = value.strip().encode()
        return cls([(name.encode(), token)], (token.removeprefix(b"Bearer "),))


class Signer(ABC):
    """Gives each request its credential, which may be several headers or depend on the request."""

    @abstractmethod
    async def authorise(self, call: ApiCall) -> Authorisation:
        """Return the headers that make the API accept this call. Raises ClaudeBoxError."""

    async def check(self, url: Url) -> None:
        """Raise ClaudeBoxError if it cannot be used now. Only the user reads the message."""
        return

    def was_refused(self) -> None:
        """Learn that the API has refused it, so that the next call may get a new one."""
        return

    async def close(self) -> None:
        return


class Report(NamedTuple):
    """What one JSON document of an answer says about the tokens that its request used."""

    usage: Usage = Usage()
    """The counts so far. One that the document does not give is 0."""
    is_final: bool = False
    """The output is counted to its end."""
    written: int = 0
    """How many bytes of the model's output the document holds."""


class Provider(Protocol):
    """The rules of one model API. Inherit from it, for the defaults.

    A `target` is the path and query as the box sent them to the broker.
    """

    base_url_variable: str
    """The environment variable that names the API's address, for messages."""
    refusal_statuses: tuple[int, ...] = (401,)
    """The statuses with which the API refuses a credential."""

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        """The API's own hosts. A box that it serves gets no tunnel to them, past the broker."""

    def is_model_endpoint(self, method: bytes, target: bytes) -> bool:
        """Tell whether a box may call this. Match the exact bytes, so no server reads it anew."""

    def address(self, base: Url, target: bytes) -> Url:
        """Return where a request for a model endpoint goes."""
        return base._replace(path=base.path.rstrip(b"/") + target)

    def forwards_header(self, name: bytes) -> bool:
        """Tell whether the API's clients use this header, whose name is in lower case."""

    def server_uses(self, target: bytes, body: bytes) -> frozenset[ServerUse]:
        """Return what a request asks the server to reach. Raises Malformed."""

    def generates(self, target: bytes) -> bool:
        """Tell whether a POST to this endpoint runs the model, and does not just count tokens."""

    def most_tokens(self, target: bytes, body: bytes) -> int:
        """Return the most that a request may use, which generates and `server_uses` has read."""

    def used(self, document: object) -> Report:
        """Read a whole answer, or one event of a streamed one, parsed from JSON."""

    def error_response(self, failure: Failure, message: str) -> bytes:
        """Return a whole HTTP response that the API's clients understand."""


def json_response(status: int, document: object, *headers: bytes) -> bytes:
    """Return a whole HTTP response of the broker's own. Each header is `Name: value`."""
    body = json.dumps(document).encode()
    head = (
        b"HTTP/1.1 %d claude-box" % status,
        b"Content-Type: application/json",
        b"Content-Length: %d" % len(body),
        *headers,
        b"Connection: close",
    )
    return b"\r\n".join((*head, b"", body))
