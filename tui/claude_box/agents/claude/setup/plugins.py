"""The plugins that are installed on the host, and the files that tell a box's Claude Code so."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.claude.config.documents import (
    Document,
    encoded,
    items,
    read_document,
    section,
)
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.setup import tokens
from claude_box.policy.layout import File, Placement, Scratch, is_within
from claude_box.policy.plan import Plan

_CATALOGUE = ".claude-plugin/marketplace.json"
_INSTALLED, _KNOWN = "installed_plugins.json", "known_marketplaces.json"


class Plugin(NamedTuple):
    id: str
    """`NAME@MARKETPLACE`."""
    folders: tuple[Path, ...]
    """What Claude Code loads it from: a local marketplace's own folder, then the installed copy."""
    installation: Document
    marketplace: Document
    listing: Document
    """The marketplace's catalogue, with this plugin alone."""
    project: str | None


def installed_plugins(host: HostConfig) -> Iterator[Plugin]:
    """Yield those that are enabled for the user, or installed for a project."""
    enabled = section(host.settings.get("enabledPlugins"))
    known = read_document(host.folder / "plugins" / _KNOWN)
    installed = section(read_document(host.folder / "plugins" / _INSTALLED).get("plugins"))
    for plugin, installations in installed.items():
        name, _, market = plugin.rpartition("@")
        marketplace = section(known.get(market))
        location = str(marketplace.get("installLocation"))
        for each in map(section, items(installations)):
            project, copy = each.get("projectPath"), str(each.get("installPath"))
            if not (project or enabled.get(plugin)) or not os.path.isabs(copy):
                continue
            catalogue = read_document(Path(location, _CATALOGUE))
            listed = [p for p in items(catalogue.get("plugins")) if section(p).get("name") == name]
            folders = (*_sources(marketplace, location, listed), Path(copy))
            if found := tuple(filter(os.path.isdir, folders)):
                listing = {**catalogue, "plugins": listed}
                place = str(project) if project else None
                yield Plugin(plugin, found, each, marketplace, listing, place)


def _sources(marketplace: Document, location: str, listed: list[object]) -> Iterator[Path]:
    if section(marketplace.get("source")).get("source") in ("directory", "file"):
        for source in (section(each).get("source") for each in listed):
            folder = os.path.realpath(f"{location}/{source}")
            if isinstance(source, str) and is_within(folder, os.path.realpath(location)):
                yield Path(os.path.normpath(f"{location}/{source}"))


def registration(plugins: Sequence[Plugin], plan: Plan, folder: str) -> Iterator[Placement]:
    """Write Claude Code's lists of plugins and marketplaces, in its `plugins` folder in the box."""
    installed, known = {}, {}
    catalogues: dict[str, Document] = {}
    for plugin in plugins:
        # The box has one project, whatever its path there.
        entry = {k: v for k, v in plugin.installation.items() if k != "projectPath"}
        installed[plugin.id] = [{**entry, "scope": "user"}]
        location = str(plugin.marketplace.get("installLocation"))
        source = section(plugin.marketplace.get("source"))
        if "headers" in source or tokens.in_command(str(source.get("url", ""))):
            source = {"source": "directory", "path": location}
        market = {**plugin.marketplace, "source": source, "autoUpdate": False}
        known[plugin.id.rpartition("@")[2]] = market
        before = items(catalogues.get(location, {}).get("plugins"))
        listed = [*before, *items(plugin.listing["plugins"])]
        catalogues[location] = {**plugin.listing, "plugins": listed}
    yield Scratch(folder)  # A plugin's hooks and servers fail unless `data` can be made here.
    yield File(f"{folder}/{_INSTALLED}", encoded({"version": 2, "plugins": installed}), True)
    yield File(f"{folder}/{_KNOWN}", encoded(known), writable=True)
    given = [str(each) for plugin in plugins for each in plugin.folders]
    given += [str(path) for mount in plan.mounts for path in (mount.source, mount.spelled) if path]
    for location, catalogue in catalogues.items():
        if os.path.isdir(location) and not any(is_within(location, each) for each in given):
            yield File(f"{location}/{_CATALOGUE}", encoded(catalogue))
