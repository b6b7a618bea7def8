"""Saves the draft's flags as its workspace's settings: the user's own, or the shared file."""

from dataclasses import replace

from claude_box.agents.table import agent_flags
from claude_box.config.items import brought
from claude_box.config.project import Project
from claude_box.config.project_files import PROJECT_FILE
from claude_box.config.review import before_committing
from claude_box.policy.profile import Profile
from claude_box.text import tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.prompts import Choice, Choose, Menu


async def save_for_project(app: BaseApp, draft: Draft) -> Draft | None:
    """Returns the same draft, now made of what was saved. Raises UsageError."""
    menu = Menu(
        (
            Choice(True, "For me", "kept outside the folder"),
            Choice(False, "For everyone", f"in {PROJECT_FILE}, to commit"),
        ),
        [f"It applies to each launch in {tilde(draft.workspace)} that names no profile."],
    )
    private = await app.push_screen_wait(Choose("Save for this project", lambda: menu))
    if private is None:
        return None
    project, request, flags = Project(app.folders, draft.workspace), draft.given, draft.flags
    lasting = tuple(filter(agent_flags().is_lasting, request.claude_flags))
    addition = replace(flags, workspace=None, prompt=None, claude_args=lasting + flags.claude_args)
    extends = None if request.profile == "default" else request.profile
    less = brought(project.own_settings(private=private), request.without)
    file = (project.save if private else project.share)(addition, extends, less)
    saved = draft.with_request(
        profile="default",
        names_default=False,
        overrides=Profile(workspace=draft.workspace, prompt=flags.prompt),
        claude_flags=tuple(flag for flag in request.claude_flags if flag not in lasting),
    ).reloaded()
    warnings = [] if private else list(before_committing(project, addition, extends))
    if left := saved.given.without:
        warnings.append(f"Another file brings {', '.join(left)}, so leaving that out is not saved.")
    if warnings:
        app.tell(f"Saved {tilde(file)}", *warnings)
    else:
        app.notify(f"Saved {tilde(file)}", markup=False)
    return saved
