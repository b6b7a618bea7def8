"""Every provider, by name. Adding one takes a file beside this one and a row here."""

from claude_box.gateway.providers.anthropic import Anthropic
from claude_box.gateway.providers.interface import Provider

PROVIDERS: dict[str, Provider] = {
    "anthropic": Anthropic(),
}

DEFAULT_PROVIDER = next(iter(PROVIDERS.values()))
