"""Saves the draft as one of the user's profiles."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from claude_box.agents.table import agent_flags
from claude_box.config import values
from claude_box.config.items import brought, without
from claude_box.config.loading import open_profiles
from claude_box.config.managing import save_without
from claude_box.errors import UsageError
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Confirm
from claude_box.ui.launcher.dialogs.editors import checked
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.prompts import Ask


class Saving:
    """`saved` is given the same draft, now made of the saved profile."""

    def __init__(self, app: BaseApp, draft: Draft, saved: Callable[[Draft], None]) -> None:
        self._app = app
        self._draft = draft
        self._saved = saved
        self._profiles = open_profiles(app.folders)
        own = [each.name for each in self._profiles.list() if not each.builtin]
        self._own = draft.given.profile if draft.given.profile in own else None
        """The user's profile that the draft started from. Saving to it adds to it."""
        self._project = self._own if draft.base.workspace == draft.workspace else None
        """The same, if it is this workspace's. Any other may serve launches elsewhere."""

    async def ask(self) -> None:
        question = Ask(
            "Save as a profile",
            ["It keeps the workspace, mounts, secrets' states and settings."],
            partial(checked, values.PROFILE_NAME),
            self._project or self._draft.workspace.name,
            suggested=True,
        )
        await self._app.push_screen(question, self._named)

    def _named(self, name: str | None) -> None:
        if name is None:
            return
        if name == self._project or name not in self._profiles.names():
            self._save(name)
            return
        question = Confirm(
            f"There is already a profile {name}",
            f"Every later launch that uses {name} would get this workspace and these settings.",
            verb="Add to it" if name == self._own else "Replace",
        )
        self._app.push_screen(question, lambda yes: self._save(name) if yes else None)

    def _save(self, name: str) -> None:
        request = self._draft.request
        lasting = tuple(filter(agent_flags().is_lasting, request.claude_flags))
        kept = replace(request.overrides, claude_args=lasting + request.overrides.claude_args)
        try:
            file = self._write(name, replace(request, overrides=kept))
        except UsageError as error:
            self._app.tell("Could not save", *error.lines)
            return
        self._app.notify(f"Saved {tilde(file)}", markup=False)
        passing = tuple(flag for flag in request.claude_flags if flag not in lasting)
        # A headless run takes its prompt from the flags alone.
        flags = Profile(prompt=kept.prompt if request.print else None)
        saved = replace(request, profile=name, overrides=flags, claude_flags=passing, without=())
        self._saved(Draft.of(saved, self._app.folders, self._draft.here))

    def _write(self, name: str, request: Request) -> Path:
        """A named profile stands alone, so it takes in the project's settings too."""
        project = self._draft.layers.project or Profile()
        project = replace(without(project, brought(project, request.without)), description=None)
        addition = project.merged(request.overrides)
        if request.without:
            return save_without(self._profiles, name, request.profile, request.without, addition)
        return self._profiles.save(name, replace(request, overrides=addition))
