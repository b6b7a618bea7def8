"""Host names and the rules that match them.

A host has one canonical spelling, and only that is ever compared, logged or resolved:

- a name is lower-case ASCII (IDNA for the rest), with no trailing dot;
- an IPv4 address is four decimal numbers, however it was written (`0x7f.1`, `::ffff:127.0.0.1`);
- an IPv6 address is compressed, and has no brackets and no zone.
"""

import ipaddress
import re
import socket
from dataclasses import field, replace
from typing import TYPE_CHECKING, NamedTuple

from claude_box.frozen import Frozen

if TYPE_CHECKING:
    from claude_box.policy.url_paths import UrlPath

WEB_PORTS = (80, 443)
MAX_NAME = 253
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
"""What a rule can call the far end of a forwarded port."""
WEBSOCKET = "WEBSOCKET"
METHODS = (
    *["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"],
    *["PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT"],
    WEBSOCKET,
)

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_PORT = re.compile(r"[0-9]{1,5}")


class RequestLine(NamedTuple):
    method: str
    """`WEBSOCKET` for a GET that opens one, since a WebSocket can write."""
    path: "UrlPath"
    override: str | None = None
    """A header or parameter that asks the server to use another method or path."""


class HostRule(Frozen):
    """A host or a pattern of hosts that is allowed or denied, wholly or for some requests."""

    host: str
    """Canonical. For a wildcard, the domain after `*.`."""
    port: int | None = None
    wildcard: bool = False
    origin: str = field(default="", compare=False)
    """Where it came from, for people: `group github`."""
    methods: tuple[str, ...] = ()
    """None of them means any."""
    path: str | None = None
    """A pattern, as in `url_paths`."""

    def __str__(self) -> str:
        host = f"*.{self.host}" if self.wildcard else self.host
        if self.port is not None:
            host = join_host_port(host, self.port)
        return f"{','.join(self.methods)} {host}{self.path or ''}".lstrip()

    @property
    def is_narrow(self) -> bool:
        """It names methods or a path, so the gateway must see each request."""
        return bool(self.methods or self.path)

    @property
    def whole_host(self) -> "HostRule":
        return replace(self, methods=(), path=None)

    def names(self, host: str) -> bool:
        """Whether a canonical host is this rule's. A wildcard leaves out the domain itself."""
        return host.endswith("." + self.host) if self.wildcard else host == self.host

    def reaches(self, host: str, port: int) -> bool:
        """Whether, as an allow rule, it allows anything there. No port means the web's two."""
        return self.names(host) and (port in WEB_PORTS if self.port is None else port == self.port)

    def allows(self, host: str, port: int, request: RequestLine | None = None) -> bool:
        """As an allow rule. Without a request, it must allow whatever is sent."""
        if not self.reaches(host, port):
            return False
        if request is None or request.override:
            return not self.is_narrow
        spellings = {request.method, "GET"} if request.method == "HEAD" else {request.method}
        return (not self.methods or not spellings.isdisjoint(self.methods)) and (
            self.path is None or request.path.is_within(self.path)
        )

    def denies(self, host: str, port: int, request: RequestLine | None = None) -> bool:
        """As a deny rule, where no port means all, or another port would be a way round."""
        if not (self.names(host) and self.port in (None, port)):
            return False
        if request is None:
            return not self.is_narrow
        method = request.method.upper()
        spellings = {method, "GET"} if method in ("HEAD", WEBSOCKET) else {method}
        return (not self.methods or not spellings.isdisjoint(self.methods)) and (
            self.path is None or request.path.may_be_within(self.path)
        )


def parse_rule(text: str, origin: str = "") -> HostRule:
    """Read `[METHOD,... ]HOST[:PORT][/PATH]`. Raises ValueError with the reason."""
    words, slash, path = text.partition("/")
    listed, _, hosts = words.rpartition(" ")
    if path.startswith("/") and hosts.endswith(":"):
        raise ValueError("a rule is [METHOD] HOST[:PORT][/PATH], with no scheme")
    rule = _parse_hosts(hosts, origin)
    methods = tuple(dict.fromkeys(re.findall(r"[^\s,|]+", listed.upper())))
    if not set(methods) <= set(METHODS):
        raise ValueError("before the host come methods, such as GET or GET,POST")
    if slash:
        from claude_box.policy.url_paths import check_path_pattern

        if is_address(rule.host) and rule.port is None and path.isdigit():
            raise ValueError("a rule is [METHOD] HOST[:PORT][/PATH], with no address range")
        if not path and not methods:
            raise ValueError("leave out the / for the whole host, or name a path, as in /api/*")
        check_path_pattern(slash + path)
    return replace(rule, methods=methods, path=slash + path or None)


def _parse_hosts(text: str, origin: str) -> HostRule:
    wildcard = text.startswith("*.")
    if "*" in text[wildcard:]:
        raise ValueError("a wildcard is written *.DOMAIN; for any public host, use -n")
    host, port = split_host_port(text.removeprefix("*."))
    if wildcard and is_address(host):
        raise ValueError("a wildcard takes a domain, not an IP address")
    return HostRule(host, port, wildcard, origin)


def split_host_port(text: str) -> tuple[str, int | None]:
    """The canonical host and the port of `HOST`, `HOST:PORT` or `[IPV6]:PORT`."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return canonical_host(text), None
    if not _PORT.fullmatch(port) or not 0 < int(port) < 65536:
        raise ValueError("a port is a number from 1 to 65535")
    return canonical_host(host), int(port)


def join_host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_address(host: str) -> bool:
    """Whether a canonical host is an IP address and not a name."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def canonical_host(text: str) -> str:
    """The one spelling of a name or an IP address. Raises ValueError with the reason."""
    if len(text) > 4 * MAX_NAME:
        raise ValueError(f"a host name has at most {MAX_NAME} characters")
    if ":" in text:
        return _ipv6(text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    name = (text if text.isascii() else _idna(text)).lower().removesuffix(".")
    if len(name) > MAX_NAME:
        raise ValueError(f"a host name has at most {MAX_NAME} characters")
    if not _NAME.fullmatch(name):
        raise ValueError(
            "a host name is made of parts joined by dots, each 1 to 63 letters, digits, - or _"
        )
    # As in URLs, what ends in a number is an address or nothing: resolvers read it as one.
    return _ipv4(name) if _NUMBER.fullmatch(name.rpartition(".")[2]) else name


def _ipv4(text: str) -> str:
    try:
        return socket.inet_ntoa(socket.inet_aton(text))
    except OSError:
        raise ValueError("it ends in a number, but is not an IPv4 address") from None


def _ipv6(text: str) -> str:
    try:
        address = ipaddress.IPv6Address(text)
    except ValueError:
        raise ValueError("it has a colon, but is not an IPv6 address") from None
    if address.scope_id is not None:
        raise ValueError("an IPv6 address with a zone is not supported")
    return str(address.ipv4_mapped or address)


def _idna(text: str) -> str:
    import idna

    try:
        return idna.encode(text, uts46=True).decode("ascii")
    except UnicodeError:
        raise ValueError("it is not a valid international host name") from None
