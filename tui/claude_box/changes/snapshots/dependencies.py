"""Decides which folders hold only what a tool downloaded or built, and can make again."""

import os
from collections.abc import Container
from pathlib import Path

from claude_box.host.git.repository import Tracking
from claude_box.host.untrusted import read_start

_NAMES = frozenset(
    {"node_modules", "bower_components", ".pnpm-store", "site-packages", "__pypackages__"}
    | {"__pycache__", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox", ".nox", ".gradle"}
    | {".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".dart_tool", ".zig-cache"}
)
_NAMES_IF_IGNORED = frozenset(
    {"build", "dist", "target", "out", "obj", "_build", ".build", "vendor", "deps", "Pods"}
)
"""People give these names to their own work too."""
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
_MOST_IGNORE_BYTES = 1 << 20


def could_be_dependencies(name: str, names_inside: Container[str]) -> bool:
    """A quick test by names alone, which every folder of `is_dependencies` passes."""
    return name in _NAMES or name in _NAMES_IF_IGNORED or _has_marker(names_inside)


def is_dependencies(top: Path, path: str, names_inside: Container[str], tracking: Tracking) -> bool:
    """Judges the folder at `path` below `top`. One that git tracks files in is the user's."""
    name = os.path.basename(path)
    is_generated = name in _NAMES or _has_marker(names_inside)
    if not (is_generated or (name in _NAMES_IF_IGNORED and _is_ignored(top, path))):
        return False
    return not tracking.holds(f"{top}/{path}", is_folder=True)


def _has_marker(names: Container[str]) -> bool:
    return any(map(names.__contains__, _MARKERS))


def _is_ignored(top: Path, path: str) -> bool:
    parts, name = path.split("/"), os.path.basename(path)
    for depth in reversed(range(len(parts))):
        content = read_start(os.path.join(top, *parts[:depth], ".gitignore"), _MOST_IGNORE_BYTES)
        lines = (content or b"").decode("utf-8-sig", errors="replace").splitlines()
        if not (naming := [line for line in lines if name in line]):
            continue
        from pathspec import GitIgnoreSpec  # It is slow to import, and few launches get here.

        try:
            spec = GitIgnoreSpec.from_lines(naming)
        except ValueError:
            continue
        if (verdict := spec.check_file("/".join(parts[depth:]) + "/").include) is not None:
            return verdict
    return False
