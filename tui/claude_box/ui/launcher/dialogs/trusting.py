"""Shows what the workspace's `.claude-box.yaml` grants, and trusts it on a yes."""

from textual.content import Content

from claude_box.config.project import Project
from claude_box.config.project_files import PROJECT_FILE, Standing
from claude_box.config.review import file_lines, grant_lines
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Confirm
from claude_box.ui.launcher.dialogs.profiles import by_stake
from claude_box.ui.launcher.draft import Draft


async def review_trust(app: BaseApp, draft: Draft) -> Draft:
    """Returns the draft, on the settings that then apply. Raises UsageError."""
    await _review(app, Project(app.folders, draft.workspace))
    return draft.reloaded()


async def _review(app: BaseApp, project: Project) -> None:
    """A file that is trusted already can have its trust taken back."""
    standing = project.trusted()[0]
    if standing is Standing.REMOVED:
        question = Confirm(f"{PROJECT_FILE} is gone", "Go on without it?", verb="Go on")
        if await app.push_screen_wait(question):
            project.revoke()
        return
    shared = project.read_shared()
    lines: list[str | Content] = [*by_stake(grant_lines(shared)), "", *file_lines(shared)]
    if standing is Standing.TRUSTED:
        if await app.push_screen_wait(Confirm(f"Stop using {PROJECT_FILE}?", *lines, verb="Stop")):
            project.revoke()
        return
    changed = ", which has changed" * (standing is Standing.CHANGED)
    question = Confirm(f"Trust {PROJECT_FILE}{changed}?", *lines, verb="Trust", read_all=True)
    if await app.push_screen_wait(question):
        project.trust(shared)
