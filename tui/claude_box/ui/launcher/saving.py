"""Saves the draft as one of the user's profiles."""

from dataclasses import replace

from textual.app import App

from claude_box.claude.flags import is_lasting
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy import values
from claude_box.policy.profile import Profile
from claude_box.policy.profiles import Profiles
from claude_box.text import tilde
from claude_box.ui.dialogs import Confirm, Notice
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.editors import checked
from claude_box.ui.launcher.prompts import Ask


async def save(app: App[None], draft: Draft, folders: Folders) -> Draft | None:
    """The same draft, now made of the saved profile. None if nothing was saved."""
    profiles, request = Profiles(folders), draft.request
    listed = {each.name: each for each in profiles.list()}
    is_own = request.profile in listed and not listed[request.profile].builtin
    hints = ["It keeps the workspace, mounts, secrets' states and settings."]
    name = await app.push_screen_wait(
        Ask(
            "Save as a profile",
            hints,
            lambda text: str(checked(values.PROFILE_NAME, text)),
            request.profile if is_own else draft.workspace.name,
        )
    )
    if name is None:
        return None
    if name in listed and not (is_own and name == request.profile):
        question = Confirm(
            f"There is already a profile {name}",
            f"Every later launch that uses {name} would get this workspace and these settings.",
            verb="Replace",
        )
        if not await app.push_screen_wait(question):
            return None

    lasting = tuple(filter(is_lasting, request.claude_flags))
    kept = replace(request.overrides, claude_args=lasting + request.overrides.claude_args)
    try:
        file = profiles.save(name, replace(request, overrides=kept))
    except UsageError as error:
        app.push_screen(Notice("Could not save", *error.lines))
        return None
    app.notify(f"Saved {tilde(file)}", markup=False)
    passing = tuple(flag for flag in request.claude_flags if flag not in lasting)
    # A headless run takes its prompt from the flags alone.
    flags = Profile(prompt=kept.prompt if request.print else None)
    saved = replace(request, profile=name, overrides=flags, claude_flags=passing)
    return Draft.of(saved, folders, draft.here)
