"""yarn's registries. Version 1 also reads npm's settings; later ones have only their own file."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_CHOICES = r"YARN_(REGISTRY|NPM_REGISTRY_SERVER|UNSAFE_HTTP_WHITELIST)"
_LOGINS = r"YARN_NPM_(AUTH_TOKEN|AUTH_IDENT|ALWAYS_AUTH)"
_NPM = r"(?i:npm_config_registry)"
_REGISTRY = re.compile(r"""^"?((?:@[^\s"]+:)?registry)"?[ \t]+"?([^\s"]+)""", re.M)
_KEYS = ("npmRegistryServer", "unsafeHttpWhitelist")
_LOGIN_KEYS = ("npmAuthToken", "npmAuthIdent", "npmAlwaysAuth")


def _files(host: TrustedHost) -> list[Path]:
    return [host.home / name for name in (".yarnrc", ".yarnrc.yml", ".npmrc")]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    old, new, npm = (each.read_text("utf-8-sig") if each.exists() else "" for each in _files(host))
    classic = "".join(f'"{key}" "{url}"\n' for key, url in _REGISTRY.findall(old) if is_web(url))
    document = _parsed(new)
    bare, whole = (_kept(document, keys, host) for keys in (_KEYS, (*_KEYS, *_LOGIN_KEYS)))
    env = host.variables(f"{_CHOICES}|{_LOGINS}")
    bare_env = {name: without_logins(value) for name, value in host.variables(_CHOICES).items()}
    config, bare_config = (json.dumps(each, indent=1) if each else "" for each in (whole, bare))
    bare_config = re.sub(r'[^"]+', lambda text: without_logins(text[0]), bare_config)
    bare_classic = re.sub(r'[^"]+', lambda text: without_logins(text[0]), classic)
    texts = " ".join((bare_classic, bare_config, *bare_env.values()))
    configured = re.findall(r'https?://[^\s"]+', texts)
    return Setup(
        configured or _default(host, npm),
        configured,
        config if logins else bare_config,
        env if logins else bare_env,
        (config, classic, env) != (bare_config, bare_classic, bare_env),
        {".yarnrc": classic if logins else bare_classic} if classic else {},
    )


def _default(host: TrustedHost, npmrc: str) -> list[str]:
    """Version 1 uses a host of its own wherever npm would use its default."""
    yarn = host.program("yarn")
    if yarn is None or host.variables(_NPM) or re.search(r"^\s*registry\s*=", npmrc, re.M):
        return []
    for key in ("registry", "npmRegistryServer"):
        with contextlib.suppress(OSError):  # It may be corepack's link to a yarn never downloaded.
            env = {"COREPACK_ENABLE_NETWORK": "0", "YARN_IGNORE_PATH": "1"}
            if is_web(url := host.output([str(yarn), "config", "get", key], env).strip()):
                return [url]
    return []


def _parsed(text: str) -> object:
    if not text:
        return {}
    import yaml

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError):
        raise ValueError from None


def _kept(table: object, keys: tuple[str, ...], host: TrustedHost) -> dict[str, Any]:
    def filled(value: object) -> object:
        if not isinstance(value, str):
            return list(map(str, value)) if isinstance(value, list) else bool(value)
        variable = r"\$\{(\w+)(?::?-([^}]*))?\}"
        return re.sub(variable, lambda name: host.environ.get(name[1]) or name[2] or "", value)

    def settings(each: object) -> dict[str, Any]:
        return (
            {k: filled(v) for k, v in each.items() if k in keys} if isinstance(each, dict) else {}
        )

    kept = settings(table)
    for section in ("npmScopes", "npmRegistries"):
        entries = table.get(section) if isinstance(table, dict) else None
        if isinstance(entries, dict):
            named = {str(name): found for name, v in entries.items() if (found := settings(v))}
            kept |= {section: named} if named else {}
    return kept


YARN = Tool("yarn", "yarn", f"{_CHOICES}|{_LOGINS}|{_NPM}", _files, ".yarnrc.yml", _ask)
