"""Opens the profiles on demand, because reading one takes YAML, which is slow to import."""

from pathlib import Path
from typing import TYPE_CHECKING

from claude_box.config.lookup import ProfileLookup
from claude_box.folders import Folders
from claude_box.policy.profile import Profile

if TYPE_CHECKING:
    from claude_box.config.profiles import Profiles
    from claude_box.config.project import Project


def open_profiles(folders: Folders) -> "Profiles":
    from claude_box.config.profiles import Profiles

    return Profiles(folders)


def open_project(folders: Folders, workspace: Path) -> "Project":
    from claude_box.config.project import Project

    return Project(folders, workspace)


def load_for_launch(reference: str, folders: Folders) -> tuple[Profile, tuple[Path, ...]]:
    """Return a launch's profile, and the files that it was read from."""
    if ProfileLookup(folders).sets_nothing(reference):
        return Profile(), ()
    return open_profiles(folders).for_launch(reference)
