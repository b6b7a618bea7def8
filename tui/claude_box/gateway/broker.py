"""What the broker lets a box do with the host's credential: which endpoints, which headers."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from claude_box.errors import BoxError
from claude_box.gateway.failures import Malformed
from claude_box.gateway.targets import Url, parse_url

_ENDPOINT = re.compile(
    rb"(POST /v1/messages(/count_tokens)?|GET /v1/models(/[A-Za-z0-9][\w.:@-]*)?)"
    rb"(\?(beta|limit|before_id|after_id)=[\w.-]*(&(beta|limit|before_id|after_id)=[\w.-]*)*)?"
)
_HEADER = re.compile(
    rb"accept|user-agent|x-app|(anthropic|x-anthropic|x-claude|x-client|x-stainless)-.*"
)
_CREDENTIAL = re.compile(rb"auth|cookie|secret|api-?key|[-_]token$")


@dataclass(frozen=True, eq=False, repr=False)
class Upstream:
    base_url: str
    credential: Callable[[], Awaitable[tuple[str, str]]]
    """A header's name and value, asked for at each request. May raise ClaudeBoxError."""
    web_search: bool
    refused_hint: str = ""
    """What the user is told if the API answers 401."""
    headers: tuple[tuple[str, str], ...] = ()
    """Added to each request, from the host's own settings."""

    @property
    def url(self) -> Url:
        try:
            url = parse_url(self.base_url.encode())
            if re.fullmatch(rb"[!->@-~]*", url.path):
                return url
        except Malformed:
            pass
        raise BoxError(
            "ANTHROPIC_BASE_URL is not an address that the broker can use",
            "Write it as https://HOST[:PORT][/PATH], with no user name and no query.",
        )


def is_model_endpoint(method: bytes, target: bytes) -> bool:
    """By the exact bytes, so that no server can read the path as another."""
    return _ENDPOINT.fullmatch(method + b" " + target) is not None


def passed_on(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """Only the headers that the API's clients use, and none that could be a credential."""
    return [
        (name, value)
        for name, value in headers
        if _HEADER.fullmatch(name.lower()) and not _CREDENTIAL.search(name.lower())
    ]
