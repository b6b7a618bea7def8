"""Gives a box the files that the user's hooks and servers name, read-only and at their own paths.

| A command names                    | The box gets                                       |
|------------------------------------|----------------------------------------------------|
| a script                           | it, and the files beside it that its text names    |
| a script in a package, or a plugin | that folder, less its secret-shaped files and .git |
| any other file or folder           | nothing, unless the user has agreed to that path   |

A file with a token in it, and any other in the home that a script names, also needs the user's
agreement. What lies in a mount is reached through the mount, so that its guards hold.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from claude_box.agents.claude.setup.secret_files import has_token, is_secret, text_of
from claude_box.host.links import trace
from claude_box.host.untrusted import names_in, read_start
from claude_box.policy.layout import Bind, Link, Placement, is_within
from claude_box.policy.mounts import Mount, untrusted_folders
from claude_box.text import tilde

MAX_SEARCHED = 5000
"""The entries of one folder that are searched for secrets. A larger folder must be agreed to."""
MAX_SCRIPTS = 64
"""The files that one part can reach by one script's naming the next."""

_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")
_MANIFESTS = ("package.json", "pyproject.toml", "deno.json", "pyvenv.cfg", "requirements.txt")
_DEPENDENCIES = ("node_modules", ".venv", "venv", "lib64", "site-packages", "__pycache__")
_NOT_GIVEN = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev", "/proc", "/sys", "/run")
_SHARED = ("/tmp", "/var/tmp", "/opt/claude-box", "/workspace", "/mnt")


class Surroundings(NamedTuple):
    home: Path
    config: Path
    """The host's config folder of Claude Code."""
    own: tuple[Path, ...]
    """claude-box's folders, resolved."""
    path: tuple[str, ...]
    """The folders on the host's PATH."""
    mounts: Sequence[Mount] = ()
    placed: tuple[str, ...] = ()
    """The paths at which the box has the user's skills and the like already."""


class Files:
    """Gathers the placements for one part. The two functions ask whether the user has agreed."""

    def __init__(
        self, around: Surroundings, token: Callable[[str], bool], data: Callable[[str], bool]
    ) -> None:
        self._around, self._token, self._data = around, token, data
        self._closed = untrusted_folders(around.mounts)
        self._seen: set[str] = set()
        self.placements: list[Placement] = []
        self.code: list[str] = []
        """The scripts and packages that were taken, for the user to read."""

    def take(self, path: str, *, is_package: bool = False) -> bool:
        """Take a path that a command names. False if the command cannot run for want of a yes."""
        path = os.path.normpath(path)
        if (real := self._reach(path)) is None:
            return True
        if os.path.isdir(real):
            is_package = is_package or _is_package(real)
            return self._take_folder(path, real, is_code=is_package) or not is_package
        if not _is_script(real):
            if self._data(tilde(path)):
                self.placements.append(Bind(Path(real), path))
            return True
        if os.path.dirname(path) in self._around.path and (real != path or _is_compiled(real)):
            return True  # An installed program: the toolchains bring it, with what it needs.
        if package := self._package_of(path):
            return self._is_allowed(path, real) and self.take(package, is_package=True)
        return self._take_script(path, real)

    def _reach(self, path: str) -> str | None:
        """Resolve a path, or return None if the box has it already or must never get it."""
        around, route = self._around, trace(path)
        if route is None or not os.access(route.end, os.R_OK):
            return None
        if path in (f"{around.home}/.claude.json", f"{around.config}/settings.json"):
            return None  # The box has its own.
        is_at_home = is_within(path, str(around.home))
        if path in _SHARED or (not is_at_home and any(is_within(path, s) for s in _NOT_GIVEN)):
            return None
        spellings = (*self._closed, *(m.spelled for m in around.mounts if m.spelled))
        had = (*around.placed, *map(str, spellings), *(m.target for m in around.mounts))
        if any(is_within(path, folder) for folder in had):
            return None
        if route.touches(self._closed):
            if any(is_within(route.end, str(folder)) for folder in self._closed):
                self.placements.append(Link(path, route.end))
            return None
        private = (around.home, around.config, *around.own, *self._closed)
        if any(is_within(os.path.realpath(each), route.end) for each in private):
            return None
        is_own = any(is_within(route.end, str(folder)) for folder in around.own)
        is_ordinary = os.path.isfile(route.end) or os.path.isdir(route.end)
        return route.end if is_ordinary and not is_own else None

    def _package_of(self, script: str) -> str | None:
        for folder in islice(Path(script).parents, 3):
            if folder in (self._around.home, self._around.config):
                break
            if _is_package(str(folder)) and self._reach(str(folder)):
                return str(folder)
        return None

    def _is_allowed(self, path: str, real: str) -> bool:
        return not has_token(real, is_script=_is_script(real)) or self._token(tilde(path))

    def _take_script(self, path: str, real: str) -> bool:
        if not self._is_allowed(path, real):
            return False
        if path not in self._seen and len(self._seen) < MAX_SCRIPTS:
            self._seen.add(path)
            self.placements.append(Bind(Path(real), path))
            self.code.append(tilde(path))
            if _is_script(real):
                self._take_named_by(path, real)
        return True

    def _take_named_by(self, script: str, real: str) -> None:
        """Take what a script sources, imports or reads, as far as its text shows."""
        text, home = text_of(real), self._around.home
        for rest in re.findall(r"(?:~|\$HOME|\$\{HOME\})\"?(/[\w./-]+)", text):
            path = os.path.normpath(f"{home}{rest}")
            if _is_script(path) and (found := self._reach(path)):
                self._take_script(path, found)
            elif os.path.isfile(path) and not is_secret(os.path.realpath(path)):
                self.take(path)  # A hook names secrets too, to keep the agent from them.
        words = set(re.findall(r"[\w.-]+", text))
        imported = set(re.findall(r"(?:import|from) +(\w+)|([\w-]+)/|\./([\w-]+)", text))
        stems = {stem for groups in imported for stem in groups if stem}
        here = os.path.dirname(script)
        private = {os.path.realpath(each) for each in (home, self._around.config)}
        for folder in dict.fromkeys((here, os.path.dirname(real))):
            for name in names_in(folder):
                source, (stem, suffix) = f"{folder}/{name}", os.path.splitext(name)
                is_named = name in words or (stem in stems and suffix in ("", *_SUFFIXES))
                if not is_named or (found := self._reach(source)) is None:
                    continue
                if os.path.realpath(folder) in private and not _is_script(found):
                    continue
                if os.path.isfile(found):
                    self._take_script(f"{here}/{name}", found)
                elif stem in stems and any(each.endswith(_SUFFIXES) for each in names_in(found)):
                    self._take_folder(f"{here}/{name}", found, is_code=True)

    def _take_folder(self, path: str, real: str, *, is_code: bool) -> bool:
        if path in self._seen:
            return True
        entries = list(islice(_walk(real), MAX_SEARCHED + 1))
        is_searched = len(entries) <= MAX_SEARCHED
        if not (is_code and is_searched) and not self._data(tilde(path)):
            return False
        self._seen.add(path)
        self.code += [tilde(path)] if is_code else []
        held_back = [
            entry.path
            for entry in entries
            if entry.name == ".git"
            or (is_secret(entry.path) and not self._token(tilde(path + entry.path[len(real) :])))
        ]
        self.placements += _all_but(real, path, held_back)
        return True


def _all_but(source: str, target: str, held_back: list[str]) -> Iterator[Placement]:
    """Bind around the files that are held back. A mount over one would go when it is saved."""
    if source in held_back:
        return
    if os.path.islink(source):
        yield Link(target, os.readlink(source))
    elif any(is_within(each, source) for each in held_back):
        for name in names_in(source):
            yield from _all_but(f"{source}/{name}", f"{target}/{name}", held_back)
    elif os.access(source, os.R_OK) and (os.path.isfile(source) or os.path.isdir(source)):
        yield Bind(Path(source), target)


def _walk(root: str) -> Iterator[os.DirEntry[str]]:
    pending = [root]
    while pending:
        try:
            with os.scandir(pending.pop()) as found:
                for entry in found:
                    yield entry
                    is_skipped = entry.name in (".git", *_DEPENDENCIES)
                    if entry.is_dir(follow_symlinks=False) and not is_skipped:
                        pending.append(entry.path)
        except OSError:
            continue


def _is_package(folder: str) -> bool:
    return any(os.path.isfile(f"{folder}/{name}") for name in _MANIFESTS)


def _start(path: str) -> bytes:
    return read_start(os.path.realpath(path), 4) or b""


def _is_compiled(path: str) -> bool:
    return _start(path) == b"\x7fELF"


def _is_script(path: str) -> bool:
    """Judge by the file that a link leads to, so that no link can pass a key off as a script."""
    real = os.path.realpath(path)
    is_code = real.endswith(_SUFFIXES) or _start(real).startswith(b"#!") or _is_compiled(real)
    return is_code and os.path.isfile(real)
