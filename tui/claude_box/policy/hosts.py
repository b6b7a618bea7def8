"""Host names and the rules that match them.

A host has one canonical spelling, and only that is ever compared, logged or resolved:

- a name is lower-case ASCII (IDNA for the rest), with no trailing dot;
- an IPv4 address is four decimal numbers, however it was written (`0x7f.1`, `::ffff:127.0.0.1`);
- an IPv6 address is compressed, and has no brackets and no zone.
"""

import ipaddress
import re
import socket
from dataclasses import dataclass, field

WEB_PORTS = (80, 443)
MAX_NAME = 253
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
"""What a rule can call the far end of a forwarded port."""

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_PORT = re.compile(r"[0-9]{1,5}")


@dataclass(frozen=True)
class HostRule:
    """A host or a pattern of hosts that is allowed or denied."""

    host: str
    """Canonical. For a wildcard, the domain after `*.`."""
    port: int | None = None
    wildcard: bool = False
    origin: str = field(default="", compare=False)
    """Where it came from, for people: `group github`."""

    def __str__(self) -> str:
        host = f"*.{self.host}" if self.wildcard else self.host
        return host if self.port is None else join_host_port(host, self.port)

    def names(self, host: str) -> bool:
        """Whether a canonical host is this rule's. A wildcard leaves out the domain itself."""
        return host.endswith("." + self.host) if self.wildcard else host == self.host

    def allows(self, host: str, port: int) -> bool:
        """As an allow rule, where no port means the web's two."""
        return self.names(host) and (port in WEB_PORTS if self.port is None else port == self.port)

    def denies(self, host: str, port: int) -> bool:
        """As a deny rule, where no port means all, or another port would be a way round."""
        return self.names(host) and self.port in (None, port)


def parse_rule(text: str, origin: str = "") -> HostRule:
    """Read `HOST[:PORT]` or `*.DOMAIN[:PORT]`. Raises ValueError with the reason."""
    if "/" in text:
        raise ValueError("a rule is HOST[:PORT] or *.DOMAIN[:PORT], with no scheme, path or range")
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
