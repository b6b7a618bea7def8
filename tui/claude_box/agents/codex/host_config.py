"""Reads the user's and the project's set-up of Codex, on the host."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from claude_box.errors import BoxError
from claude_box.host.links import is_clear_of, read_if_clear
from claude_box.host.untrusted import read_start
from claude_box.policy.mounts import untrusted_folders
from claude_box.policy.plan import Plan
from claude_box.text import tilde

Table = Mapping[str, object]

SYSTEM_FOLDER = Path("/etc/codex")
UNCONFINED = {"approval_policy": "never", "sandbox_mode": "danger-full-access"}
"""A box has these settings, whatever the user's or the project's say."""
_MAX_BYTES = 1 << 20


class HostConfig:
    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        self.folder = Path(environ.get("CODEX_HOME") or plan.home / ".codex").absolute()
        self.file = self.folder / "config.toml"
        self.login_file = self.folder / "auth.json"
        self._mounted = untrusted_folders(plan.mounts)

    @cached_property
    def settings(self) -> Table:
        """The user's, over the system's. Raises BoxError, as Codex stops at a broken file too."""
        system = parsed(SYSTEM_FOLDER / "config.toml", tomllib.loads)
        own = parsed(self.file, tomllib.loads)
        providers = {**table(system.get("model_providers")), **table(own.get("model_providers"))}
        return {**system, **own, "model_providers": providers}

    @cached_property
    def login(self) -> Table:
        """What `codex login` has stored. Raises BoxError."""
        return parsed(self.login_file, json.loads)

    @property
    def provider(self) -> Table | None:
        """The table of the chosen `model_provider`. None if it is OpenAI. Raises BoxError."""
        name = self.settings.get("model_provider", "openai")
        if name == "openai":
            return None
        return table(table(self.settings["model_providers"]).get(str(name)))

    def require_outside_mounts(self, file: Path) -> None:
        """Raise BoxError if a box could change a file that picks the address or the account."""
        if not is_clear_of(file, self._mounted):
            raise BoxError(
                f"{tilde(file)} says where Codex's requests go, but lies in a mount, "
                "where a box could have changed it",
                "Set CODEX_HOME to a folder outside the mounts.",
            )

    def read(self, name: str) -> bytes:
        """Return a file of the folder. It is empty if a box could have a say in what it is."""
        return read_if_clear(self.folder / name, self._mounted, _MAX_BYTES)


def project_settings(plan: Plan) -> Table:
    """Return the workspace's own. They are empty if broken, which Codex itself reports."""
    content = read_start(str(plan.workspace.source / ".codex/config.toml"), _MAX_BYTES) or b""
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}


def table(value: object) -> Table:
    return value if isinstance(value, Mapping) else {}


def parsed(file: Path, parse: Callable[[str], object]) -> Table:
    """Return a file's table, which is empty if there is no file. Raises BoxError."""
    content = read_start(os.path.realpath(file), _MAX_BYTES + 1) or b""
    try:
        if len(content) > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
        text = content.decode("utf-8-sig")
        return table(parse(text)) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise BoxError(f"{tilde(file)} cannot be read: {error}", "Mend it, or move it.") from None
