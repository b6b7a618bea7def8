"""Finds and rewrites the host paths in settings, whichever settings hold them."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Settings = TypeVar("Settings")


def with_paths(settings: Settings, change: Callable[[Path], Path]) -> Settings:
    """Returns a profile, or one of its values, with `change` applied to every path in it."""
    changed: Settings = _changed(settings, change)
    return changed


def paths_in(settings: object) -> list[Path]:
    found: list[Path] = []

    def note(path: Path) -> Path:
        found.append(path)
        return path

    _changed(settings, note)
    return found


def portable(path: Path, workspace: Path) -> Path:
    """Makes a path in or beside the workspace relative, so that it holds in another checkout."""
    if path.is_relative_to(workspace):
        return path.relative_to(workspace)
    if workspace.parent in path.parents and workspace.parent != workspace.parent.parent:
        beside = path.relative_to(workspace.parent)
        if not beside.parts[0].startswith("."):  # `~/.cargo` belongs to the home, not the project.
            return ".." / beside
    return path


def _changed(value: Any, change: Callable[[Path], Path]) -> Any:
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_changed(item, change) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (each.name for each in dataclasses.fields(value) if each.compare)
        return dataclasses.replace(value, **{n: _changed(getattr(value, n), change) for n in names})
    return value
