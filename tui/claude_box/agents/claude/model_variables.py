"""The variables that say where the model is and what it is called.

On the host, the `env` block of Claude Code's settings wins over the shell. It does here too, or a
gateway's key would be sent to another address than the one that it was set for.
"""

import os
import re
from collections.abc import Mapping

from claude_box.agents.claude.config.documents import Document, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.credentials import Variable
from claude_box.agents.claude.endpoint import BASE_URL, CUSTOM_HEADERS, Endpoint
from claude_box.errors import BoxError
from claude_box.host.links import is_clear_of
from claude_box.policy.layout import Grant
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Auth
from claude_box.text import tilde

ACCESS = (BASE_URL, CUSTOM_HEADERS, *Variable)
"""These stay on the host, with the broker."""

CLOUDS = BEDROCK, FOUNDRY, MANTLE, VERTEX = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
)
"""The switches of the clouds that the broker serves, in Claude Code's order."""
LOGIN_COMMANDS = ("awsCredentialExport", "awsAuthRefresh", "gcpAuthRefresh")
"""The settings that hold a command for a cloud's login."""
OF_A_CLOUD = (
    r"CLAUDE_CODE_(USE_(BEDROCK|FOUNDRY|MANTLE|VERTEX)|SKIP_(BEDROCK|FOUNDRY|MANTLE|VERTEX)_AUTH)"
    r"|ANTHROPIC_(BEDROCK|FOUNDRY|VERTEX)_\w+|ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"
    r"|AWS_BEARER_TOKEN_BEDROCK|CLOUD_ML_REGION|VERTEX_REGION_\w+"
)

_PASSED_ON = (
    r"ANTHROPIC_(MODEL|SMALL_FAST_MODEL|BETAS|CUSTOM_MODEL_OPTION\w*|DEFAULT_([A-Z]+_)?MODEL\w*)"
    r"|CLAUDE_CODE_(\w+_MODEL|MAX_(OUTPUT|CONTEXT)_TOKENS|DISABLE_EXPERIMENTAL_BETAS|EFFORT_LEVEL"
    r"|ENABLE_FINE_GRAINED_TOOL_STREAMING)"
    r"|DISABLE_PROMPT_CACHING\w*|MAX_THINKING_TOKENS|API_TIMEOUT_MS|ENABLE_TOOL_SEARCH"
)

# Claude Code turns these off for any address but Anthropic's, which the broker's is not.
_FIRST_PARTY = {
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
    "CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK": "1",
    "ENABLE_TOOL_SEARCH": "true",  # From 2.1.304 it is on anyway.
}


def is_followed(name: str) -> bool:
    """Whether a box obeys this variable of the user's without being asked to."""
    return name in ACCESS or re.fullmatch(f"{_PASSED_ON}|{OF_A_CLOUD}", name) is not None


def is_on(environ: Mapping[str, str], switch: str) -> bool:
    return environ.get(switch, "").strip().lower() in ("1", "true", "yes", "on")


def chosen_cloud(environ: Mapping[str, str]) -> str | None:
    """Return the switch of the cloud that Claude Code would use, if any."""
    return next((switch for switch in CLOUDS if is_on(environ, switch)), None)


def variables_in(settings: Document) -> dict[str, str]:
    return {name: str(value) for name, value in section(settings.get("env")).items()}


def from_settings(host: HostConfig) -> dict[str, str]:
    return {**variables_in(host.settings), **variables_in(host.managed)}


def with_settings(environ: Mapping[str, str], host: HostConfig) -> dict[str, str]:
    """Lay the model's variables from the user's and the managed settings over the shell's."""
    given = from_settings(host)
    return {**environ, **{name: value for name, value in given.items() if is_followed(name)}}


def refuse_planted_address(plan: Plan, host: HostConfig, shell: Mapping[str, str]) -> None:
    """Raise BoxError if the settings redirect the credential, and boxes can write to them."""
    address = section(host.settings.get("env")).get(BASE_URL)
    mounts = untrusted_folders(plan.mounts)
    if address and address != shell.get(BASE_URL) and not is_clear_of(host.settings_file, mounts):
        raise BoxError(
            f"{tilde(host.settings_file)} sets {BASE_URL}, but lies in a mount "
            f"({tilde(os.path.realpath(host.settings_file))}), where a box could have changed it",
            f"Check the address, and export the same {BASE_URL} in your shell.",
        )


def model_grant(plan: Plan, environ: Mapping[str, str], endpoint: Endpoint | None) -> Grant:
    passed = {name: value for name, value in environ.items() if re.fullmatch(_PASSED_ON, name)}
    is_hidden = plan.auth is Auth.BROKER and endpoint and endpoint.is_anthropic
    summary = f"your {', '.join(sorted(passed))}" if passed else ""
    return Grant("model-variables", summary, env={**(_FIRST_PARTY if is_hidden else {}), **passed})
