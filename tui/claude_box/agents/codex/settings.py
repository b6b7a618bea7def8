"""The configuration that Codex finds in a box.

It comes in three read-only files, so the box's own `config.toml` is left for Codex to write:

- the system's settings: the user's preferences, which a project may override;
- the managed settings, which win over every other layer: the way to the broker;
- the requirements, which no setting can loosen: the hooks, and how far a web search may go.
"""

import json
from collections.abc import Iterator, Mapping

from claude_box.agents.adapter.model_api import BROKER_URL, ModelApi
from claude_box.agents.codex import personal
from claude_box.agents.codex.access import KEY_VARIABLES, has_subscription
from claude_box.agents.codex.hooks import hook_settings
from claude_box.agents.codex.host_config import (
    SYSTEM_FOLDER,
    UNCONFINED,
    HostConfig,
    Table,
    project_settings,
    table,
)
from claude_box.policy.layout import File, Grant, Placement, Scratch
from claude_box.policy.plan import Plan
from claude_box.policy.profile import NetworkMode
from claude_box.text import tilde

_PROVIDER = "claude-box"
_QUIET = {
    "check_for_update_on_startup": False,
    "suppress_unstable_features_warning": True,
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
}
_FEATURES = {
    "hooks": True,
    # The web tool then makes requests of its own, between hooks. Otherwise some models declare it
    # in every request, and all of those would be refused once the network has closed.
    "standalone_web_search": True,
    "enable_request_compression": False,
    "daemon_auto_start": False,
}
MODEL_UPGRADES = {
    **dict.fromkeys(("gpt-5.5", "gpt-5.6-sol", "gpt-5.6-terra"), "gpt-6-sol"),
    "gpt-5.6-luna": "gpt-6-luna",
}
"""Codex opens with a dialog that offers each of these, unless it is marked as seen. What the user
has seen on the host is added, which covers a later version's offers."""


def codex_home(plan: Plan) -> str:
    return f"{plan.home}/.codex"


def briefing_file(plan: Plan) -> str:
    return f"{codex_home(plan)}/briefing.md"


def grant(plan: Plan, host: HostConfig, api: ModelApi | None) -> Grant:
    """Without `api` the host's files may be broken, so they are not read."""
    own = personal.Personal(plan, host) if api and plan.claude.user_config else None
    preferences = own.preferences if own else {}
    instructions = own.instructions if own else b""
    modes = _search_modes(plan, host, api)
    search = preferences.get("web_search")
    notice = table(host.settings.get("notice")) if api else {}
    seen = {**MODEL_UPGRADES, **table(notice.get("model_migrations"))}
    system = {
        **preferences,
        **_QUIET,
        "notice": {**notice, "model_migrations": seen},
        "web_search": search if search in modes else modes[0],
        # The working directory varies with the layout, and Codex would ask which to resume in.
        "tui": {**table(preferences.get("tui")), "resume_cwd": "current"},
        "features": {**table(preferences.get("features")), "plugins": False, "apps": False},
        "projects": {mount.place: {"trust_level": "trusted"} for mount in plan.mounts},
    }
    managed = {
        "model_provider": _PROVIDER,
        "model_providers": {_PROVIDER: _provider(host, api)},
        **UNCONFINED,
    }
    required = {
        "hooks": hook_settings(briefing_file(plan)),
        "features": _FEATURES,
        "allowed_web_search_modes": modes,
    }
    files: dict[str, Table] = {
        "config": system,
        "managed_config": managed,
        "requirements": required,
    }
    placements: tuple[Placement, ...] = (
        Scratch(codex_home(plan)),
        *(File(f"{SYSTEM_FOLDER}/{name}.toml", as_toml(each)) for name, each in files.items()),
        *([File(f"{codex_home(plan)}/AGENTS.md", instructions)] if instructions else ()),
    )
    brought = ", ".join([*(["AGENTS.md"] if instructions else ()), *preferences])
    summary = brought and f"{brought} from {tilde(host.folder)}"
    notes = tuple(_notes(host, own, modes)) if api else ()
    if overridden := ", ".join(_overridden(plan)):
        notes += (f"these of the project's Codex settings do not apply in a box: {overridden}",)
    return Grant("codex-config", summary, placements, notes=notes)


def _overridden(plan: Plan) -> Iterator[str]:
    """Codex itself warns of a provider or a search mode that a project may not set."""
    project = project_settings(plan)
    yield from (key for key, value in UNCONFINED.items() if project.get(key, value) != value)
    features = table(project.get("features"))
    yield from (f"features.{key}" for key, on in _FEATURES.items() if features.get(key, on) != on)


def _notes(
    host: HostConfig, own: personal.Personal | None, modes: tuple[str, ...]
) -> Iterator[str]:
    if host.provider is None and has_subscription(host):
        yield "Codex uses a subscription on the host, but in a box an API key, billed apart"
    if own and (left_out := ", ".join(own.left_out())):
        yield f"left out of your Codex set-up: {left_out}"
    wanted = own.preferences.get("web_search") if own else None
    if wanted != "disabled" and not _has_search_endpoint(host):
        yield "Codex has no web search here: its provider lacks supports_standalone_web_search"
    elif wanted and wanted not in modes:
        yield f"Codex's web_search is {modes[0]} in this box; a live search needs -n"


def _has_search_endpoint(host: HostConfig) -> bool:
    """Without it, search would run inside a model request, where no hook sees its results."""
    return host.provider is None or bool(host.provider.get("supports_standalone_web_search"))


def _provider(host: HostConfig, api: ModelApi | None) -> Table:
    """Describe the broker. Codex's built-in provider would first try a websocket."""
    chosen = table(host.provider) if api else {}
    return {
        "name": "claude-box",
        "base_url": f"{BROKER_URL}/v1",
        "env_key": KEY_VARIABLES[-1],
        "supports_standalone_web_search": True,
        "query_params": table(chosen.get("query_params")),
    }


def _search_modes(plan: Plan, host: HostConfig, api: ModelApi | None) -> tuple[str, ...]:
    """List the modes that the broker lets through, the default first."""
    if not api or not api.upstream(plan).web_search or not _has_search_endpoint(host):
        return ("disabled",)
    if plan.network.mode is NetworkMode.UNRESTRICTED:
        return ("live", "indexed", "cached", "disabled")
    return ("cached", "disabled")


def as_toml(document: Table) -> bytes:
    lines = (f"{_value(key)} = {_value(each)}\n" for key, each in document.items())
    return "".join(lines).encode(errors="replace")


def _value(value: object) -> str:
    """Spell a value inline. TOML takes JSON's strings, numbers and booleans, apart from DEL."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_value(k)} = {_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
