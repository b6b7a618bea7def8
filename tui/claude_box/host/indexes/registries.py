"""The `pypi` and `npm` groups: the hosts that the user's own tools download packages from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from claude_box.folders import Folders
from claude_box.host.indexes.npm import NPM
from claude_box.host.indexes.pip import PIP
from claude_box.host.indexes.tool import NoAnswer, TrustedHost
from claude_box.host.indexes.uv import UV
from claude_box.policy.hosts import canonical_host, join_host_port

TOOLS = {"pypi": (PIP, UV), "npm": (NPM,)}


def group_hosts(
    group: str, folders: Folders, environ: Mapping[str, str], untrusted: tuple[Path, ...]
) -> tuple[tuple[str, ...], list[str]]:
    """Return the group's hosts, each as HOST:PORT, and any warnings."""
    host = TrustedHost.without(untrusted, environ)
    urls, notes = [], []
    for tool in TOOLS[group]:
        try:
            urls += tool.setup(host, folders).urls
        except NoAnswer as problem:
            notes.append(str(problem))
    return hosts_of(urls), notes


def hosts_of(urls: Iterable[str]) -> tuple[str, ...]:
    hosts = []
    for url in urls:
        try:
            parts = urlsplit(url)
            port = parts.port or (80 if parts.scheme == "http" else 443)
            hosts.append(join_host_port(canonical_host(parts.hostname or ""), port))
        except ValueError:
            continue  # The tool cannot download from it either, and will say so itself.
    return tuple(dict.fromkeys(hosts))
