"""Copies a conversation that Claude Code had on the host to those of the workspace's boxes."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from claude_box.errors import UsageError
from claude_box.folders import private_folder
from claude_box.text import tilde

_LONGEST_NAME = 200


def host_folder(config: Path, workspace: Path) -> Path:
    """Find where the host's Claude Code files a folder's conversations. It may not exist."""
    name = re.sub(r"[^A-Za-z0-9]", "-", re.sub("[\U00010000-\U0010ffff]", "--", str(workspace)))
    projects = config / "projects"
    if len(name) > _LONGEST_NAME:  # It is cut there, and ends with a hash of Claude Code's own.
        return next(projects.glob(f"{name[:_LONGEST_NAME]}-*"), projects / name[:_LONGEST_NAME])
    return projects / name


def copy_in(conversation: str, source: Path, kept: Path) -> None:
    """Copy a transcript, and the folder with its subagents and long results. Raises UsageError.

    Boxes write in `kept`, so the copy is made beside it, where none can, and then moved in.
    """
    transcript = f"{conversation}.jsonl"
    try:
        with tempfile.TemporaryDirectory(dir=private_folder(kept).parent) as draft:
            shutil.copyfile(source / transcript, Path(draft, transcript))
            if (source / conversation).is_dir() and not os.path.lexists(kept / conversation):
                shutil.copytree(source / conversation, Path(draft, conversation), symlinks=True)
                os.rename(Path(draft, conversation), kept / conversation)
            os.link(Path(draft, transcript), kept / transcript)  # A rename would replace one.
    except FileExistsError:
        raise UsageError(
            f"the conversation {conversation} was imported before, and may have gone on since",
            f"Resume it with: claude-box -r {conversation}",
        ) from None
    except OSError as error:
        reason = error.strerror or "a file cannot be copied"
        raise UsageError(f"cannot import {tilde(source / transcript)}: {reason}") from None
