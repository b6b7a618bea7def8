"""The broker's rules: where model requests go, and which of them a box may make."""

import re

from claude_box.errors import BoxError
from claude_box.frozen import Frozen
from claude_box.gateway.failures import Malformed
from claude_box.gateway.http.targets import Url, parse_url
from claude_box.gateway.providers.anthropic import Anthropic
from claude_box.gateway.providers.interface import (
    ApiCall,
    Authorisation,
    GetCredential,
    Provider,
    ServerUse,
    Signer,
)
from claude_box.policy.egress import MODEL_API, Egress
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import Network
from claude_box.policy.profile import NetworkMode
from claude_box.policy.verdict import Decision, Verdict

_ANTHROPIC = Anthropic()
_CREDENTIAL_HEADER = re.compile(rb"auth|cookie|secret|api-?key|[-_]token$")
_SEARCH = Decision(Verdict.ALLOW, "web-search", "model API, with web search")
_SERVER_TOOL = Decision(Verdict.ALLOW, "unrestricted", "model API, with server-side tools (-n)")


def parse_base_url(text: str, variable: str) -> Url:
    """Raises BoxError, which names the `variable` and not its value."""
    try:
        url = parse_url(text.encode(errors="replace"))
        if re.fullmatch(rb"[!->@-~]*", url.path):
            return url
    except Malformed:
        pass
    raise BoxError(
        f"{variable} is not an address that the broker can use",
        "Write it as https://HOST[:PORT][/PATH], with no user name and no query.",
    )


class _HeaderSigner(Signer):
    """A credential that is one header, whatever the request."""

    def __init__(self, credential: GetCredential) -> None:
        self._credential = credential

    async def authorise(self, call: ApiCall) -> Authorisation:
        return Authorisation.by_header(*await self._credential())


class Upstream(Frozen, eq=False, repr=False):
    """The model API that the broker sends a box's requests to."""

    base_url: str
    credential: GetCredential | Signer
    web_search: bool
    refused_hint: str = ""
    """What the user is told if the API refuses the credential."""
    headers: tuple[tuple[str, str], ...] = ()
    """Added to each request, from the host's own settings."""
    provider: Provider = _ANTHROPIC

    @property
    def url(self) -> Url:
        return parse_base_url(self.base_url, self.provider.base_url_variable)

    def forwards_header(self, name: bytes) -> bool:
        """Tell whether a header from the box goes on. None that could be a credential does."""
        name = name.lower()
        return self.provider.forwards_header(name) and not _CREDENTIAL_HEADER.search(name)

    @property
    def signer(self) -> Signer:
        credential = self.credential
        return credential if isinstance(credential, Signer) else _HeaderSigner(credential)

    def judge(self, egress: Egress, url: Url, uses: frozenset[ServerUse]) -> Decision:
        """Decide on a model request, given what it asks the API's server to reach."""
        if denial := egress.denial(url.host, url.port):
            return denial
        if not uses:
            return MODEL_API
        gravest = next(use for use in ServerUse if use in uses)
        asks = f"the request asks the API's server to {gravest.value}"
        if egress.floor:
            return Decision(Verdict.DENY, egress.floor.rule, f"{asks}, but {egress.floor.reason}")
        if gravest is not ServerUse.SEARCH and egress.network.mode is not NetworkMode.UNRESTRICTED:
            return Decision(Verdict.DENY, "server-tool", f"{asks}, which needs -n")
        if uses & {ServerUse.SEARCH, ServerUse.STORED_TOOLS} and not self.web_search:
            return Decision(Verdict.DENY, "web-search", "web search is off in this profile")
        return _SEARCH if gravest is ServerUse.SEARCH else _SERVER_TOOL


def initial_egress(
    network: Network, upstream: Upstream | None, direct: tuple[HostRule, ...]
) -> Egress:
    """Return the rules that a session starts with, in which no tunnel bypasses the broker.

    Anthropic's host is closed in every box. Another maker's is an ordinary host unless the broker
    serves its API, since the project itself may be a client of it.
    """
    brokered = [*_ANTHROPIC.hosts]
    if upstream:
        brokered += (*upstream.provider.hosts, HostRule(upstream.url.host, upstream.url.port))
    return Egress(network, direct, tuple(brokered))
