"""Picks the model provider of one opencode session, among those that the broker can serve."""

from collections.abc import Mapping
from typing import NamedTuple

from claude_box.agents.adapter.model_api import ModelApi, first_set
from claude_box.agents.opencode.host_config import HostConfig, at
from claude_box.errors import BoxError
from claude_box.gateway.providers.anthropic import Anthropic
from claude_box.gateway.providers.gemini import Gemini
from claude_box.gateway.providers.interface import Provider
from claude_box.gateway.providers.openai import OpenAI
from claude_box.policy.plan import Plan
from claude_box.text import plain, tilde


class Brokered(NamedTuple):
    provider: Provider
    url: str
    version: str
    """opencode's base URL ends with this."""
    header: str
    variables: tuple[str, ...]
    """These hold a key. The first that is set counts."""
    url_variable: str = ""
    keeps_version: bool = False
    """The provider takes a base URL that ends with the version too."""


BROKERED = {
    "anthropic": Brokered(
        Anthropic(),
        "https://api.anthropic.com",
        "/v1",
        "x-api-key",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
    ),
    "openai": Brokered(
        OpenAI(),
        "https://api.openai.com/v1",
        "/v1",
        "authorization",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        keeps_version=True,
    ),
    "google": Brokered(
        Gemini(),
        "https://generativelanguage.googleapis.com",
        "/v1beta",
        "x-goog-api-key",
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
}

KEY_VARIABLES = tuple(name for row in BROKERED.values() for name in row.variables)


def chosen_model(plan: Plan, host: HostConfig) -> str:
    return plan.claude.model or host.project_model() or host.text("model")


def find_api(plan: Plan, environ: Mapping[str, str]) -> ModelApi:
    """Take the model's provider, or with no model the first that has a key. Raises BoxError."""
    host = HostConfig(plan, environ)
    model = chosen_model(plan, host)
    wanted, slash, _ = model.partition("/")
    if model and not slash:
        raise BoxError(f"opencode names a model as PROVIDER/MODEL, which {plain(model)} is not")
    if model and wanted not in BROKERED:
        raise BoxError(
            f"claude-box cannot broker opencode's provider {plain(wanted)}",
            f"Choose a model of {', '.join(BROKERED)}: --model PROVIDER/MODEL.",
            "For a service with one of their APIs, set that provider's options.baseURL in "
            f"{tilde(host.folder / 'opencode.json')}.",
        )
    names = [wanted] if model else list(BROKERED)
    for name in names:
        if api := _api(name, host, environ):
            return api
    subscribed = [name for name in names if at(host.logins, name, "type") == "oauth"]
    raise BoxError(
        f"claude-box cannot broker opencode's subscription login to {subscribed[0]}"
        if subscribed
        else f"opencode has no API key for {' or '.join(names)}",
        f"Set {' or '.join(BROKERED[name].variables[0] for name in names)} on the host, "
        "or store an API key with `opencode auth login`.",
    )


def name_of(api: ModelApi) -> str:
    return next(name for name, row in BROKERED.items() if row.provider is api.provider)


def _api(name: str, host: HostConfig, environ: Mapping[str, str]) -> ModelApi | None:
    row, options = BROKERED[name], ("provider", name, "options")
    stored = at(host.logins, name, "key")
    if key := host.text(*options, "apiKey"):
        source = "opencode's settings"
    elif stored and isinstance(stored, str):
        source, key = tilde(host.logins_file), stored
    elif found := first_set(environ, *row.variables):
        source, key = found
    else:
        return None
    url = host.text(*options, "baseURL") or environ.get(row.url_variable, "").strip() or row.url
    base = url if row.keeps_version else url.rstrip("/").removesuffix(row.version)
    given = host.setting(*options, "headers")
    names = given if isinstance(given, Mapping) else ()
    headers = tuple((each, host.text(*options, "headers", each)) for each in names)
    return ModelApi(row.provider, base, row.variables[0], key.strip(), row.header, source, headers)
