"""Reads the user's own opencode settings and keys on the host."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.host.untrusted import read_start
from claude_box.policy.plan import Plan
from claude_box.text import tilde

_LARGEST = 1 << 20
_NAMES = ("opencode.json", "opencode.jsonc")
# A string is matched first, so that nothing in one is taken for a comment.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT, _LAST_COMMA = rf"(?s){_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", rf"{_STRING}|,(?=\s*+[}}\]])"

Document = Mapping[str, object]


class HostConfig:
    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        self._plan, self._environ = plan, environ
        self.folder = Path(environ.get("XDG_CONFIG_HOME") or plan.home / ".config") / "opencode"
        data = Path(environ.get("XDG_DATA_HOME") or plan.home / ".local/share")
        self.logins = data / "opencode/auth.json"

    def setting(self, *keys: str) -> object:
        """Look a value up in the user's settings. Raises BoxError if a file cannot be parsed."""
        found = (at(read_document(file), *keys) for file in reversed([*self._files()]))
        return next((value for value in found if value is not None), None)

    def text(self, *keys: str) -> str:
        """Return a setting with its `{env:NAME}` and `{file:PATH}` filled in."""
        value = self.setting(*keys)
        return re.sub(
            r"\{(env|file):([^}]+)\}", self._fill, value if isinstance(value, str) else ""
        )

    def names(self) -> list[str]:
        return list(dict.fromkeys(key for file in self._files() for key in read_document(file)))

    def project_model(self) -> str:
        """A box could have written these files, so nothing in them is filled in."""
        folders = (self._plan.workspace.source / each for each in (".opencode", "."))
        files = (folder / name for folder in folders for name in reversed(_NAMES))
        models = (read_document(file, follow=False).get("model") for file in files)
        return next((model for model in models if isinstance(model, str)), "")

    def _files(self) -> Iterator[Path]:
        yield from (self.folder / name for name in ("config.json", *_NAMES))
        yield from map(Path, filter(None, [self._environ.get("OPENCODE_CONFIG")]))

    def _fill(self, found: re.Match[str]) -> str:
        if found[1] == "env":
            return self._environ.get(found[2], "")
        file = os.path.realpath(self.folder / os.path.expanduser(found[2]))
        return (read_start(file, _LARGEST) or b"").decode(errors="replace").strip()


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def read_document(file: Path, *, follow: bool = True) -> Document:
    """Read JSON that may have comments and trailing commas. A missing file is empty."""
    content = read_start(os.path.realpath(file) if follow else str(file), _LARGEST) or b""
    text = content.decode("utf-8-sig", errors="replace")
    for extra in (_COMMENT, _LAST_COMMA):
        text = re.sub(extra, lambda found: found[1] or " ", text)
    try:
        value = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise BoxError(f"{tilde(file)} is not a JSON object of at most {_LARGEST >> 20} MiB")
    return value
