"""Refuses a launch that would run a program on the host because a box's file says so."""

from pathlib import Path

from claude_box.config.loading import open_profiles
from claude_box.config.settings import host_commands
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.host.links import can_change
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Profile
from claude_box.text import tilde


def check_host_commands(
    profile: Profile, files: tuple[Path, ...], plan: Plan, folders: Folders
) -> None:
    """`files` are those that `profile` was read from.

    A file in a mount is refused even if this box cannot write it, since an earlier one may have.
    """
    for file in files if host_commands(profile) else ():
        is_mounted = any(file.resolve().is_relative_to(mount.source) for mount in plan.mounts)
        is_own = file.is_relative_to(folders.config)
        if can_change(file, plan.mounts, plan.paths) or (is_mounted and not is_own):
            for key in host_commands(open_profiles(folders).chain(file)[file].profile):
                raise UsageError(
                    f"{tilde(file)} sets {key}, which runs a program on the host, "
                    "and it lies in a mount",
                    f"Keep that setting in a file in {tilde(folders.profiles)} that no box writes, "
                    f"or add --without {key}.",
                )
