"""Finds where a session could start: recent projects, nearby repositories, and profiles."""

import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from claude_box.config.loading import open_profiles
from claude_box.config.project_files import ProjectFiles
from claude_box.folders import Folders
from claude_box.launch.last_launch import last_launch, launch_times
from claude_box.store.sessions import Store
from claude_box.text import age, tilde

_DEEPEST = 4
_MOST_FOLDERS = 5000
_MOST_SECONDS = 2
_NEVER_PROJECTS = ("/tmp", "/var/tmp", "/mnt", "/media", "/opt", "/srv")
_DEPENDENCIES = ("node_modules", "venv", "site-packages", "vendor")


class Place(NamedTuple):
    kind: str
    name: str
    detail: str = ""
    folder: Path | None = None
    """None for a profile."""


def is_project(folder: Path, folders: Folders) -> bool:
    """Any folder counts, except the home and those that only hold projects, such as `~/code`."""
    if Path.home().resolve().is_relative_to(folder.resolve()):
        return False
    if any(map(_is_repository, (folder, *folder.parents))):
        return True
    if ProjectFiles(folders, folder).any_exist() or last_launch(folder, folders):
        return True
    return str(folder) not in _NEVER_PROJECTS and not any(map(_is_repository, _children(folder)))


def recent_projects(folders: Folders) -> list[Place]:
    times = launch_times(folders)
    for record in Store(folders).list():
        if record.workspace and record.mounts:
            folder = Path(record.workspace)
            times[folder] = max(times.get(folder, 0), record.started)
    return [
        Place("recent", tilde(folder), f"{age(time.time() - when)} ago", folder)
        for folder, when in sorted(times.items(), key=lambda pair: -pair[1])
        if os.path.isdir(folder)
    ]


def profiles(folders: Folders) -> list[Place]:
    listed = sorted(open_profiles(folders).list(), key=lambda each: each.builtin)
    return [Place("profile", each.name, each.description) for each in listed]


def nearby_repositories(here: Path) -> Iterator[Place]:
    """Looks below this folder and the home, nearest first, for a bounded time. It runs no git."""
    home, deadline = Path.home(), time.monotonic() + _MOST_SECONDS
    waiting = deque((each, 0) for each in dict.fromkeys((here, home)))
    seen = {here, home}
    while waiting and len(seen) < _MOST_FOLDERS and time.monotonic() < deadline:
        folder, depth = waiting.popleft()
        for child in (each for each in _children(folder) if each not in seen):
            seen.add(child)
            if _is_repository(child):
                yield Place("repository", tilde(child), folder=child)
            elif depth + 1 < _DEEPEST:
                waiting.append((child, depth + 1))


def _is_repository(folder: Path) -> bool:
    """A home that is a repository of dotfiles does not make all below it one project."""
    return folder != Path.home() and os.path.lexists(folder / ".git")


def _children(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            names = [
                entry.name
                for entry, _ in zip(entries, range(_MOST_FOLDERS), strict=False)
                if entry.is_dir(follow_symlinks=False)
                and entry.name[0] != "."
                and entry.name not in _DEPENDENCIES
            ]
    except OSError:
        return []
    return [folder / name for name in sorted(names, key=str.casefold)]
