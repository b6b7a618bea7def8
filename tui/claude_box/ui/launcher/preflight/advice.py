"""Words an error for the launcher, where the way to fix it is a key and not a flag."""

from claude_box.agents.errors import NoCredential
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError
from claude_box.launch.mounts import MountCollision, UnusableWorkspace
from claude_box.text import tilde
from claude_box.ui.launcher.preflight.report import BUILD, LOG_IN, PICK, RENAME


def advice(error: ClaudeBoxError) -> tuple[str, ...]:
    if isinstance(error, NoCredential):
        return error.lines[0], LOG_IN
    if isinstance(error, ImageMissing):
        return error.lines[0], BUILD
    if isinstance(error, MountCollision):
        paths = " and ".join(map(tilde, error.paths))
        return f"{paths} would both be at {error.target}", RENAME
    if isinstance(error, UnusableWorkspace):
        return error.lines[0], PICK
    return error.lines
