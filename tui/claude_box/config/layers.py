"""Gathers the settings that a launch's flags are laid over.

A named profile stands alone. With no `--profile` there are three layers, lowest first: the user's
`default`, the workspace's `.claude-box.yaml` if it is trusted, and what the user has saved for that
folder. YAML is imported only if one of them exists.
"""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from claude_box.config.loading import load_for_launch, open_project
from claude_box.config.project_files import PROJECT_FILE, ProjectFiles, Standing
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import tilde

SAVED = "what you saved for this folder"

_IGNORED = {
    Standing.UNTRUSTED: "is not trusted, so it is ignored",
    Standing.CHANGED: "or something that it names has changed since you trusted it, "
    "so it is ignored",
    Standing.REMOVED: "is gone since you trusted it, so its rules no longer hold",
}


class Layers(NamedTuple):
    profile: Profile
    """All the layers, merged."""
    files: tuple[Path, ...] = ()
    """The files that apply without being trusted by content, the profile's own first."""
    project: Profile | None = None
    """The part of `profile` that came from the workspace's two layers."""
    sources: tuple[str, ...] = ()
    """Which of those two apply, in words."""
    standing: Standing = Standing.ABSENT
    workspace: Path | None = None
    """The folder whose settings were looked for."""

    @property
    def summary(self) -> str | None:
        return f"settings from {' and '.join(self.sources)}" if self.sources else None

    @property
    def ignored(self) -> str | None:
        """Says that the project's file does not apply, if there is or was one."""
        reason = _IGNORED.get(self.standing)
        return reason and f"{PROJECT_FILE} {reason}"


def load_layers(request: Request, folders: Folders) -> Layers:
    """Raises UsageError for a bad file of the user's. A project's file never stops a launch."""
    if request.base:
        return Layers(request.base)
    profile, files = load_for_launch(request.profile, folders)
    workspace = request.overrides.workspace or profile.workspace or current_folder()
    if not request.takes_project_settings or workspace is None:
        return Layers(profile, files)
    if not ProjectFiles(folders, workspace).any_exist():
        return Layers(profile, files, workspace=workspace)
    project = open_project(folders, workspace)
    standing, shared = project.trusted()
    saved, saved_files = project.saved()
    sources = (PROJECT_FILE,) * (standing is Standing.TRUSTED) + (SAVED,) * (saved != Profile())
    own = shared.merged(saved)
    return Layers(profile.merged(own), files + saved_files, own, sources, standing, workspace)


def project_notes(layers: Layers) -> list[str]:
    """Says which of the workspace's settings apply, and which are ignored."""
    notes = [layers.summary] if layers.summary else []
    if layers.ignored and layers.workspace:
        command = ["claude-box", "trust"]
        command += [] if _is_current(layers.workspace) else [str(layers.workspace)]
        notes.append(f"{layers.ignored}; to review that, run: {shlex.join(command)}")
    return notes


def launch_notes(layers: Layers, request: Request) -> list[str]:
    """Returns what a launch says about where its settings came from."""
    return project_notes(layers) + workspace_notes(layers.profile, request)


def workspace_notes(base: Profile, request: Request) -> list[str]:
    """Says that the profile takes the launch away from the current folder, if it does."""
    if not base.workspace or request.overrides.workspace or _is_current(base.workspace):
        return []
    return [
        f"the workspace is {tilde(base.workspace)}, not this folder, "
        f"since the profile {tilde(request.profile)} names it"
    ]


def current_folder() -> Path | None:
    """Returns None if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def _is_current(folder: Path) -> bool:
    return Path(os.path.realpath(folder)) == current_folder()
