"""Reads the user's own opencode settings and keys on the host.

A file that a box could have written is not read, since it could send the key elsewhere.
"""

import contextlib
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.host import dotenv, jsonc
from claude_box.host.links import is_clear_of, read_if_clear
from claude_box.host.untrusted import read_start
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.text import tilde

_LARGEST = 1 << 20
_NAMES = ("opencode.jsonc", "opencode.json")
"""Here and below, the file that wins comes first."""

Document = Mapping[str, object]


class HostConfig:
    """Whatever reads a file of the user's raises BoxError if it cannot be parsed."""

    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        self._workspace, self._untrusted = plan.workspace.source, untrusted_folders(plan.mounts)
        self._environ = environ
        self.folder = Path(environ.get("XDG_CONFIG_HOME") or plan.home / ".config") / "opencode"
        data = Path(environ.get("XDG_DATA_HOME") or plan.home / ".local/share")
        self.logins_file = data / "opencode/auth.json"
        named = map(Path, filter(None, [environ.get("OPENCODE_CONFIG")]))
        self._files = [*named, *(self.folder / name for name in (*_NAMES, "config.json"))]

    @cached_property
    def logins(self) -> Document:
        return self._document(self.logins_file)

    @cached_property
    def settings(self) -> list[Document]:
        return [self._document(file) for file in self._files]

    def setting(self, *keys: str) -> object:
        found = (at(document, *keys) for document in self.settings)
        return next((value for value in found if value is not None), None)

    def text(self, *keys: str) -> str:
        """Return a setting with its `{env:NAME}` and `{file:PATH}` filled in."""
        value = self.setting(*keys)
        text = value if isinstance(value, str) else ""
        return re.sub(r"\{(env|file):([^}]+)\}", self._fill, text)

    def read(self, file: Path) -> bytes:
        return read_if_clear(file, self._untrusted, _LARGEST)

    def in_mounts(self) -> list[Path]:
        files = (*self._files, self.logins_file, self.folder / "AGENTS.md")
        return [f for f in files if os.path.exists(f) and not is_clear_of(f, self._untrusted)]

    def project_model(self) -> str:
        """Nothing is filled in here. opencode itself reports a project's broken file."""
        for file in (self._workspace / sub / name for sub in (".opencode", ".") for name in _NAMES):
            with contextlib.suppress(ValueError):
                document = jsonc.parse(dotenv.decode(read_start(str(file), _LARGEST) or b""))
                if isinstance(model := at(document, "model"), str) and "{" not in model:
                    return model
        return ""

    def _document(self, file: Path) -> Document:
        with contextlib.suppress(ValueError):
            if isinstance(document := jsonc.parse(dotenv.decode(self.read(file))), dict):
                return document
        raise BoxError(f"{tilde(file)} is not a JSON object of at most {_LARGEST >> 20} MiB")

    def _fill(self, found: re.Match[str]) -> str:
        if found[1] == "env":
            return self._environ.get(found[2], "")
        return dotenv.decode(self.read(self.folder / os.path.expanduser(found[2]))).strip()


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
