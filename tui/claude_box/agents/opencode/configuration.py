"""opencode's settings in a box: the user's preferences, under those that claude-box needs."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.adapter.model_api import BROKER_URL, PLACEHOLDER, ModelApi
from claude_box.agents.opencode.host_config import HostConfig
from claude_box.agents.opencode.providers import BROKERED, name_of
from claude_box.errors import BoxError
from claude_box.host.links import can_change
from claude_box.host.untrusted import names_in
from claude_box.policy.layout import TOOLS, File, Grant, Placement, Scratch
from claude_box.policy.plan import HOOK_PORT, Plan
from claude_box.policy.profile import Secrets
from claude_box.text import plain, tilde

INDEX = "index"
"""The folder, among the kept conversations, in which the plugin notes each one."""
BRIEFING = f"{TOOLS}/briefing.md"

_PLUGIN = f"{TOOLS}/opencode-plugin.js"
_PREFERENCES = ("model", "small_model", "theme", "keybinds", "tui", "username", "compaction")
_NOT_MISSED = ("$schema", "autoupdate", "provider", "share")
_FOLDERS = ("agent", "command", "mode", "plugin", "skill", "tool")


def kept_target(plan: Plan) -> str:
    return f"{plan.home}/.local/share/opencode/conversations"


def watches_files(plan: Plan) -> bool:
    """Tell whether opening some file taints the session. opencode would open all, unasked."""
    return plan.secrets is Secrets.WATCH or any(rule.label for rule in plan.paths)


def cannot_load_project(plan: Plan) -> bool:
    """opencode stops at once if a project's folder lacks a `.gitignore` that it cannot write."""
    ignore = plan.workspace.source / ".opencode/.gitignore"
    is_lacking = os.path.isdir(ignore.parent) and not os.path.lexists(ignore)
    return is_lacking and not plan.copies and not can_change(ignore, plan.mounts, plan.paths)


def configuration(plan: Plan, environ: Mapping[str, str], api: ModelApi | None) -> Grant:
    kept, folder = kept_target(plan), f"{plan.home}/.config/opencode"
    plugin = Path(__file__).with_name("plugin.js").read_text().replace("@PORT@", str(HOOK_PORT))
    # With these two, opencode does not ask npm for its plugin library at each start.
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    placements: list[Placement] = [
        File(_PLUGIN, plugin.replace('"@INDEX@"', json.dumps(f"{kept}/{INDEX}")).encode()),
        Scratch(f"{folder}/node_modules"),
        File(f"{folder}/package-lock.json", json.dumps(lock).encode()),
    ]
    host, notes, summary = HostConfig(plan, environ), [], ""
    if plan.claude.user_config:
        try:
            personal = tuple(_personal(host, folder, api))
            left_out = ", ".join(map(plain, _left_out(host)))
        except BoxError as error:
            personal, left_out = (), error.lines[0]
        placements += personal
        summary = f"your preferences from {tilde(host.folder)}" * bool(personal)
        notes += [f"left out of your opencode set-up: {left_out}"] * bool(left_out)
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(_enforced(plan, api)),
        "OPENCODE_DB": f"{kept}/opencode.db",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        **({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"} if cannot_load_project(plan) else {}),
        **({"OPENCODE_DISABLE_FFF": "1"} if watches_files(plan) else {}),
    }
    return Grant("opencode-config", summary, tuple(placements), env, notes=tuple(notes))


def _enforced(plan: Plan, api: ModelApi | None) -> dict[str, object]:
    """These come after a project's own settings."""
    settings: dict[str, object] = {
        "plugin": [f"file://{_PLUGIN}"],
        "instructions": [
            BRIEFING,
            *[f"{plan.workspace.place}/AGENTS.md"] * cannot_load_project(plan),
        ],
        "share": "disabled",
        **({"snapshot": False} if watches_files(plan) else {}),
    }
    if api:
        name = name_of(api)
        options = {"baseURL": BROKER_URL + BROKERED[name].version, "apiKey": PLACEHOLDER}
        settings |= {"enabled_providers": [name], "provider": {name: {"options": options}}}
    return settings


def _personal(host: HostConfig, folder: str, api: ModelApi | None) -> Iterator[File]:
    preferences = {key: value for key in _PREFERENCES if (value := host.setting(key)) is not None}
    if api and (models := host.setting("provider", name_of(api), "models")):
        preferences["provider"] = {name_of(api): {"models": models}}
    if preferences:
        yield File(f"{folder}/opencode.json", json.dumps(preferences).encode(), writable=True)
    for name in ("AGENTS.md", "tui.json"):
        if content := host.read(host.folder / name):
            yield File(f"{folder}/{name}", content)


def _left_out(host: HostConfig) -> Iterator[str]:
    names = dict.fromkeys(name for document in host.settings for name in document)
    yield from (name for name in names if name not in (*_PREFERENCES, *_NOT_MISSED))
    yield from (f"{file.name} (it lies in a mount)" for file in host.in_mounts())
    entries = names_in(str(host.folder))
    yield from (f"{name}/" for name in entries if name.removesuffix("s") in _FOLDERS)
