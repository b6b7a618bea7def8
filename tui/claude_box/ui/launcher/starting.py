"""The draft that the launcher starts from: a project as it was last launched."""

import contextlib
import os
from pathlib import Path

from claude_box.config.lookup import ProfileLookup, names_a_file
from claude_box.errors import ClaudeBoxError
from claude_box.folders import Folders
from claude_box.launch.last_launch import last_launch
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.places import Place, is_project


def as_last_launched(workspace: Path, folders: Folders, here: Path) -> tuple[Draft, str]:
    """Returns the draft, and a sentence on where it came from if it is not a plain one."""
    plain = Request(overrides=Profile(workspace=workspace))
    last = last_launch(workspace, folders)
    if last is None or (last.request == plain and not last.dropped):
        return Draft.of(plain, folders, here), ""
    profile = last.request.profile
    if last.moved:
        said = "Not as last launched: one of its folders now leads somewhere else."
        return Draft.of(plain, folders, here), said
    if not names_a_file(profile) and profile not in ProfileLookup(folders).names():
        said = "Not as last launched: its profile is gone."
        return Draft.of(plain, folders, here), said
    lacking = f", without the value of {', '.join(last.dropped)}" if last.dropped else ""
    return Draft.of(
        last.request, folders, here
    ), f"As last launched here{lacking}. Press N to start afresh"


def first_draft(folders: Folders, here: Path) -> tuple[Draft, str]:
    """For a bare `claude-box`. A workspace that the user's default names comes before `here`."""
    bare = Draft.of(Request(), folders, here)
    draft, said = as_last_launched(bare.workspace, folders, here)
    return draft if said else bare, said


def has_project(draft: Draft) -> bool:
    is_named = draft.flags.workspace or draft.base.workspace
    return bool(is_named) or is_project(draft.here, draft.folders)


def starting_at(place: Place, draft: Draft) -> tuple[Draft, str]:
    """A profile that names no workspace keeps the draft's."""
    if place.folder:
        return as_last_launched(place.folder, draft.folders, draft.here)
    chosen = Draft.of(Request(place.name), draft.folders, draft.here)
    if not chosen.base.workspace:
        chosen = chosen.with_flags(workspace=draft.flags.workspace).reloaded()
    return chosen, ""


def count_unoffered(folders: Folders) -> int:
    """Counts `setup`'s open choices the first time that there are any, and gives 0 ever after."""
    from claude_box.launch import setup  # It is slow to import.

    count = 0
    with contextlib.suppress(ClaudeBoxError, OSError):  # The preflight reports a bad profile.
        if not setup.was_offered(folders):
            count = sum(offer.saved is None for offer in setup.offers(folders, os.environ))
        if count:
            setup.mark_offered(folders)
    return count
