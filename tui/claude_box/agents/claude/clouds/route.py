"""What each cloud's file makes of the host's settings, and the readers that they share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from claude_box.agents.claude.credentials import Variable, check_header_value
from claude_box.errors import BoxError
from claude_box.gateway.broker import parse_base_url
from claude_box.gateway.http.targets import Url
from claude_box.gateway.logins.cloud_login import Login
from claude_box.gateway.providers.interface import ApiCall, Authorisation, Provider, Signer
from claude_box.policy.plan import BROKER_PORT

_BROKER = f"http://127.0.0.1:{BROKER_PORT}"
_HEADERS = {
    Variable.API_KEY: "x-api-key",
    "ANTHROPIC_FOUNDRY_API_KEY": "x-api-key",
}


class Keys(Signer):
    """Credentials that the host has in variables. A gateway that signs for itself may need none."""

    def __init__(self, environ: Mapping[str, str], *variables: str) -> None:
        self._given = {name: environ[name] for name in variables if name in environ}
        for name, value in self._given.items():
            check_header_value(name, value)
        self.name = " and ".join(self._given) or "no credential"
        self.remedy = f"Check {' and '.join(self._given or variables)} on the host."

    async def authorise(self, call: ApiCall) -> Authorisation:
        headers = [
            (_HEADERS[name], value) if name in _HEADERS else ("authorization", f"Bearer {value}")
            for name, value in self._given.items()
        ]
        return Authorisation(
            [(name.encode(), value.encode()) for name, value in headers],
            tuple(value.encode() for value in self._given.values()),
        )


@dataclass(frozen=True, repr=False)
class Route:
    """How the host's Claude Code reaches its model."""

    title: str
    provider: Provider
    url: Url
    credential: Keys | Login
    switches: Mapping[str, str]
    """The variables that lead the box's Claude Code to the broker. No project can change them."""
    env: Mapping[str, str]
    """What else it must know, such as the region. None of it is secret."""
    secrets: tuple[str, ...]
    """The variables in which this cloud's credentials are kept."""


def to_broker(switch: str, base_url_variable: str) -> dict[str, str]:
    """Return the variables with which Claude Code sends unsigned requests to the broker."""
    return {switch: "1", skip_variable(switch): "1", base_url_variable: _BROKER}


def skip_variable(switch: str) -> str:
    return switch.replace("_USE_", "_SKIP_") + "_AUTH"


def base_url(environ: Mapping[str, str], variable: str) -> Url | None:
    return parse_base_url(environ[variable], variable) if variable in environ else None


def label(value: str, source: str) -> str:
    """Return a value that becomes part of a host's name. Raises BoxError if it cannot."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}", value):
        raise BoxError(f"{source} is not a name: it takes only letters, digits and hyphens")
    return value.lower()


def named_files(environ: Mapping[str, str], home: Path, *variables: str) -> tuple[Path, ...]:
    paths = (environ[name] for name in variables if name in environ)
    return tuple(
        home / path[2:] if path.startswith("~/") else Path(path).absolute() for path in paths
    )
