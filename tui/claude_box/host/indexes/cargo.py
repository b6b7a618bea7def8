"""cargo's registries, and the sources that replace them."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from claude_box.host.indexes import toml
from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_CHOICES = r"CARGO_(REGISTRIES_\w+_(INDEX|PROTOCOL)|REGISTRY_DEFAULT|NET_GIT_FETCH_WITH_CLI)"
_LOGINS = r"CARGO_REGISTRIES_\w+_TOKEN"
_KEYS = {
    "source": ("replace-with", "registry", "git", "branch", "tag", "rev"),
    "registries": ("index", "protocol"),
    "registry": ("default",),
    "net": ("git-fetch-with-cli",),
}
_DEFAULT = "crates-io"

Tables = dict[tuple[str, ...], dict[str, Any]]


def _home(host: TrustedHost) -> Path:
    return Path(host.environ.get("CARGO_HOME") or host.home / ".cargo")


def _files(host: TrustedHost) -> list[Path]:
    """An index names the host of its downloads in a `config.json`, which cargo keeps."""
    names = ("config", "config.toml", "credentials", "credentials.toml")
    indexes = sorted(_home(host).glob("registry/index/*/config.json"))
    return [*(_home(host) / name for name in names), *indexes]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    config, credentials = _read(host, "config"), _read(host, "credentials")
    tables: Tables = {}
    for section, keys in _KEYS.items():
        for path, table in _tables(config, section).items():
            tables[path] = {key: value for key, value in table.items() if key in keys}
    bare = toml.spelled(tables, logins=False)
    env = host.variables(f"{_CHOICES}|{_LOGINS}")
    bare_env = {name: without_logins(value) for name, value in host.variables(_CHOICES).items()}
    values = [*(value for table in tables.values() for value in table.values()), *env.values()]
    configured = list(filter(is_web, (str(each).removeprefix("sparse+") for each in values)))
    for document in (config, credentials):
        for path, table in _tables(document, "registries").items():
            if "token" in table and path[1] != _DEFAULT:  # That one is only for publishing.
                tables.setdefault(path, {})["token"] = table["token"]
                tables[path]["credential-provider"] = "cargo:token"
    whole = toml.spelled(tables, logins=True)

    default = [] if tables.get(("source", _DEFAULT), {}).get("replace-with") else _default(host)
    notes = []
    if default and not _downloads(host, default):
        notes.append(
            "the group cargo lacks the host that serves crates, which cargo has yet to learn; "
            "run `cargo fetch` in any project on the host, or allow that host when it is refused"
        )
    return Setup(
        [*configured, *default, *_downloads(host, [*configured, *default])],
        configured,
        whole if logins else bare,
        env if logins else bare_env,
        has_login=(whole, env) != (bare, bare_env),
        notes=notes,
    )


def _read(host: TrustedHost, name: str) -> dict[str, Any]:
    """cargo prefers the file with no extension."""
    files = filter(Path.exists, (_home(host) / name, _home(host) / f"{name}.toml"))
    return next(map(toml.read, files), {})


def _tables(document: dict[str, Any], section: str) -> Tables:
    table = document.get(section, {})
    if not isinstance(table, dict):
        raise ValueError
    if section not in ("source", "registries"):
        return {(section,): table}
    return {(section, name): each for name, each in table.items() if isinstance(each, dict)}


def _default(host: TrustedHost) -> list[str]:
    """No stable command prints the default index, but a request that fails names it.

    With a proxy of no known kind, the request fails before anything is looked up or sent.
    """
    if (cargo := host.program("cargo")) is None:
        return []
    with tempfile.TemporaryDirectory() as home:
        env = {"CARGO_HOME": home, "CARGO_HTTP_PROXY": "none://none", "CARGO_NET_RETRY": "0"}
        env |= {"CARGO_LOG": "network=debug", "RUSTUP_AUTO_INSTALL": "0"}
        said = host.complaint([str(cargo), "search", "a"], env)
    return re.findall(r"(https://[\w.-]+/)config\.json", said)[:1]


def _downloads(host: TrustedHost, indexes: list[str]) -> list[str]:
    """cargo keeps an index in a folder named HOST-HASH."""
    names = {urlsplit(url).hostname for url in indexes}
    files = (each for each in _files(host) if each.parent.name.rpartition("-")[0] in names)
    documents = (json.loads(file.read_bytes()) for file in files if file.suffix == ".json")
    return [each["dl"] for each in documents if isinstance(each, dict) and is_web(each.get("dl"))]


CARGO = Tool(
    "cargo", "cargo", f"{_CHOICES}|{_LOGINS}|CARGO_HOME", _files, ".cargo/config.toml", _ask
)
