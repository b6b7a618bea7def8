"""Finds the host's Claude Code, and puts it in a box.

Only the program itself can run in a box. A wrapper script or a version manager's shim on PATH
leads to files that the box does not have, so it is passed over for the next choice.
"""

import contextlib
import importlib.util
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.claude.config.documents import encoded, read_document
from claude_box.folders import private_folder, write_atomically
from claude_box.host.programs import find_program
from claude_box.policy.layout import TOOLS, Bind, Grant, Link, Placement
from claude_box.text import tilde

PROGRAM = f"{TOOLS}/bin/claude"
"""Claude Code's path in a box."""

Version = tuple[int, ...]

_PACKAGE = "@anthropic-ai/claude-code"
# The native installer names each file for its version. npm's is `claude.exe` on every system.
_NATIVE_NAME = re.compile(r"claude(\.exe)?|\d+\.\d+\.\d+.*")


class Binary(NamedTuple):
    path: Path
    """With symlinks resolved."""
    package: Path | None = None
    """The npm package around it, when it is a script for Node and needs its neighbours."""

    @property
    def grant(self) -> Grant:
        placements: tuple[Placement, ...] = (Bind(self.path, PROGRAM),)
        if self.package:
            folder = f"{TOOLS}/claude-code"
            placements = (Bind(self.package, folder), Link(PROGRAM, f"{folder}/{self.path.name}"))
        summary = f"Claude Code from {tilde(self.path)}, read-only"
        return Grant("claude-code", summary, placements, path=(f"{TOOLS}/bin",))

    def version(self, cache: Path) -> Version | None:
        """Read the version from the files nearby, or else run `--version` and cache the answer."""
        for text in (self.path.name, _text(self.path.with_name("claude.version"))):
            if found := _parse_version(text):
                return found
        for folder in self.path.parents[:2]:
            manifest = read_document(folder / "package.json")
            if str(manifest.get("name")).startswith(_PACKAGE):
                return _parse_version(str(manifest.get("version")))
        return self._reported_version(cache / "claude-version.json")

    def _reported_version(self, memo: Path) -> Version | None:
        status = self.path.stat()
        identity = f"{self.path}:{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
        if isinstance(text := read_document(memo).get(identity), str):
            return _parse_version(text)
        try:
            text = subprocess.check_output(
                [self.path, "--version"],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                timeout=20,
                errors="replace",
            )
        except (OSError, subprocess.SubprocessError):
            return None
        with contextlib.suppress(OSError):
            private_folder(memo.parent)
            write_atomically(memo, encoded({identity: text}), sync=False)
        return _parse_version(text)


def find_binary(untrusted: tuple[Path, ...]) -> Binary | None:
    """Find `claude` on PATH, or else the one in Anthropic's `claude-agent-sdk` wheel."""
    found = find_program("claude", untrusted)
    return (_identify(found.resolve()) if found else None) or _from_wheel()


def missing_binary(untrusted: tuple[Path, ...]) -> tuple[str, ...]:
    """Say why no usable Claude Code was found, and how to get one."""
    found = find_program("claude", untrusted)
    return (
        f"{tilde(found)} is a wrapper, and a box needs Claude Code itself"
        if found
        else "Claude Code is not installed: no `claude` is on PATH outside the mounts",
        "Install Claude Code, or put the folder that holds its binary first on PATH.",
        "Or install claude-box with its `claude` extra, which brings a copy.",
    )


def _identify(path: Path) -> Binary | None:
    if path.name == "cli.js":
        is_package = read_document(path.with_name("package.json")).get("name") == _PACKAGE
        return Binary(path, path.parent) if is_package else None
    if _NATIVE_NAME.fullmatch(path.name) and _text(path).startswith("\x7fELF"):
        return Binary(path)
    return None


def _from_wheel() -> Binary | None:
    spec = importlib.util.find_spec("claude_agent_sdk")  # Importing it takes most of a second.
    if spec is None or spec.origin is None:
        return None
    return _identify((Path(spec.origin).parent / "_bundled" / "claude").resolve())


def _text(path: Path) -> str:
    """Return the first 64 bytes of a file as text, or nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(64).decode("latin-1")
    except OSError:
        return ""


def _parse_version(text: str) -> Version | None:
    match = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text)
    return tuple(map(int, match.groups())) if match else None
