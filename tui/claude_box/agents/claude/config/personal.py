"""What a box gets of the user's own Claude Code: instructions, skills and a few preferences.

Dotfile managers fill the config folder with symlinks, which would dangle in a box. But a dotfiles
repository may have been a workspace, and a link planted there must not bring a host file into
later boxes. So a link is followed only if it leads to a folder that holds a `SKILL.md`, or if each
link on the way is one of these:

- directly in the config folder, or in the home or above it, where no box writes;
- root's, when we are not root, as in a Nix store;
- further down in the config folder, and the way ends at a Markdown file.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, read_document, section
from claude_box.agents.claude.config.settings import ENFORCED, config_folder, path_in_box
from claude_box.folders import Folders
from claude_box.policy.layout import Bind, Grant, Link, Placement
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
    "outputStyle",
    "theme",
)
"""The settings that a box gets, with `permissions.deny`. None runs a program or holds a secret."""

_IN_STATE_FILE = ("editorMode", "theme")
_LINK_DEPTH = 3
_MAX_HOPS = 16


class Personal:
    def __init__(self, plan: Plan, folders: Folders, environ: Mapping[str, str]) -> None:
        self._plan = plan
        chosen = environ.get("CLAUDE_CONFIG_DIR")
        spelled = Path(chosen) if chosen else plan.home / ".claude"
        self._state_file = (spelled if chosen else plan.home) / ".claude.json"
        self._folder = Path(os.path.realpath(spelled))
        self._is_linked = os.path.islink(spelled)
        self._home = Path(os.path.realpath(plan.home))
        self._own = [Path(os.path.realpath(path)) for path in folders.all]
        self._refused: set[Path] = set()

    def grant(self) -> Grant:
        target = config_folder(self._plan)
        found = {
            name: tuple(self._place(self._folder / name, f"{target}/{name}", _LINK_DEPTH))
            for name in FILES
        }
        names = ", ".join(name for name, placements in found.items() if placements)
        summary = names and f"{names} from {tilde(self._folder)}, read-only"
        return Grant("claude-personal", summary, sum(found.values(), ()))

    def preferences(self) -> Document:
        settings = self._settings()
        kept = {key: settings[key] for key in PREFERENCES if key in settings}
        if deny := section(settings.get("permissions")).get("deny"):
            kept["permissions"] = {"deny": deny}
        return kept

    def state(self) -> Document:
        """Return the preferences that Claude Code keeps in `.claude.json`."""
        state = read_document(self._state_file)
        return {key: state[key] for key in _IN_STATE_FILE if key in state}

    def left_out(self) -> tuple[str, ...]:
        """Name the settings, servers and files that a box does not get. No value is shown."""
        self.grant()
        settings = self._settings()
        keys = [key for key in settings if key not in (*PREFERENCES, "permissions", "$schema")]
        permissions = section(settings.get("permissions"))
        keys += (f"permissions.{key}" for key in permissions if key != "deny")
        servers = section(read_document(self._state_file).get("mcpServers"))
        unread = (self._folder / "plugins", self._folder / "hooks", Path(ENFORCED))
        return (
            *(f"setting {key}" for key in sorted(keys)),
            *(f"MCP server {name}" for name in servers),
            *(tilde(path) for path in unread if os.path.exists(path)),
            *(f"{tilde(path)} (a symlink that is not followed)" for path in sorted(self._refused)),
        )

    def _settings(self) -> Document:
        # Following any link is safe here, since only the listed keys are taken.
        return read_document(self._folder / "settings.json")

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
        self._refused.add(link)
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


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
