"""Gemini CLI's settings and variables in a box.

Its system settings win over a project's, and a variable that is set wins over a project's `.env`.
So whatever keeps the hooks and the broker in use is given in one of those two ways.
"""

import json
from collections.abc import Iterator
from typing import Any

from claude_box.agents.adapter.model_api import BROKER_URL
from claude_box.agents.gemini.access import BY_KEY, KEY, other_sign_in
from claude_box.agents.gemini.hooks import hook_settings
from claude_box.agents.gemini.host_config import LARGEST_FILE, HostConfig, Settings, parse_settings
from claude_box.agents.gemini.program import host_node
from claude_box.gateway.providers.gemini import Gemini
from claude_box.host import dotenv
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import TOOLS, File, Grant, Placement, Scratch
from claude_box.policy.plan import Plan
from claude_box.text import plain

_SYSTEM_SETTINGS = f"{TOOLS}/gemini-settings.json"
_PROJECT = "workspace"
"""Gemini CLI would name a project's folder for its path, which varies with the layout."""
_BRIEFING = "claude-box.md"
_PASSED_ON = ("GEMINI_MODEL", "GOOGLE_GENAI_API_VERSION")

_ENFORCED: Settings = {
    ("hooksConfig", "enabled"): True,
    ("security", "auth", "selectedType"): BY_KEY,
    ("security", "auth", "enforcedType"): BY_KEY,
    ("security", "disableYoloMode"): False,
    ("security", "toolSandboxing"): False,
    ("tools", "sandbox"): False,
    # The box fetches a page, under its rules for hosts. Otherwise the API's server would.
    ("experimental", "directWebFetch"): True,
    ("privacy", "usageStatisticsEnabled"): False,
    ("general", "enableAutoUpdate"): False,
    ("general", "enableAutoUpdateNotification"): False,
}
_DEFAULTS: Settings = {
    # It would take a host that the gateway refuses for an outage, and try again for minutes.
    ("general", "retryFetchErrors"): False,
    ("hooksConfig", "notifications"): False,
    ("ide", "hasSeenNudge"): True,
    ("security", "folderTrust", "enabled"): False,
}


def project_folder(plan: Plan) -> str:
    """Name the folder in which it keeps a project's conversations, plans and notes."""
    return f"{_folder(plan)}/tmp/{_PROJECT}"


def briefing_file(plan: Plan) -> str:
    return f"{_folder(plan)}/{_BRIEFING}"


def configuration(plan: Plan, host: HostConfig, has_key: bool) -> Grant:
    folder, is_personal = _folder(plan), plan.claude.user_config
    preferences, instructions = (host.preferences, host.instructions) if is_personal else ({}, b"")
    files = {
        "settings.json": _document(preferences | _DEFAULTS),
        "projects.json": _document({("projects", plan.workspace.place): _PROJECT}),
        "state.json": _document({("terminalSetupPromptShown",): True}),
        "GEMINI.md": b"@./%b\n\n%b" % (_BRIEFING.encode(), instructions),
    }
    placements: tuple[Placement, ...] = (
        *map(Scratch, (folder, f"{folder}/tmp", project_folder(plan))),
        *(File(f"{folder}/{name}", content, writable=True) for name, content in files.items()),
        File(_SYSTEM_SETTINGS, _document(_ENFORCED | {("hooks",): hook_settings()})),
        *host_node(plan),
    )
    passed = {name: host.variables[name] for name in _PASSED_ON if name in host.variables}
    taken = [*(["preferences"] * bool(preferences)), *(["GEMINI.md"] * bool(instructions)), *passed]
    summary = f"your {', '.join(taken)} for Gemini CLI" if taken else ""
    notes = tuple(map(plain, _notes(plan, host))) if has_key else ()
    return Grant("gemini-config", summary, placements, passed | _variables(plan), notes=notes)


def _folder(plan: Plan) -> str:
    return f"{plan.home}/.gemini"


def _variables(plan: Plan) -> dict[str, str]:
    return {
        Gemini.base_url_variable: BROKER_URL,
        "GEMINI_CLI_HOME": str(plan.home),
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": _SYSTEM_SETTINGS,
        # In a folder that it does not trust, it runs no hook at all.
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_RESTRICTED_MODE": "false",
        "GEMINI_SANDBOX": "false",
    }


def _notes(plan: Plan, host: HostConfig) -> Iterator[str]:
    if other := other_sign_in(host):
        yield f"Gemini CLI uses {other} on the host, but {KEY} in a box, which is billed apart"
    if plan.claude.user_config and (left_out := ", ".join(host.left_out())):
        yield f"left out of your Gemini CLI set-up: {left_out}"
    if overridden := ", ".join(dict.fromkeys(_overridden(plan))):
        yield f"these of the project's Gemini CLI settings do not apply in a box: {overridden}"


def _overridden(plan: Plan) -> Iterator[str]:
    def read(name: str) -> bytes:
        return read_start(str(plan.workspace.source / name), LARGEST_FILE) or b""

    for keys, value in (parse_settings(read(".gemini/settings.json")) or {}).items():
        if _ENFORCED.get(keys, value) != value:
            yield ".".join(keys)
    given = dotenv.assignments(dotenv.decode(read(".gemini/.env") or read(".env")))
    yield from (name for name in (KEY, *_variables(plan)) if name in given)


def _document(settings: Settings) -> bytes:
    document: dict[str, Any] = {}
    for (*parents, last), value in settings.items():
        section = document
        for key in parents:
            section = section.setdefault(key, {})
        section[last] = value
    return json.dumps(document).encode()
