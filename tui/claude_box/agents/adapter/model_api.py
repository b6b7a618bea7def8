"""The model API that an agent uses, and the key that the broker adds to its requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from claude_box.errors import BoxError
from claude_box.gateway.broker import Upstream
from claude_box.gateway.providers.interface import Provider
from claude_box.policy.hosts import join_host_port
from claude_box.policy.layout import Grant
from claude_box.policy.plan import BROKER_PORT, Plan
from claude_box.policy.tools import may_search

BROKER_URL = f"http://127.0.0.1:{BROKER_PORT}"
PLACEHOLDER = "claude-box-placeholder-the-gateway-adds-the-real-one"


@dataclass(frozen=True)
class ModelApi:
    provider: Provider
    base_url: str = field(repr=False)
    """The broker adds the path of each request to it."""
    variable: str
    """The box has the placeholder in this variable."""
    key: str = field(repr=False)
    header: str = "authorization"
    """The header that carries the key. In `authorization` it follows `Bearer`."""
    source: str = ""
    """Where the host keeps the key, if not in `variable`."""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def upstream(self, plan: Plan, *, can_ask: bool = False) -> Upstream:
        """Raises BoxError if the key or the address is unusable."""
        source = self.source or self.variable
        if not (self.key.isascii() and self.key.isprintable()):
            raise BoxError(
                f"the key in {source} holds a line break or a character that is not ASCII",
                "Set it again, to the key alone.",
            )

        async def credential() -> tuple[str, str]:
            return self.header, f"Bearer {self.key}" if self.header == "authorization" else self.key

        upstream = Upstream(
            self.base_url,
            credential,
            web_search=may_search(plan.policy, can_ask=can_ask and plan.terminal),
            refused_hint=f"Check {source} on the host.",
            headers=self.headers,
            provider=self.provider,
        )
        upstream.url  # noqa: B018 (it raises for an address that the broker cannot use)
        return upstream

    def grant(self, plan: Plan) -> Grant:
        url = self.upstream(plan).url
        place = url.host if url.port == 443 else join_host_port(url.host, url.port)
        summary = f"the model API at {place}; the gateway adds {self.source or self.variable}"
        return Grant("model-api", summary, env={self.variable: PLACEHOLDER})


def first_set(environ: Mapping[str, str], *names: str) -> tuple[str, str] | None:
    """Return the name and value of the first of these variables that is not blank."""
    return next(((n, environ[n].strip()) for n in names if environ.get(n, "").strip()), None)
