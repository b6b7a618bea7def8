"""Finds and reads the configuration of the Claude Code on the host."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from claude_box.agents.claude.config.documents import Document, read_checked
from claude_box.agents.claude.config.settings import ENFORCED
from claude_box.text import tilde


class HostConfig:
    """Each file is read once, and only if it is needed: `.claude.json` can be megabytes."""

    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        chosen = environ.get("CLAUDE_CONFIG_DIR")
        self.home = home
        self.folder = Path(chosen).absolute() if chosen else home / ".claude"
        self.settings_file = self.folder / "settings.json"
        self.state_file = (self.folder if chosen else home) / ".claude.json"
        self._problems: dict[Path, str] = {}

    @cached_property
    def settings(self) -> Document:
        return self._read(self.settings_file)

    @cached_property
    def state(self) -> Document:
        return self._read(self.state_file)

    @cached_property
    def managed(self) -> Document:
        """The settings that an organisation has put on this machine."""
        return self._read(Path(ENFORCED))

    def command(self, key: str) -> str:
        """Return a line of shell that the managed or the user's settings give, or nothing."""
        line = self.managed.get(key) or self.settings.get(key)
        return line if isinstance(line, str) else ""

    def problems(self) -> list[str]:
        """Name each file whose settings are lost, and why."""
        _ = self.settings, self.state
        return [f"nothing in {tilde(file)} is used: {why}" for file, why in self._problems.items()]

    def _read(self, file: Path) -> Document:
        document, problem = read_checked(file)
        if problem:
            self._problems[file] = problem
        return document
