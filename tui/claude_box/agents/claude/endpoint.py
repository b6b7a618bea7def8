"""Where the model API is: the host's `ANTHROPIC_BASE_URL`, or Anthropic's."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from claude_box.frozen import Frozen
from claude_box.policy.hosts import HostRule, canonical_host, join_host_port

BASE_URL = "ANTHROPIC_BASE_URL"
ANTHROPIC = "https://api.anthropic.com"
CUSTOM_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_PORTS = {"http": 80, "https": 443}


class Endpoint(Frozen, eq=False, repr=False):
    """The URL at which the model API is reached."""

    url: str
    """Its path may hold a secret, so only `str()` of the endpoint is ever shown."""
    host: str
    port: int

    def __str__(self) -> str:
        return self.host if self.port == 443 else join_host_port(self.host, self.port)

    @property
    def is_anthropic(self) -> bool:
        return self.url.rstrip("/") == ANTHROPIC

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")

    @property
    def rule(self) -> HostRule:
        return HostRule(self.host, self.port, origin="model API")


def find_endpoint(environ: Mapping[str, str]) -> Endpoint | None:
    """Parse the base URL. None if it is not http or https, or has a user name or a query."""
    url = environ.get(BASE_URL, "").strip() or ANTHROPIC
    try:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            return None
        default_port = _PORTS[parts.scheme]
        return Endpoint(url, canonical_host(parts.hostname or ""), parts.port or default_port)
    except (KeyError, ValueError):
        return None


def custom_headers(environ: Mapping[str, str]) -> tuple[tuple[str, str], ...] | None:
    """Parse the extra headers for each model request. None if a line is not `Name: value`."""
    lines = filter(None, map(str.strip, environ.get(CUSTOM_HEADERS, "").splitlines()))
    matches = [re.fullmatch(r"([A-Za-z0-9_-]+) *: *([ -~]*)", line) for line in lines]
    return tuple((match[1], match[2]) for match in matches if match) if all(matches) else None
