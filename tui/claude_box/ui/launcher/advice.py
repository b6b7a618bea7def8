"""Words an error for the launcher, where the way to fix it is a key and not a flag."""

from claude_box.agents.errors import NoCredential
from claude_box.engines.choice import ImageMissing
from claude_box.errors import ClaudeBoxError
from claude_box.launch.mounts import MountCollision, UnusableWorkspace
from claude_box.text import tilde


def advice(error: ClaudeBoxError) -> tuple[str, ...]:
    if isinstance(error, NoCredential):
        return error.lines[0], "Press enter to log in, or to see the other ways."
    if isinstance(error, ImageMissing):
        return error.lines[0], "Press enter to build it; you are asked first."
    if isinstance(error, MountCollision):
        paths = " and ".join(map(tilde, error.paths))
        return f"{paths} would both be at {error.target}", "Select one, and press n to rename it."
    if isinstance(error, UnusableWorkspace):
        return error.lines[0], "Press w to pick a project's folder."
    return error.lines
