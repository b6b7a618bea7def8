"""Removes a profile's mount from a draft.

No flag can remove a mount, so the rest of the profile is flattened into flags.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.agents.table import agent_flags
from claude_box.config.lookup import DEFAULT, names_a_file
from claude_box.config.profiles import Profiles
from claude_box.config.schema import read_layer
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import EngineName, Profile
from claude_box.text import tilde
from claude_box.ui.launcher.draft import Draft, MountEntry


def without_inherited(draft: Draft, entry: MountEntry, folders: Folders) -> Draft:
    """Rebuilds the draft on the nearest extended profile that lacks the mount."""
    base, files = Profiles(folders).for_launch(draft.given.profile)
    for reference, flattened in _splits(files):
        if flattened.settings or flattened.plugins or flattened.mcp_servers:
            break  # They have no flags, so the command line would not give the same box.
        below = Draft.of(replace(draft.given, profile=reference), folders, draft.here)
        # A name can mean a user's profile on the command line, and a built-in one in a file.
        is_same = _undescribed(below.base.merged(flattened)) == _undescribed(base)
        if is_same and not below.inherits(entry):
            as_flags = _as_flags(below, flattened)
            kept = next(each for each in as_flags.entries[1:] if each.folder == entry.folder)
            return as_flags.removing(kept)
    raise UsageError(f"The profile mounts it. Take it out of {tilde(files[0])}, or press p.")


def _splits(files: tuple[Path, ...]) -> Iterator[tuple[str, Profile]]:
    """Yields each extended profile in turn, with the merged settings that are laid over it."""
    flattened = Profile()
    for file, extended in zip(files, (*files[1:], None), strict=False):
        try:
            layer = read_layer(file.read_text("utf-8-sig"), file)
        except (OSError, UnicodeError):
            return
        flattened = layer.profile.merged(flattened)
        if extended is None:
            yield DEFAULT, flattened
        else:
            yield str(extended) if names_a_file(layer.extends or "") else extended.stem, flattened


def _as_flags(draft: Draft, flattened: Profile) -> Draft:
    """Adds the settings as flags, except those that a flag overrode: two flags would clash."""
    request, flags = draft.given, draft.flags
    mounts = {os.path.realpath(mount.path): mount for mount in flattened.mounts}
    for mount in flags.mounts:
        mounts.pop(os.path.realpath(mount.path), None)
    kept = replace(
        flattened,
        mounts=tuple(mounts.values()),
        claude_args=agent_flags().not_overridden(flattened.claude_args, request.claude_flags),
        prompt=None if request.print else flattened.prompt,
        image=None if flags.engine is EngineName.BUBBLEWRAP else flattened.image,
    )
    return draft.with_request(overrides=kept.merged(flags))


def _undescribed(profile: Profile) -> Profile:
    return replace(profile, description=None)
