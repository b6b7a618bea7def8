"""Finds the host's key for the Gemini API, and says why no other sign-in can be used."""

import re

from claude_box.agents.adapter.model_api import ModelApi, first_set
from claude_box.agents.gemini.host_config import HostConfig
from claude_box.errors import BoxError
from claude_box.gateway.providers.gemini import Gemini
from claude_box.text import tilde

KEY = "GEMINI_API_KEY"
BY_KEY = "gemini-api-key"
_GOOGLE = "https://generativelanguage.googleapis.com"
_HEADERS = "GEMINI_CLI_CUSTOM_HEADERS"
_HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"


def model_api(host: HostConfig) -> ModelApi:
    """Raises BoxError."""
    variables = host.variables
    if not (found := first_set(variables, KEY)):
        other = other_sign_in(host)
        raise BoxError(
            f"Gemini CLI uses {other} here, which claude-box cannot broker"
            if other
            else f"Gemini CLI needs an API key, and {KEY} is not set",
            f"Make a key in Google AI Studio. Export it as {KEY}, or put that in "
            f"{tilde(host.folder / '.env')}.",
            "A key in a project's .env, or one that was typed into Gemini CLI, is not read.",
        )
    key, headers = found[1], _headers(variables.get(_HEADERS, ""))
    if variables.get("GEMINI_API_KEY_AUTH_MECHANISM") == "bearer":
        headers += (("Authorization", f"Bearer {key}"),)
    address = variables.get(Gemini.base_url_variable, "").strip() or _GOOGLE
    return ModelApi(Gemini(), address, KEY, key, "x-goog-api-key", headers=headers)


def other_sign_in(host: HostConfig) -> str | None:
    """Name what Gemini CLI uses on the host, if that is not an API key."""
    chosen, variables = host.sign_in, host.variables
    if chosen == "vertex-ai" or (
        not chosen and variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true"
    ):
        return "Vertex AI"
    is_account = variables.get("GOOGLE_GENAI_USE_GCA") == "true"
    if chosen not in (None, BY_KEY, "gateway") or (not chosen and is_account):
        return "a Google account's login"
    return None


def _headers(text: str) -> tuple[tuple[str, str], ...]:
    entries = filter(None, map(str.strip, re.split(rf",(?=\s*{_HEADER_NAME}\s*:)", text)))
    matches = [re.fullmatch(rf"({_HEADER_NAME}) *: *([ -~]*)", each, re.ASCII) for each in entries]
    if not all(matches):
        raise BoxError(f"{_HEADERS} is not a list of `Name: value` in ASCII, with commas between")
    return tuple((match[1], match[2]) for match in matches if match)
