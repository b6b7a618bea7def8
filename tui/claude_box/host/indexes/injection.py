"""Has the gateway log in to the user's package indexes, so that a box needs no login.

The box gets each tool's configuration without logins. What cannot be read here stays outside.
"""

import base64
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from claude_box.host.indexes import toml
from claude_box.host.indexes.tool import Setup
from claude_box.policy.hosts import LOOPBACK_NAMES, HostRule, canonical_host
from claude_box.policy.injection import Credential, placeholder
from claude_box.policy.layout import Grant
from claude_box.policy.request_policy import InspectedRequest

_URL_WITH_LOGIN = re.compile(r"""https?://[^/\s"'<>]*@[^\s"'<>,|]+""")
_NPM_SETTING = re.compile(
    r"""^(//\S+):(_authToken|_auth|_password|username)=["']?([^"'\n]*)""", re.M
)
_NAMED_URL = re.compile(r"(?<!\S)([\w.-]+)=(https?://\S+)")


@dataclass(frozen=True)
class Login:
    host: HostRule
    path: str
    user: str | None
    """None for a bearer token."""
    password: str = field(repr=False)


def login_for(url: str, user: str | None, password: str) -> Iterator[Login]:
    """Yield the login, unless it is empty or the URL is one that bypasses the gateway."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        host = canonical_host(parts.hostname or "")
        port = parts.port or (80 if parts.scheme == "http" else 443)
        if (user or password) and host not in LOOPBACK_NAMES:
            yield Login(HostRule(host, port), parts.path, user, password)


def logins_in(setup: Setup) -> list[Login]:
    """List the logins of a setup that was read with them."""
    text = "\n".join((setup.config, *setup.more_files.values(), *setup.env.values()))
    return [*_in_urls(text), *_in_npmrc(setup), *_in_uv_variables(setup)]


def _in_urls(text: str) -> Iterator[Login]:
    for url in _URL_WITH_LOGIN.findall(text):
        user, _, password = url.split("/")[2].rpartition("@")[0].partition(":")
        yield from login_for(url, unquote(user), unquote(password))


def _in_npmrc(setup: Setup) -> Iterator[Login]:
    places: dict[str, dict[str, str]] = {}
    for place, key, value in _NPM_SETTING.findall(setup.config):
        places.setdefault(place, {})[key] = value
    for place, keys in places.items():
        is_plain = any(url.startswith(f"http://{place.split('/')[2]}/") for url in setup.urls)
        url = f"{'http' if is_plain else 'https'}:{place}"
        with contextlib.suppress(ValueError):
            if "_authToken" in keys:
                yield from login_for(url, None, keys["_authToken"])
            elif "_auth" in keys:
                user, _, password = base64.b64decode(keys["_auth"]).decode().partition(":")
                yield from login_for(url, user, password)
            elif "_password" in keys:
                password = base64.b64decode(keys["_password"]).decode()
                yield from login_for(url, keys.get("username", ""), password)


def _in_uv_variables(setup: Setup) -> Iterator[Login]:
    if not any(name.startswith("UV_INDEX_") for name in setup.env):
        return
    tables = toml.parse(setup.config).get("index", [])
    indexes = [(str(each.get("name")), str(each.get("url"))) for each in tables]
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX"):
        indexes += _NAMED_URL.findall(setup.env.get(variable, ""))
    for name, url in indexes:
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_"
        user, password = (setup.env.get(prefix + key, "") for key in ("USERNAME", "PASSWORD"))
        yield from login_for(url, user, password)


class _AddLogins:
    """A policy that gives a request without a login that of the nearest index on its host."""

    def __init__(self, headers: Sequence[tuple[Login, bytes]]) -> None:
        self._headers = sorted(headers, key=lambda each: -len(each[0].path))
        self.hosts = tuple(dict.fromkeys(login.host for login, _ in headers))

    async def judge(self, request: InspectedRequest) -> None:
        here = [each for each in self._headers if each[0].host.allows(request.host, request.port)]
        above = [each for each in here if request.line.path.text.startswith(each[0].path)]
        if not request.header(b"authorization"):
            request.set_header(b"Authorization", (above or here)[0][1])


def grant(logins: Sequence[Login]) -> Grant:
    credentials, headers = [], []
    for number, login in enumerate(dict.fromkeys(logins), 1):
        name = f"INDEX_LOGIN_{number}"
        # A user name with no password is a token.
        secret, stand_in = login.password or login.user or "", placeholder(name)
        pair = f"{login.user}:{stand_in}" if login.password else f"{stand_in}:"
        basic = b"Basic " + base64.b64encode(pair.encode(errors="surrogateescape"))
        headers.append((login, f"Bearer {stand_in}".encode() if login.user is None else basic))
        credentials.append(Credential(name, (login.host,), secret.__str__))
    policy = _AddLogins(headers)
    return Grant(
        "index-logins",
        f"your index logins, unseen, for {', '.join(map(str, policy.hosts))}",
        credentials=tuple(credentials),
        policies=(policy,),
    )
