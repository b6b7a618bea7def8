"""`claude-box trust`, and `claude-box project show`, `save` and `edit`."""

import os
import sys
from pathlib import Path

from claude_box.cli.commands.profile import lasting_settings, say_edited
from claude_box.cli.output.proposals import confirm
from claude_box.config import values
from claude_box.config.editing import edit_saved
from claude_box.config.layers import launch_notes, load_layers
from claude_box.config.project import Project
from claude_box.config.project_files import PROJECT_FILE, Standing
from claude_box.config.review import before_committing, file_lines, grant_lines
from claude_box.config.schema import Layer, write_layer
from claude_box.errors import UsageError
from claude_box.folders import Folders
from claude_box.policy.profile import Profile
from claude_box.policy.request import Request
from claude_box.text import say, tilde


def trust(directory: str | None, yes: bool, revoke: bool) -> int:
    project = _project(directory)
    standing, file = project.trusted()[0], tilde(project.shared_file)
    if revoke:
        project.revoke()
        say(f"{file} is not trusted")
        return 0
    if standing is Standing.ABSENT:
        raise UsageError(
            f"there is no {PROJECT_FILE} in {tilde(project.workspace)}",
            "To make one: claude-box project save OPTIONS",
        )
    if standing is Standing.REMOVED:
        say(f"{file} is gone since you trusted it")
        confirm("Go on without it?", yes)
        project.revoke()
        return 0
    shared = project.read_shared()
    print(*file_lines(shared), *(line for _, line in grant_lines(shared)), sep="\n", flush=True)
    if standing is Standing.TRUSTED:
        say(f"{file} is already trusted", "To take that back, add --revoke.")
        return 0
    if standing is Standing.CHANGED:
        say("this is not what you trusted before")
    confirm(f"Use these settings for launches in {tilde(project.workspace)}?", yes)
    project.trust(shared)
    say(f"{file} is trusted until it changes")
    return 0


def show(directory: str | None) -> int:
    """Prints the three layers as one profile, and says where they came from."""
    project = _project(directory)
    request = Request(overrides=Profile(workspace=project.workspace))
    layers = load_layers(request, project.folders)
    sys.stdout.write(write_layer(Layer(layers.profile)))
    for note in launch_notes(layers, request):
        say(note)
    if os.path.lexists(project.saved_file):
        say(f"what you saved is in {tilde(project.saved_file)}")
    return 0


def save(request: Request, extends: str | None, private: bool) -> int:
    project = _project(request.overrides.workspace)
    addition = lasting_settings(request)
    write = project.save if private else project.share
    file = write(addition, extends, request.without)
    warnings = () if private else before_committing(project, addition, extends)
    applies = f"It applies to launches in {tilde(project.workspace)} that name no profile."
    say(f"saved to {tilde(file)}", applies, *warnings)
    return 0


def edit(directory: str | None) -> int:
    say_edited(edit_saved(_project(directory)))
    return 0


def _project(directory: str | Path | None) -> Project:
    try:
        folder = values.absolute(str(directory or "."))
    except ValueError as error:
        raise UsageError(str(error)) from None
    if folder.name == PROJECT_FILE:
        folder = folder.parent
    if not os.path.isdir(folder):
        raise UsageError(f"no such directory: {tilde(folder)}")
    return Project(Folders.of_user(), folder)
