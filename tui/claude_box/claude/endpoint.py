"""Where the model API is: the host's `ANTHROPIC_BASE_URL`, or Anthropic's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from claude_box.policy.hosts import HostRule, canonical_host, join_host_port

BASE_URL = "ANTHROPIC_BASE_URL"
ANTHROPIC = "https://api.anthropic.com"
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    """As given. It may hold a password, so only `str()` of the endpoint is ever shown."""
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
    """None if the variable is set to something that is no http or https URL."""
    url = environ.get(BASE_URL, "").strip() or ANTHROPIC
    try:
        parts = urlsplit(url)
        default_port = _PORTS[parts.scheme]
        return Endpoint(url, canonical_host(parts.hostname or ""), parts.port or default_port)
    except (KeyError, ValueError):
        return None
