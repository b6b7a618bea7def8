"""Secrets that a box uses unseen: it holds a placeholder, and the gateway holds the value."""

import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

from claude_box.policy.hosts import HostRule, parse_rule

HTTPS_PORT = 443


def placeholder(name: str) -> str:
    """Return what a box has in place of the secret of this name, in every session.

    It needs no quoting in a URL, a shell or a dotenv file. The checksum keeps one placeholder
    from being the start of another.
    """
    checksum = zlib.crc32(name.encode(errors="replace"))
    return f"claude_box_placeholder_{re.sub(r'[^A-Za-z0-9]', '_', name)}_{checksum:08x}"


class Injection(NamedTuple):
    """An `inject` entry. With neither a file nor a command, the value is the host's variable."""

    name: str
    hosts: tuple[str, ...]
    """Each `HOST[:PORT]` or `*.DOMAIN[:PORT]`."""
    file: str | None = None
    """A dotenv file. A relative path starts at the workspace."""
    command: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}@{','.join(self.hosts)}"

    @property
    def source(self) -> str:
        """Where the value comes from, for people."""
        return f"the command {self.command[0]}" if self.command else self.file or "the environment"

    @property
    def rules(self) -> tuple[HostRule, ...]:
        rules = (parse_rule(host) for host in self.hosts)
        origin = f"injection of {self.name}"
        return tuple(HostRule(r.host, r.port or HTTPS_PORT, r.wildcard, origin) for r in rules)


class Credential(NamedTuple):
    """A value that the gateway puts in place of `placeholder(name)`, on the way to these hosts."""

    name: str
    hosts: tuple[HostRule, ...]
    """The value goes in clear text only to a port that a rule names and that has no TLS."""
    read: Callable[[], str]
    """Called once, when the gateway starts. Raises ClaudeBoxError."""
