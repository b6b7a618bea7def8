"""Puts secrets in place of their placeholders."""

import base64
import binascii
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from claude_box.errors import UsageError
from claude_box.gateway.inspection.echoes import forms
from claude_box.policy.hosts import HostRule
from claude_box.policy.injection import HTTPS_PORT, Credential, placeholder
from claude_box.policy.request_policy import Headers

MAX_VALUE = 16 << 10
_BASIC = re.compile(rb"(basic +)([A-Za-z0-9+/]+)=*", re.IGNORECASE)


@dataclass(frozen=True)
class Secret:
    name: str
    hosts: tuple[HostRule, ...]
    placeholder: bytes
    value: bytes = field(repr=False)
    forms: tuple[bytes, ...] = field(repr=False)
    """The value, and its usual encodings."""

    def is_for(self, host: str, port: int) -> bool:
        return any(rule.reaches(host, port) for rule in self.hosts)

    def names_port(self, host: str, port: int) -> bool:
        """Whether the user could have meant this as a plain-HTTP port."""
        return port != HTTPS_PORT and any(r.names(host) and r.port == port for r in self.hosts)


def read_secrets(credentials: Iterable[Credential]) -> tuple[Secret, ...]:
    """Read each value, latest first, so that a later credential overrides one of its name.

    Raises ClaudeBoxError.
    """
    secrets = []
    for name, hosts, read in credentials:
        value = read().encode(errors="surrogateescape").strip()
        if not 0 < len(value) <= MAX_VALUE or re.search(rb"[\x00-\x1f\x7f]", value):
            raise UsageError(
                f"{name} cannot be injected, since no HTTP header can hold its value",
                "A value is one line of at most 16 KiB.",
            )
        secrets.append(Secret(name, hosts, placeholder(name).encode(), value, forms(value)))
    return tuple(reversed(secrets))


def used_in(headers: Headers, secrets: Iterable[Secret]) -> list[Secret]:
    texts = [_basic_login(value) or value for _, value in headers]
    return [secret for secret in secrets if any(secret.placeholder in text for text in texts)]


def inject(headers: Headers, secrets: list[Secret]) -> tuple[Headers, list[bytes]]:
    """Return the headers with the values in them, and each Basic login that was encoded anew."""

    def filled(text: bytes) -> bytes:
        for secret in secrets:
            text = text.replace(secret.placeholder, secret.value)
        return text

    injected, logins = [], []
    for name, value in headers:
        if (login := _basic_login(value)) and filled(login) != login:
            encoded = base64.b64encode(filled(login))
            logins.append(encoded.rstrip(b"="))
            injected.append((name, b"Basic " + encoded))
        else:
            injected.append((name, filled(value)))
    return injected, logins


def _basic_login(value: bytes) -> bytes | None:
    try:
        return base64.b64decode(match[2] + b"==") if (match := _BASIC.fullmatch(value)) else None
    except binascii.Error:
        return None
