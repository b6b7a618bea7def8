"""Keeps a host that was allowed in a session, for later sessions like it."""

from pathlib import Path

from claude_box.config.loading import open_profiles, open_project
from claude_box.config.lookup import DEFAULT
from claude_box.folders import Folders
from claude_box.text import tilde


def allow_target(profile: str) -> str:
    """Names where `keep_allow` saves, for a session of this profile."""
    return "this project" if profile == DEFAULT else f"profile {tilde(profile)}"


def keep_allow(folders: Folders, profile: str, workspace: Path, rule: str) -> Path:
    """Saves the rule, and returns the file. Raises UsageError.

    A session that named a profile saves to it, since a project's settings do not apply under one.
    """
    if profile == DEFAULT:
        return open_project(folders, workspace).add_allow(rule)
    return open_profiles(folders).add_allow(profile, rule)
