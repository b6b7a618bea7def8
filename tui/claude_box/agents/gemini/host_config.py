"""Reads the user's own Gemini CLI set-up: the key, the preferences, and what a box leaves out.

A file that a box could have written is not read, since it could send the key elsewhere.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from claude_box.host import dotenv, jsonc
from claude_box.host.links import read_if_clear
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan

LARGEST_FILE = 1 << 20
_SYSTEM_SETTINGS = "/etc/gemini-cli/settings.json"
# None of these runs a program, names a file of the host's or holds a secret.
_PREFERENCES = (
    r"(ui|model|output)\..*|context\.(fileName|fileFiltering\.(respect|enable).*)"
    r"|general\.(vimMode|preferredEditor|maxAttempts|enableNotifications|sessionRetention\..*)"
    r"|tools\.(core|exclude)"
)
_MEANINGLESS_IN_A_BOX = (
    r"\$schema|security\.(auth|folderTrust)\..*|(ide|privacy)\..*|.*AutoUpdate.*"
)
_FOLDERS = ("agents", "commands", "extensions", "policies", "skills", "keybindings.json")

Settings = dict[tuple[str, ...], object]
"""Each value that is no object, by the keys that lead to it."""


class HostConfig:
    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        self._home = Path(environ.get("GEMINI_CLI_HOME") or plan.home)
        self.folder = self._home / ".gemini"
        self._shell, self._untrusted = environ, untrusted_folders(plan.mounts)

    @cached_property
    def variables(self) -> dict[str, str]:
        """The shell's, over those of the user's first dotenv file, as Gemini CLI reads them."""
        content = self._read(self.folder / ".env") or self._read(self._home / ".env")
        stored = dotenv.assignments(dotenv.decode(content))
        return {name: each.value for name, each in stored.items()} | dict(self._shell)

    @cached_property
    def settings(self) -> Settings | None:
        """None if the file is there and is not valid."""
        return parse_settings(self._read(self.folder / "settings.json"))

    @property
    def sign_in(self) -> object:
        """The way of signing in that the user has chosen, by Gemini CLI's name for it."""
        return (self.settings or {}).get(("security", "auth", "selectedType"))

    @property
    def preferences(self) -> Settings:
        given = (self.settings or {}).items()
        return {keys: value for keys, value in given if re.fullmatch(_PREFERENCES, ".".join(keys))}

    @property
    def instructions(self) -> bytes:
        return self._read(self.folder / "GEMINI.md")

    def left_out(self) -> Iterator[str]:
        """Name each part of the set-up that a box does not get."""
        if self.settings is None:
            yield "settings.json, which is not valid JSON"
        known = f"{_PREFERENCES}|{_MEANINGLESS_IN_A_BOX}"
        others = (keys for keys in self.settings or () if not re.fullmatch(known, ".".join(keys)))
        yield from dict.fromkeys(".".join(keys[:2]) for keys in others)
        yield from (name for name in _FOLDERS if _has_content(self.folder / name))
        for name in ("settings.json", "GEMINI.md", ".env"):
            if _has_content(self.folder / name) and not self._read(self.folder / name):
                yield f"{name}, which is unreadable or lies in a mount"
        if re.search(rb"(?m)(^|\s)@[\w./~-]+\.md\b", self.instructions):
            yield "the files that GEMINI.md imports"
        system = self._shell.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_SETTINGS
        if os.path.exists(system):
            yield system

    def _read(self, path: Path) -> bytes:
        return read_if_clear(path, self._untrusted, LARGEST_FILE)


def parse_settings(content: bytes) -> Settings | None:
    """Read JSON that may have comments. None if it is not valid."""
    try:
        document = jsonc.parse(dotenv.decode(content))
        return dict(_leaves((), document)) if isinstance(document, dict) else None
    except (ValueError, RecursionError):
        return None


def _leaves(keys: tuple[str, ...], value: object) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves((*keys, key), inner)
    else:
        yield keys, value


def _has_content(path: Path) -> bool:
    try:
        return bool(os.listdir(path) if path.is_dir() else path.stat().st_size)
    except OSError:
        return False
