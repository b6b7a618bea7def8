"""Go's module proxies and its checksum database."""

import json
import re
from pathlib import Path

from claude_box.host.indexes.tool import Setup, Tool, TrustedHost, is_web, without_logins

_CHOICES = r"GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB|INSECURE|VCS|TOOLCHAIN)"


def _files(host: TrustedHost) -> list[Path]:
    named = host.environ.get("GOENV")
    return [] if named == "off" else [Path(named or host.config_home / "go/env")]


def _ask(host: TrustedHost, logins: bool) -> Setup:
    text = "\n".join(file.read_text("utf-8-sig") for file in _files(host) if file.exists())
    pairs = (line.strip().partition("=") for line in text.splitlines())
    chosen = {name: value for name, _, value in pairs if value and re.fullmatch(_CHOICES, name)}
    chosen |= {name: value for name, value in host.variables(_CHOICES).items() if value}
    bare = {name: _without_logins(value) for name, value in chosen.items()}
    defaults = {}
    if go := host.program("go"):
        # Otherwise even this command may download another toolchain.
        env = {"GOENV": "off", "GOTOOLCHAIN": "local"}
        defaults = json.loads(host.output([str(go), "env", "-json", "GOPROXY", "GOSUMDB"], env))
    config = "".join(f"{name}={value}\n" for name, value in (chosen if logins else bare).items())
    return Setup(_urls(defaults | bare), _urls(bare), config, has_login=bare != chosen)


def _without_logins(value: str) -> str:
    """Go takes a proxy without a scheme too."""
    items = (re.sub(r"^[^/@]*@", "", item) for item in re.split(r"([,|])", value))
    return "".join(map(without_logins, items))


def _urls(settings: dict[str, str]) -> list[str]:
    places = re.split(r"[,|]", settings.get("GOPROXY", ""))
    # The database is `NAME`, `NAME+KEY` or `NAME+KEY URL`.
    places += [word.partition("+")[0] for word in settings.get("GOSUMDB", "").split()[-1:]]
    named = (each.strip() for each in places if re.search(r"[.:]", each))  # Not `direct` or `off`.
    return list(filter(is_web, (each if ":/" in each else f"https://{each}" for each in named)))


GO = Tool("go", "go", f"{_CHOICES}|GOENV", _files, ".config/go/env", _ask)
