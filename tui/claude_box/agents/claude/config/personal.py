"""What a box gets of the user's own Claude Code: instructions, skills and a few preferences.

Dotfile managers fill the config folder with symlinks, which would dangle in a box. But a dotfiles
repository may have been a workspace, and a link planted there must not bring a host file into
later boxes. So a link is followed only if it leads to a folder that holds a `SKILL.md`, or if each
link on the way is one of these:

- directly in the config folder, or in the home or above it, where no box writes;
- root's, when we are not root, as in a Nix store;
- further down in the config folder, and the way ends at a Markdown file.

An `@` import is a link by another name, and could be planted in the same way. It is followed only
to a Markdown or text file. From instructions that lie outside the config folder, it must also stay
in their own folder or lead back into the config folder. One that holds a key or a token is not
followed either, since every program in the box could read it.
"""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, section
from claude_box.agents.claude.config.host_config import HostConfig
from claude_box.agents.claude.config.imports import MAX_DEPTH, imports
from claude_box.agents.claude.config.settings import config_folder, path_in_box
from claude_box.folders import Folders
from claude_box.guards.scan.content import secrets_in
from claude_box.guards.scan.signatures import as_utf8
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import Bind, Grant, Link, Placement, is_within
from claude_box.policy.plan import Plan
from claude_box.text import tilde

FILES = (
    "CLAUDE.md",
    "agents",
    "commands",
    "keybindings.json",
    "output-styles",
    "rules",
    "skills",
    "themes",
)
PREFERENCES = (
    "alwaysThinkingEnabled",
    "attribution",
    "editorMode",
    "effortLevel",
    "includeCoAuthoredBy",
    "language",
    "model",
    "modelOverrides",
    "outputStyle",
    "theme",
)
"""The settings that a box gets, with `permissions.deny`. None runs a program or holds a secret."""

_IN_STATE_FILE = ("editorMode", "theme")
_LINK_DEPTH = 3
_MAX_HOPS = 16
_MAX_IMPORTS = 200
_MAX_BYTES = 1 << 20
_TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")


class Personal:
    def __init__(self, plan: Plan, folders: Folders, host: HostConfig) -> None:
        self._plan, self._host = plan, host
        self._folder = Path(os.path.realpath(host.folder))
        self._is_linked = os.path.islink(host.folder)
        self._home = Path(os.path.realpath(plan.home))
        self._own = [Path(os.path.realpath(path)) for path in folders.all]
        self._refused: dict[Path, str] = {}

    @cached_property
    def grant(self) -> Grant:
        target = config_folder(self._plan)
        found = {
            name: tuple(self._place(self._folder / name, f"{target}/{name}", _LINK_DEPTH))
            for name in FILES
        }
        placements = [each for group in found.values() for each in group]
        imported = self._add_imports(placements)
        names = ", ".join(name for name, group in found.items() if group)
        more = f", and what they import ({', '.join(map(tilde, imported))})" if imported else ""
        summary = names and f"{names} from {tilde(self._folder)}{more}, read-only"
        return Grant("claude-personal", summary, tuple(placements))

    def preferences(self) -> Document:
        # Following any link to the settings is safe here, since only the listed keys are taken.
        settings = self._host.settings
        kept = {key: settings[key] for key in PREFERENCES if key in settings}
        if deny := section(settings.get("permissions")).get("deny"):
            kept["permissions"] = {"deny": deny}
        return kept

    def state(self) -> Document:
        """Return the preferences that Claude Code keeps in `.claude.json`."""
        return {key: self._host.state[key] for key in _IN_STATE_FILE if key in self._host.state}

    def left_out(self) -> tuple[str, ...]:
        """Name the links and imports that were not followed."""
        _ = self.grant
        refused = sorted(self._refused.items())
        return tuple(f"{tilde(path)} ({what} that is not followed)" for path, what in refused)

    def _add_imports(self, placements: list[Placement]) -> list[Path]:
        """Add what the instructions import to `placements`, and return those files."""
        pending = [(source, target, 0) for source, target in self._instructions(placements)]
        seen, imported = {target for _, target, _ in pending}, []
        for importer, place, depth in pending:
            text = (read_start(str(importer), _MAX_BYTES) or b"").decode("utf-8-sig", "replace")
            for spellings in imports(text) if depth < MAX_DEPTH else ():
                # Claude Code starts a relative path at the file itself, past any link to it.
                paths = [self._joined(str(importer), each) for each in spellings]
                found = next((at for at, path in enumerate(paths) if os.path.isfile(path)), None)
                if found is None or (target := self._joined(place, spellings[found])) in seen:
                    continue
                seen.add(target)
                if path_in_box(self._plan, Path(target)):
                    continue
                source = self._import(Path(paths[found]), importer)
                if source is None or len(seen) > _MAX_IMPORTS:
                    self._refused[Path(paths[found])] = "an import"
                    continue
                is_new = not any(is_within(target, each.target) for each in placements)
                if is_new and _holds_secret(source):
                    self._refused[Path(paths[found])] = "an import with a secret in it"
                    continue
                pending.append((source, target, depth + 1))
                if is_new:
                    placements += self._place(source, target, 0)
                    imported.append(source)
        return imported

    def _instructions(self, placements: list[Placement]) -> Iterator[tuple[Path, str]]:
        """Pair CLAUDE.md and each rule on the host with the path that it really has in the box."""
        folder = config_folder(self._plan)
        for each in placements:
            if each.target != f"{folder}/CLAUDE.md" and not is_within(
                each.target, f"{folder}/rules"
            ):
                continue
            if isinstance(each, Bind):
                source, target = each.source, each.target
            else:
                source = Path(os.path.realpath(self._folder / each.target[len(folder) + 1 :]))
                target = str(source)
            files = sorted(source.rglob("*.md")) if source.is_dir() else [source]
            yield from ((file, target + str(file)[len(str(source)) :]) for file in files)

    def _joined(self, importer: str, written: str) -> str:
        path = f"{self._plan.home}{written[1:]}" if written.startswith("~/") else written
        return os.path.normpath(os.path.join(os.path.dirname(importer), path))

    def _import(self, path: Path, importer: Path) -> Path | None:
        """Resolve an import, or return None if the rules at the top of this file forbid it."""
        real = Path(os.path.realpath(path))
        is_trusted = (
            importer.is_relative_to(self._folder)
            and not self._is_linked
            and not path_in_box(self._plan, importer)
        )
        is_near = real.is_relative_to(self._folder) or (
            real.is_relative_to(importer.parent) and not self._home.is_relative_to(importer.parent)
        )
        is_history = real.is_relative_to(self._folder / "projects") and not is_trusted
        is_own = any(map(real.is_relative_to, self._own))
        if real.suffix.lower() not in _TEXT_SUFFIXES or is_own or is_history:
            return None
        return real if is_near or (is_trusted and self._is_users_own(path, real)) else None

    def _place(self, path: Path, target: str, depth: int) -> Iterator[Placement]:
        """Show `path` at `target` in the box. None of its parents may be a symlink."""
        source = self._follow(path) if os.path.islink(path) else path
        if source is None or not os.access(source, os.R_OK):
            return
        if mounted := path_in_box(self._plan, source):
            yield Link(target, mounted)
            return
        holds_mount = any(mount.source.is_relative_to(source) for mount in self._plan.mounts)
        if holds_mount or self._has_outward_link(source, source, depth):
            for entry in _entries(source):
                yield from self._place(source / entry.name, f"{target}/{entry.name}", depth - 1)
        elif source.is_file() or source.is_dir():
            yield Bind(source, target)

    def _has_outward_link(self, folder: Path, root: Path, depth: int) -> bool:
        for entry in _entries(folder) if depth > 0 else ():
            path = Path(entry.path)
            if entry.is_symlink():
                stays = Path(os.path.realpath(path)).is_relative_to(root)
                if stays and not os.path.isabs(os.readlink(path)):
                    continue
                if self._follow(path):
                    return True
            elif entry.is_dir() and self._has_outward_link(path, root, depth - 1):
                return True
        return False

    def _follow(self, link: Path) -> Path | None:
        """Resolve a link, or return None if the rules at the top of this file forbid it."""
        real = Path(os.path.realpath(link))
        trusted = os.path.isfile(real / "SKILL.md") or self._is_users_own(link, real)
        exposes = any(path.is_relative_to(real) for path in (self._home, self._folder, *self._own))
        if trusted and not exposes and not any(map(real.is_relative_to, self._own)):
            return real
        self._refused[link] = "a symlink"
        return None

    def _is_users_own(self, path: Path, end: Path) -> bool:
        is_markdown = end.suffix == ".md" and os.path.isfile(end)
        for _ in range(_MAX_HOPS):
            steps = (*reversed(path.parents), path)
            link = next((step for step in steps if os.path.islink(step)), None)
            if link is None:
                return True
            place = Path(os.path.realpath(link.parent))
            in_config = place.is_relative_to(self._folder) if is_markdown else place == self._folder
            if not (
                (in_config and not self._is_linked)
                or self._home.is_relative_to(place)
                or link.lstat().st_uid == 0 != os.getuid()
            ):
                return False
            path = place / os.readlink(link) / path.relative_to(link)
        return False


def _holds_secret(file: Path) -> bool:
    """Markdown is full of made-up passwords, so there only keys and known tokens count."""

    content = as_utf8(read_start(str(file), _MAX_BYTES) or b"")
    return any(secrets_in(content, is_sample=file.suffix.lower() != ".txt"))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
