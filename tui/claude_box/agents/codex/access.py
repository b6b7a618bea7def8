"""Finds the model API and the key that Codex would use on the host."""

from collections.abc import Mapping

from claude_box.agents.adapter.hooks import text
from claude_box.agents.adapter.model_api import PLACEHOLDER, ModelApi, first_set
from claude_box.agents.codex.host_config import HostConfig, Table, table
from claude_box.errors import BoxError
from claude_box.gateway.providers.openai import OpenAI
from claude_box.text import tilde

KEY_VARIABLES = ("OPENAI_API_KEY", "CODEX_API_KEY")
"""A box has the placeholder in the last."""
OPENAI = "https://api.openai.com/v1"

_ACCOUNT_HEADERS = {
    "OpenAI-Organization": "OPENAI_ORGANIZATION",
    "OpenAI-Project": "OPENAI_PROJECT",
}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_WAY_ROUND = "Set OPENAI_API_KEY on the host, or run: codex login --with-api-key"


def model_api(host: HostConfig, environ: Mapping[str, str]) -> ModelApi:
    """Raises BoxError."""
    provider = host.provider
    if provider is not None or "openai_base_url" in host.settings:
        host.require_outside_mounts(host.file)
    if provider is not None:
        return _of_provider(host, provider, environ)
    source, key = _openai_key(host, environ)
    # Codex ignores this variable. But a key that is set beside it is meant for that address.
    beside = environ.get("OPENAI_BASE_URL", "").strip() if source == "OPENAI_API_KEY" else ""
    url = text(host.settings, "openai_base_url") or beside or OPENAI
    headers = _headers({"env_http_headers": _ACCOUNT_HEADERS}, environ)
    return ModelApi(OpenAI(), url, KEY_VARIABLES[-1], key, source=source, headers=headers)


def has_subscription(host: HostConfig) -> bool:
    return bool(host.login.get("tokens")) and host.login.get("auth_mode") != "apikey"


def _openai_key(host: HostConfig, environ: Mapping[str, str]) -> tuple[str, str]:
    """Return where the key is kept, and the key."""
    if found := first_set(environ, "CODEX_API_KEY"):
        return found
    if (key := text(host.login, "OPENAI_API_KEY").strip()) and not has_subscription(host):
        host.require_outside_mounts(host.login_file)
        return f"the key in {tilde(host.login_file)}", key
    if found := first_set(environ, "OPENAI_API_KEY"):
        return found
    if has_subscription(host):
        raise BoxError(
            "Codex is logged in to a ChatGPT subscription, which claude-box cannot broker",
            "Use an API key, which is billed apart from it: set OPENAI_API_KEY on the host.",
        )
    if host.settings.get("cli_auth_credentials_store") in ("keyring", "auto"):
        raise BoxError(
            "Codex keeps its login in a keyring, which claude-box does not read",
            "Set OPENAI_API_KEY on the host. A ChatGPT subscription cannot be brokered.",
        )
    raise BoxError("there is no API key for Codex", _WAY_ROUND)


def _of_provider(host: HostConfig, provider: Table, environ: Mapping[str, str]) -> ModelApi:
    which = f"the model provider {host.settings['model_provider']} in {tilde(host.file)}"
    unusable = [
        key for key in ("auth", "aws", "gateway_oauth", "credential_file") if key in provider
    ]
    unusable += (f"query_params.{key}" for key in table(provider.get("query_params")))
    unusable = [each for each in unusable if each != "query_params.api-version"]
    if unusable or not text(provider, "base_url"):
        raise BoxError(
            f"claude-box cannot broker {which}: it has {', '.join(unusable) or 'no base_url'}",
            "Choose one with a base_url and an env_key, or take out model_provider for OpenAI.",
        )
    url, headers = text(provider, "base_url"), dict(_headers(provider, environ))
    source, header = f"the key of {which}", "authorization"
    if variable := text(provider, "env_key"):
        if not (found := first_set(environ, variable)):
            raise BoxError(f"{variable} is not set, and {which} takes its key from there")
        source, key = found
    elif provider.get("requires_openai_auth"):
        source, key = _openai_key(host, environ)
    elif not (key := text(provider, "experimental_bearer_token")):
        # The key is then among its headers, or it is a local server that takes none.
        header = next((name for name in _KEY_HEADERS if name in headers), header)
        key = headers.get(header, PLACEHOLDER).removeprefix("Bearer ")
    others = tuple(each for each in headers.items() if each[0] != header)
    return ModelApi(OpenAI(), url, KEY_VARIABLES[-1], key, header, source, others)


def _headers(provider: Table, environ: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    named = table(provider.get("env_http_headers")).items()
    given = {
        **table(provider.get("http_headers")),
        **{name: found[1] for name, each in named if (found := first_set(environ, str(each)))},
    }
    return tuple((name.lower(), str(value)) for name, value in given.items())
