"""Finds an agent's program on the host, and puts it in a box.

Only the program itself can run there. A wrapper script or a version manager's shim leads to files
that the box does not have.
"""

import json
from pathlib import Path
from typing import NamedTuple

from claude_box.host.untrusted import read_start
from claude_box.policy.layout import TOOLS, Bind, Grant, Link, Placement
from claude_box.text import tilde

_LARGEST_MANIFEST = 1 << 20


class Program(NamedTuple):
    path: Path
    """With symlinks resolved."""
    folder: Path | None = None
    """A folder above it that has to come along, such as its npm package."""
    version: str | None = None

    def grant(self, name: str, title: str) -> Grant:
        placements: tuple[Placement, ...] = (Bind(self.path, path_in_box(name)),)
        if self.folder:
            folder = f"{TOOLS}/{name}"
            program = f"{folder}/{self.path.relative_to(self.folder)}"
            placements = (Bind(self.folder, folder), Link(path_in_box(name), program))
        summary = f"{title} from {tilde(self.path)}, read-only"
        return Grant(name, summary, placements, path=(f"{TOOLS}/bin",))


def path_in_box(name: str) -> str:
    return f"{TOOLS}/bin/{name}"


def is_native(path: Path) -> bool:
    return read_start(str(path), 4) == b"\x7fELF"


def in_package(path: Path, package: str) -> Program | None:
    """Return the program with its folder, if it is part of the npm package of this name."""
    for folder in path.parents[:6]:
        try:
            manifest = json.loads(
                read_start(str(folder / "package.json"), _LARGEST_MANIFEST) or b"{}"
            )
        except (ValueError, RecursionError):
            continue
        if isinstance(manifest, dict) and manifest.get("name") == package:
            return Program(path, folder, str(manifest.get("version", "")) or None)
    return None
