"""Gathers what the programs on a PATH need in order to run, and nothing that lies beside it."""

import os
from pathlib import Path

from claude_box.host.installations import is_project, manager_parts, prefix_parts
from claude_box.host.links import read_if_clear, trace
from claude_box.host.untrusted import names_in, read_start
from claude_box.policy.layout import TOOLS, Bind, Link, Placement, is_within

MAX_PARTS = 400
"""Each is a mount, and a box starts more slowly with every one."""

SYSTEM = ("/usr", "/bin", "/sbin", "/nix/store", "/gnu/store")
"""Every bubblewrap box has these."""

_SHARED_AREAS = ("/opt", "/home/linuxbrew")


class ToolFinder:
    def __init__(self, home: Path, closed: tuple[Path, ...], given: tuple[str, ...]) -> None:
        """Take nothing in, above or by way of a `closed` folder. The box already has `given`."""
        self._given = {*SYSTEM, *given}
        self._home, self._closed = str(home), closed
        self._homes = (self._home, os.path.realpath(home))
        self._parts: dict[str, None] = {}
        self._links: dict[str, Link] = {}
        self._seen: set[str] = set()
        self.roots: dict[str, None] = {}
        """The folders that parts were taken from."""
        self.projects: dict[str, None] = {}
        """Those that were left out."""
        self.is_full = False

    @property
    def placements(self) -> tuple[Placement, ...]:
        binds = [
            Bind(Path(os.path.realpath(part)), part)
            for part in self._parts
            if not self.has(os.path.dirname(part))
        ]
        links = [link for link in self._links.values() if not self.has(link.target)]
        return (*binds, *links)

    def has(self, path: str) -> bool:
        """Tell whether the box has a path, which must have no symlink in it."""
        while path not in self._parts and path not in self._given:
            path = path.rpartition("/")[0]
            if not path:
                return False
        return True

    def add_entry(self, entry: str) -> str | None:
        """Take a folder of PATH. Returns where it is in the box, or None if it is left out."""
        folder = self._reach(entry)
        if folder is None or not os.path.isdir(folder):
            return None
        if any(is_within(folder, system) for system in SYSTEM):
            if folder == "/usr/local/bin":  # Where what is installed in /opt gets its link.
                self._follow_links(folder)
            return folder
        if not self._take_installation(folder) and not self._take_programs(folder):
            return None
        self._follow_links(folder)
        return folder

    def add_part(self, path: str, root: str) -> None:
        """Take a file or folder that is known to hold nothing but tools."""
        end = self._reach(path)
        if end is None or self.has(end) or not os.path.exists(end):
            return
        # A part that is a link counts only if it leads to another place in the same installation.
        within = self._reach(root)
        if within is not None and end != within and is_within(end, within):
            self._bind(end, within)

    def _bind(self, part: str, root: str) -> None:
        real = os.path.realpath(part)
        if len(self._parts) >= MAX_PARTS:
            self.is_full = True
        elif not any(is_within(str(folder), real) for folder in self._closed):
            self._parts[part] = self.roots[root] = None

    def read(self, path: str) -> bytes:
        return read_if_clear(path, self._closed, 1 << 16)

    def _reach(self, path: str) -> str | None:
        """Return where a path ends, if a box may have it, and keep the links on its way."""
        route = trace(path, self._home)
        if route is None or route.touches(self._closed) or is_within(route.end, TOOLS):
            return None
        if not (self._area(route.end) or self.has(route.end)):
            return None
        for link in route.links:
            if self._area(link.target):
                self._links[link.target] = link
        return route.end

    def _area(self, path: str) -> str | None:
        areas = (*self._homes, *_SHARED_AREAS)
        return next((area for area in areas if path != area and is_within(path, area)), None)

    def _above(self, path: str) -> list[str]:
        """The folder and its parents, as far as they lie below the home or /opt."""
        folders = []
        while self._area(path) and path not in self._homes:
            folders.append(path)
            path = os.path.dirname(path)
        return folders

    def _in_project(self, folder: str) -> bool:
        for each in self._above(folder):
            if manager_parts(each):
                return False
            if is_project(each):
                self.projects[each] = None
                return True
        return False

    def _take_installation(self, folder: str) -> bool:
        """Take what a folder of programs belongs to. True if that includes the folder."""
        if self.has(folder) or self._in_project(folder):
            return self.has(folder)
        for root in self._above(folder):
            for part in manager_parts(root):
                self.add_part(part, root)
        prefix, name = os.path.split(folder)
        if "/node_modules/" in folder:
            top = folder.partition("/node_modules/")[0]
            self.add_part(f"{top}/node_modules", top)
        elif name in ("bin", "sbin", "condabin") and self._is_prefix(prefix):
            for part in prefix_parts(prefix):
                self.add_part(part, prefix)
        return self.has(folder)

    def _is_prefix(self, folder: str) -> bool:
        """`~/.local` looks like one, but its `share` has every application's data."""
        return bool(self._above(folder)) and folder not in (f"{h}/.local" for h in self._homes)

    def _take_programs(self, folder: str) -> bool:
        """Take only the programs from a folder such as `~/bin`, which may hold anything."""
        if not self._above(folder) or self._in_project(folder):
            return False
        paths = [f"{folder}/{name}" for name in names_in(folder)]
        programs = [path for path in paths if _is_program(path)]
        files = [path for path in programs if not os.path.islink(path)]
        if programs and programs == paths:
            self._bind(folder, folder)
        else:
            for file in files:
                self.add_part(file, folder)
        for file in files:
            self._follow_interpreter(file)
        return bool(programs)

    def _follow_links(self, folder: str) -> None:
        if folder in self._seen:
            return
        self._seen.add(folder)
        for path in (f"{folder}/{name}" for name in names_in(folder)):
            if os.path.islink(path):
                near = os.path.normpath(os.path.join(folder, os.readlink(path)))
                # Homebrew and conda have thousands of links that stay within the installation.
                if not (self.has(folder) and self.has(near)) or near.startswith("/usr/local/"):
                    self._take_program(path)

    def _follow_interpreter(self, script: str) -> None:
        start = read_start(script, 256) or b""
        if start.startswith(b"#!") and (words := start[2:].partition(b"\n")[0].split()):
            interpreter = os.fsdecode(words[0])
            if self._area(interpreter):
                # A virtualenv's python is a link, and needs the folder that it is in as well.
                if (folder := self._reach(os.path.dirname(interpreter))) is not None:
                    self._take_installation(folder)
                self._take_program(interpreter)

    def _take_program(self, path: str) -> None:
        if not _is_program(path) or (file := self._reach(path)) is None:
            return
        folder = os.path.dirname(file)
        if not self._above(folder):
            return
        if self._take_installation(folder):
            self._follow_links(folder)
        elif not self._in_project(folder):
            self.add_part(file, folder)


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
