"""uv's indexes. It has no command that prints its settings, so its files are read as data."""

import re
from pathlib import Path
from typing import Any

from claude_box.host.indexes import toml
from claude_box.host.indexes.pip import default_urls
from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_CHOICES = (
    r"UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS|INDEX_STRATEGY"
    r"|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS)"
)
_LOGINS = r"UV_INDEX_\w+_(USERNAME|PASSWORD)"
_KEYS = (
    *("index-url", "extra-index-url", "find-links", "index-strategy"),
    *("allow-insecure-host", "native-tls", "system-certs"),
)
_INDEX_KEYS = ("name", "url", "default", "explicit", "format")


def _files(host: TrustedHost) -> list[Path]:
    """The one that counts most comes first."""
    if named := host.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    return [each / "uv/uv.toml" for each in (host.config_home, *host.config_dirs, Path("/etc"))]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    top: dict[str, Any] = {}
    pip: dict[str, Any] = {}
    indexes: list[dict[str, Any]] = []
    for file in filter(Path.exists, _files(host)):
        document = toml.read(file)
        _gather(top, document, _KEYS)
        _gather(pip, document.get("pip", {}), _KEYS)
        for index in _tables(document.get("index", [])):
            indexes.append(_gather({}, index, _INDEX_KEYS))

    def config(keep: bool) -> str:
        tables = [("", top), ("[pip]\n", pip), *(("[[index]]\n", each) for each in indexes)]
        return "".join(head + toml.settings(table, keep) for head, table in tables if table)

    env = host.variables(f"{_CHOICES}|{_LOGINS}")
    bare_env = {name: without_logins(text) for name, text in host.variables(_CHOICES).items()}
    words = [word for table in (top, pip, *indexes) for v in table.values() for word in _list(v)]
    words += re.findall(r"https?://[^\s,]+", " ".join(bare_env.values()))
    configured = list(filter(is_web, words))
    replaces_default = (
        "index-url" in top
        or any(index.get("default") for index in indexes)
        or bool(env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL"))
    )
    # uv's default index is pip's, and only pip knows the host that it serves files from.
    default = default_urls(host) if host.program("uv") else []
    names_default = any(url.rstrip("/") in default for url in configured)
    return Setup(
        urls=configured + (default if names_default or not replaces_default else []),
        configured=configured,
        config=config(logins),
        env=env if logins else bare_env,
        has_login=env != bare_env or config(True) != config(False),
    )


def _tables(value: object) -> list[dict[str, Any]]:
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise ValueError
    return value


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _gather(into: dict[str, Any], table: object, keys: tuple[str, ...]) -> dict[str, Any]:
    """Merge settings as uv does: lists add up, and the first single value wins."""
    for key, value in _tables([table])[0].items():
        if key in keys and isinstance(value, list):
            kept = [each for each in value if key != "find-links" or is_web(each)]
            into[key] = [*_list(into.get(key, [])), *kept]
        elif key in keys:
            into.setdefault(key, value)
    return into


UV = Tool("uv", "uv", f"{_CHOICES}|{_LOGINS}|UV_CONFIG_FILE", _files, ".config/uv/uv.toml", _ask)
