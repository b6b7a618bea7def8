"""Claude in Microsoft Foundry: the Messages API as it is, at the address of one Azure resource."""

from claude_box.gateway.providers.anthropic import InCloud
from claude_box.policy.hosts import HostRule

# One resource answers under each of these.
_DOMAINS = ("services.ai.azure.com", "cognitiveservices.azure.com", "openai.azure.com")


class Foundry(InCloud):
    base_url_variable = "ANTHROPIC_FOUNDRY_BASE_URL"

    def __init__(self, host: str) -> None:
        self._resource, _, self._domain = host.partition(".")

    @property
    def hosts(self) -> tuple[HostRule, ...]:
        domains = _DOMAINS if self._domain in _DOMAINS else ()
        return tuple(HostRule(f"{self._resource}.{domain}") for domain in domains)
