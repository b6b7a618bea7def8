"""Reads the user's Claude Code configuration as parts, each of which is one answer in `setup`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.claude.config.documents import Document, items, read_document, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.personal import PREFERENCES
from claude_box.agents.claude.overrides import is_never_brought
from claude_box.agents.claude.setup.plugins import Plugin, installed_plugins
from claude_box.text import tilde

SERVERS = "mcpServers"

_STATUS_LINES = ("statusLine", "subagentStatusLine")
_OF_OTHER_PARTS = ("hooks", *_STATUS_LINES, "enabledPlugins", "extraKnownMarketplaces")


class Entry(NamedTuple):
    """The smallest piece that can be left out: one hook, one server or one setting."""

    name: str
    settings: Document
    """What it adds to the box's settings. A server is under `SERVERS`."""


class Part(NamedTuple):
    key: str
    """Its name under `claude.from_host` in a profile."""
    group: str
    title: str
    entries: tuple[Entry, ...]
    project: str | None = None
    """The one host folder that it is for."""
    plugin: Plugin | None = None


def parts(host: HostConfig) -> Iterator[Part]:
    settings = host.settings
    yield from _servers(host.state, None)
    for project, state in section(host.state.get("projects")).items():
        if section(state).get(SERVERS) and os.path.isdir(project):
            yield from _servers(section(state), project)
    are_hooks_on = not settings.get("disableAllHooks")  # It turns the status line off too.
    if are_hooks_on and (hooks := tuple(_hooks(section(settings.get("hooks"))))):
        yield Part("hooks", "Hooks", "hooks", hooks)
    lines = tuple(Entry(key, {key: settings[key]}) for key in _STATUS_LINES if settings.get(key))
    if are_hooks_on and lines:
        yield Part("status-line", "Status line", "status line", lines)
    for plugin in installed_plugins(host):
        # A project's own settings enable those that were installed for it.
        enabled = {} if plugin.project else {"enabledPlugins": {plugin.id: True}}
        name = _with_project(plugin.id, plugin.project)
        entries = (Entry(plugin.id, enabled),)
        yield Part(f"plugin:{name}", "Plugins", f"plugin {name}", entries, plugin.project, plugin)
    if others := tuple(_other_settings(settings)):
        yield Part("settings", "Settings", "other settings", others)


def parts_for(host: HostConfig, workspace: Path) -> Iterator[Part]:
    """Yield the parts that Claude Code on the host would use in this folder."""
    repositories = (each for each in (workspace, *workspace.parents) if _is_repository(each))
    root = str(next(repositories, workspace))
    disabled = section(section(host.state.get("projects")).get(root)).get("disabledMcpServers")
    for part in parts(host):
        is_disabled = part.key.startswith("mcp:") and part.entries[0].name in items(disabled)
        if part.project in (None, root, str(workspace)) and not is_disabled:
            yield part


def plugin_entries(plugin: Plugin) -> Iterator[Document]:
    """Yield the hooks and servers that a plugin's own files declare."""
    for name in (".mcp.json", "hooks/hooks.json", ".claude-plugin/plugin.json"):
        document = read_document(plugin.folders[0] / name)
        is_manifest = name.endswith("plugin.json")
        yield {k: document.get(k) for k in ("hooks", SERVERS)} if is_manifest else document


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _with_project(name: str, project: str | None) -> str:
    return f"{name} in {tilde(project)}" if project else name


def _servers(state: Document, project: str | None) -> Iterator[Part]:
    for name, server in section(state.get(SERVERS)).items():
        title, entries = _with_project(name, project), (Entry(name, {SERVERS: {name: server}}),)
        yield Part(f"mcp:{title}", "MCP servers", f"MCP server {title}", entries, project)


def _hooks(events: Document) -> Iterator[Entry]:
    for event, groups in events.items():
        for group in map(section, items(groups)):
            name = f"{event} {group.get('matcher') or ''}".strip()
            for hook in items(group.get("hooks")):
                yield Entry(name, {"hooks": {event: [{**group, "hooks": [hook]}]}})


def _other_settings(settings: Document) -> Iterator[Entry]:
    for key, value in settings.items():
        if key in ("env", "permissions"):
            for name, inner in section(value).items():
                dotted = f"{key}.{name}"
                if dotted != "permissions.deny" and not is_never_brought(dotted):
                    yield Entry(dotted, {key: {name: inner}})
        elif key not in (*PREFERENCES, *_OF_OTHER_PARTS, "$schema") and not is_never_brought(key):
            yield Entry(key, {key: value})
