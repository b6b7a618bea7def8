"""The groups such as `pypi` and `go`: the hosts that the user's own tools download from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from claude_box.folders import Folders
from claude_box.host.indexes.cargo import CARGO
from claude_box.host.indexes.corepack import COREPACK
from claude_box.host.indexes.go import GO
from claude_box.host.indexes.gradle import GRADLE
from claude_box.host.indexes.maven import MAVEN
from claude_box.host.indexes.npm import NPM
from claude_box.host.indexes.pip import PIP
from claude_box.host.indexes.poetry import POETRY
from claude_box.host.indexes.tool import NoAnswer, TrustedHost
from claude_box.host.indexes.uv import UV
from claude_box.host.indexes.yarn import YARN
from claude_box.policy.hosts import canonical_host, join_host_port

TOOLS = {
    "pypi": (PIP, UV, POETRY),
    "npm": (NPM, YARN, COREPACK),
    "go": (GO,),
    "cargo": (CARGO,),
    "maven": (MAVEN,),
    "gradle": (GRADLE,),
}


def group_hosts(
    group: str, folders: Folders, environ: Mapping[str, str], untrusted: tuple[Path, ...]
) -> tuple[tuple[str, ...], list[str]]:
    """Return the group's hosts, each as HOST:PORT, and any warnings."""
    host = TrustedHost.without(untrusted, environ)
    urls, notes = [], []
    for tool in TOOLS[group]:
        try:
            setup = tool.setup(host, folders)
        except NoAnswer as problem:
            notes.append(str(problem))
        else:
            urls += setup.urls
            notes += setup.notes
    if not urls and not notes:
        notes.append(
            f"the group {group} is empty, since no {TOOLS[group][0].name} on this machine names a "
            "host; name yours, as in --allow HOST"
        )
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
