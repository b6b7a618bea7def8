"""Finds the model API and the key that Codex would use on the host."""

from collections.abc import Mapping

from claude_box.agents.adapter.hooks import text
from claude_box.agents.adapter.model_api import ModelApi, first_set
from claude_box.agents.codex.host_config import HostConfig, Table, table
from claude_box.errors import BoxError
from claude_box.gateway.providers.openai import OpenAI
from claude_box.text import tilde

KEY_VARIABLES = ("OPENAI_API_KEY", "CODEX_API_KEY")
"""A box has the placeholder in the last, and leaves the first to the project's own programs."""
OPENAI = "https://api.openai.com/v1"

_ACCOUNT_HEADERS = {
    "OpenAI-Organization": "OPENAI_ORGANIZATION",
    "OpenAI-Project": "OPENAI_PROJECT",
}
_WAY_ROUND = "Set OPENAI_API_KEY on the host, or run: codex login --with-api-key"


def model_api(host: HostConfig, environ: Mapping[str, str]) -> ModelApi:
    """Raises BoxError."""
    provider = host.provider
    if (provider is not None or "openai_base_url" in host.settings) and host.is_in_a_mount:
        raise BoxError(
            f"{tilde(host.file)} says where the key is sent, but lies in a mount, "
            "where a box could have changed it",
            "Set CODEX_HOME to a folder outside the mounts.",
        )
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
        return f"the key in {tilde(host.folder / 'auth.json')}", key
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
    if variable := text(provider, "env_key"):
        if not (found := first_set(environ, variable)):
            raise BoxError(f"{variable} is not set, and {which} takes its key from there")
    elif provider.get("requires_openai_auth"):
        found = _openai_key(host, environ)
    else:  # A local server may take no key at all.
        found = f"the settings of {which}", text(provider, "experimental_bearer_token") or "no-key"
    source, key = found
    url, headers = text(provider, "base_url"), _headers(provider, environ)
    if given := next((v for name, v in headers if name.lower() == "authorization"), None):
        key = given.removeprefix("Bearer ")
    headers = tuple(each for each in headers if each[0].lower() != "authorization")
    return ModelApi(OpenAI(), url, KEY_VARIABLES[-1], key, source=source, headers=headers)


def _headers(provider: Table, environ: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    named = table(provider.get("env_http_headers")).items()
    given = {
        **table(provider.get("http_headers")),
        **{name: found[1] for name, each in named if (found := first_set(environ, str(each)))},
    }
    return tuple((name, str(value)) for name, value in given.items())
