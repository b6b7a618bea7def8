"""Reads the host's settings for Microsoft Foundry."""

from collections.abc import Mapping

from claude_box.agents.claude.clouds.route import (
    Keys,
    Route,
    base_url,
    label,
    named_files,
    skip_variable,
    to_broker,
)
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.credentials import Variable
from claude_box.agents.claude.model_variables import FOUNDRY, is_on
from claude_box.errors import BoxError
from claude_box.gateway.http.targets import Url
from claude_box.gateway.logins.cloud_login import AZURE, Login
from claude_box.gateway.providers.foundry import Foundry

_BASE_URL, _RESOURCE = Foundry.base_url_variable, "ANTHROPIC_FOUNDRY_RESOURCE"
_KEYS = ("ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY")
"""In Claude Code's order."""
_FILES = ("AZURE_CONFIG_DIR", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE")


def route(environ: Mapping[str, str], host: HostConfig) -> Route:
    if (_BASE_URL in environ) == (_RESOURCE in environ):
        raise BoxError(f"Microsoft Foundry needs either {_RESOURCE} or {_BASE_URL}, and not both")
    url = base_url(environ, _BASE_URL) or Url(
        True, f"{label(environ[_RESOURCE], _RESOURCE)}.services.ai.azure.com", 443, b"/anthropic"
    )
    return Route(
        "Microsoft Foundry",
        Foundry(url.host),
        url,
        _credential(environ, host),
        {**to_broker(FOUNDRY, _BASE_URL), _RESOURCE: ""},
        {},
        (*_KEYS, "AZURE_CLIENT_SECRET"),
    )


def _credential(environ: Mapping[str, str], host: HostConfig) -> Keys | Login:
    if key := next((name for name in _KEYS if name in environ), None):
        return Keys(environ, key)
    if is_on(environ, skip_variable(FOUNDRY)):
        return Keys(environ, Variable.AUTH_TOKEN)
    files = named_files({_FILES[0]: "~/.azure", **environ}, host.home, *_FILES)
    if "AZURE_CLIENT_ID" in environ:
        return Login(
            AZURE, "the Entra login in AZURE_CLIENT_ID", "Check the AZURE_ variables.", files
        )
    return Login(AZURE, "the Entra login", "Run on the host: az login", files)
