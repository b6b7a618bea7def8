"""Takes a profile's mount out of a draft. No flag unmounts, so the profile becomes flags."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claude_box.claude.flags import not_overridden
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import EngineName, Profile
from claude_box.policy.profiles import DEFAULT, Profiles, names_a_file
from claude_box.policy.schema import read_layer
from claude_box.text import tilde
from claude_box.ui.launcher.draft import Draft, Entry


def without_inherited(draft: Draft, entry: Entry, folders: Folders) -> Draft:
    """The same box but for that mount, from the nearest extended profile that lacks it."""
    base, files = Profiles(folders).for_launch(draft.given.profile)
    for reference, unfolded in _peeled(files):
        if unfolded.settings or unfolded.plugins or unfolded.mcp_servers:
            break  # They have no flags, so the command line would not give the same box.
        below = Draft.of(replace(draft.given, profile=reference), folders, draft.here)
        # A name can mean a user's profile on the command line, and a built-in one in a file.
        is_same = _bare(below.base.merged(unfolded)) == _bare(base)
        if is_same and not below.inherits(entry):
            lifted = _lifted(below, unfolded)
            kept = next(each for each in lifted.entries[1:] if each.folder == entry.folder)
            return lifted.removing(kept)
    raise UsageError(f"The profile mounts it. Take it out of {tilde(files[0])}, or press p.")


def _peeled(files: tuple[Path, ...]) -> Iterator[tuple[str, Profile]]:
    """For each file of a chain: the profile that it extends, and all that is laid over that."""
    unfolded = Profile()
    for file, extended in zip(files, (*files[1:], None), strict=False):
        try:
            layer = read_layer(file.read_text("utf-8-sig"), file)
        except (OSError, UnicodeError):
            return
        unfolded = layer.profile.merged(unfolded)
        if extended is None:
            yield DEFAULT, unfolded
        else:
            yield str(extended) if names_a_file(layer.extends or "") else extended.stem, unfolded


def _lifted(draft: Draft, unfolded: Profile) -> Draft:
    """Without what the flags outweighed, since one flag does not outweigh another."""
    request, flags = draft.given, draft.flags
    mounts = {os.path.realpath(mount.path): mount for mount in unfolded.mounts}
    for mount in flags.mounts:
        mounts.pop(os.path.realpath(mount.path), None)
    kept = replace(
        unfolded,
        mounts=tuple(mounts.values()),
        claude_args=not_overridden(unfolded.claude_args, request.claude_flags),
        prompt=None if request.print else unfolded.prompt,
        image=None if flags.engine is EngineName.BUBBLEWRAP else unfolded.image,
    )
    return draft.with_request(overrides=kept.merged(flags))


def _bare(profile: Profile) -> Profile:
    return replace(profile, description=None)
