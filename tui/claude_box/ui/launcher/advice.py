"""Words an error for the launcher, where the way to fix it is a key and not a flag."""

from pathlib import Path

from claude_box.claude.credentials import NoCredential
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError, UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from claude_box.session.mounts import MountCollision, plan_mounts
from claude_box.text import tilde


def advice(error: ClaudeBoxError, workspace: Path | None, folders: Folders) -> tuple[str, ...]:
    if isinstance(error, NoCredential):
        return error.lines[0], "Press enter to log in, or to see the other ways."
    if isinstance(error, ImageMissing):
        return error.lines[0], "Press enter to build it; you are asked first."
    if isinstance(error, MountCollision):
        paths = " and ".join(map(tilde, error.paths))
        return f"{paths} would both be at {error.target}", "Select one, and press n to rename it."
    if workspace and error.lines == _refusal(workspace, folders):
        return error.lines[0], "Press w to pick a project's folder."
    return error.lines


def _refusal(workspace: Path, folders: Folders) -> tuple[str, ...]:
    """Why this folder cannot be a workspace, whatever else is mounted."""
    alone = Profile(workspace=workspace)
    try:
        plan_mounts(alone, alone, folders, Path.home())
    except UsageError as error:
        return error.lines
    return ()
