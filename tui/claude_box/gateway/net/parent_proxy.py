"""Reads the parent proxy, which the host itself is behind, from the host's environment."""

import base64
import contextlib
import ipaddress
from collections.abc import Mapping
from dataclasses import field
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from claude_box.errors import BoxError
from claude_box.frozen import Frozen
from claude_box.policy.hosts import canonical_host, is_address, join_host_port, split_host_port


class ParentProxy(Frozen):
    """A proxy through which the host reaches the internet."""

    host: str
    port: int
    token: bytes = field(default=b"", repr=False)
    """For basic authentication, in base64."""

    def __str__(self) -> str:
        return join_host_port(self.host, self.port)

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", b"Basic " + self.token)] if self.token else []


class ProxySettings(NamedTuple):
    for_tunnels: ParentProxy | None
    for_http: ParentProxy | None
    exceptions: tuple[str, ...]

    def proxy_for(self, names: tuple[str, ...], port: int, plain_http: bool) -> ParentProxy | None:
        """Pick the proxy, if any. `names` are the host and, if known already, its address."""
        proxy = self.for_http if plain_http else self.for_tunnels
        if proxy and any(_excepts(e, name, port) for e in self.exceptions for name in names):
            return None
        return proxy


def read_proxy_settings(environ: Mapping[str, str]) -> ProxySettings:
    """Read the variables. As in Claude Code, one of them alone serves for all traffic."""
    secure, plain = _proxy(environ, "HTTPS_PROXY"), _proxy(environ, "HTTP_PROXY")
    exceptions = _variable(environ, "NO_PROXY").replace(",", " ").split()
    return ProxySettings(secure or plain, plain or secure, tuple(exceptions))


def _variable(environ: Mapping[str, str], name: str) -> str:
    return (environ.get(name.lower()) or environ.get(name, "")).strip()


def _proxy(environ: Mapping[str, str], name: str) -> ParentProxy | None:
    text = _variable(environ, name)
    if not text:
        return None
    with contextlib.suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.scheme == "http":
            login = b"" if url.username is None else _login(url.username, url.password or "")
            return ParentProxy(canonical_host(url.hostname or ""), url.port or 80, login)
    # The value may hold a password, so it is not repeated.
    raise BoxError(
        f"{name} does not name a proxy that claude-box can use",
        "Write it as http://[USER:PASSWORD@]HOST:PORT, or unset it.",
    )


def _login(user: str, password: str) -> bytes:
    return base64.b64encode(unquote_to_bytes(f"{user}:{password}"))


def _excepts(entry: str, host: str, port: int) -> bool:
    """Match a NO_PROXY entry: `*`, an address range, or a domain with an optional port."""
    if entry == "*":
        return True
    try:
        if "/" in entry:
            return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
        domain, only_port = split_host_port(entry.lstrip("*."))
    except ValueError:
        return False
    below = not is_address(host) and host.endswith("." + domain)
    return (host == domain or below) and only_port in (None, port)
