"""Opens a file of the user's settings in their editor, and saves the result only if it loads."""

import os
import subprocess
from pathlib import Path

from claude_box.config.lookup import DEFAULT, builtin_file
from claude_box.config.profiles import Profiles, check_name
from claude_box.config.project import Project
from claude_box.config.schema import Layer, write_layer
from claude_box.errors import UsageError
from claude_box.folders import private_folder, write_atomically
from claude_box.policy.profile import Profile
from claude_box.text import tilde


def edit_profile(profiles: Profiles, name: str) -> Path | None:
    """Returns the file, or None if nothing was changed. A new one extends its built-in namesake."""
    check_name(name)
    file = profiles.own(name) or profiles.folders.profiles / f"{name}.yaml"
    return _edit(profiles, file, Layer(extends=name if builtin_file(name) else DEFAULT))


def edit_saved(project: Project) -> Path | None:
    """Edits what the user has saved for one folder."""
    when_new = Layer(Profile(workspace=project.workspace))
    return _edit(Profiles(project.folders), project.saved_file, when_new)


def _edit(profiles: Profiles, file: Path, when_new: Layer) -> Path | None:
    """The editor gets a draft, so that no launch reads half an edit. A bad draft is kept."""
    exists = os.path.exists(file)
    before = file.read_bytes() if exists else write_layer(when_new).encode()
    draft = private_folder(file.parent) / f".draft-{file.name}"
    if not draft.exists() or (exists and draft.stat().st_mtime_ns < file.stat().st_mtime_ns):
        write_atomically(draft, before)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Not in the current folder: an editor may load settings from there, which a box can write.
    command = ["/bin/sh", "-c", f'{editor} "$1"', "sh", str(draft)]
    if status := subprocess.call(command, cwd=file.parent):
        raise UsageError(
            f"the editor {editor} ended with status {status}, so nothing was saved",
            "$VISUAL or $EDITOR names the editor.",
        )
    is_changed = draft.read_bytes() != before
    try:
        if is_changed:
            profiles.write(file, profiles.text_of(draft))
    except UsageError as error:
        kept = f"Nothing was saved. Edit it again to go on from {tilde(draft)}."
        raise UsageError(*error.lines, kept) from None
    draft.unlink()
    return file if is_changed else None
