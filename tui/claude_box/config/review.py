"""The words in which a project's file is put before the user, to trust or to commit."""

from collections.abc import Iterator

from claude_box.config.document import decode
from claude_box.config.effects import Stake, effect_lines
from claude_box.config.host_paths import paths_in, portable
from claude_box.config.lookup import ProfileLookup, names_a_file
from claude_box.config.project import Project, Shared
from claude_box.policy.profile import Profile
from claude_box.text import plain, tilde


def file_lines(shared: Shared) -> Iterator[str]:
    """Yields the text of the file and of each that it extends, behind a bar at the left."""
    for index, (file, content) in enumerate(shared.contents.items()):
        yield f"{'It extends ' if index else ''}{tilde(file)}:"
        yield from (f"  | {plain(line)}" for line in decode(content, file).splitlines())
        yield ""


def grant_lines(shared: Shared) -> list[tuple[Stake, str]]:
    lines = list(effect_lines(shared.profile)) or [(Stake.OTHER, "It sets nothing.")]
    files = [
        (Stake.TAKES, f"  reads {tilde(real)}, as {plain(name)}")
        for name, real in shared.dotenvs.items()
    ]
    return lines[:1] + files + lines[1:]  # An injection makes `TAKES` the first heading.


def before_committing(project: Project, addition: Profile, extends: str | None) -> Iterator[str]:
    """Yields what would surprise someone who commits these settings."""
    if valued := [name for name, value in addition.env.items() if value is not None]:
        yield f"It holds the value of {', '.join(valued)}. Do not commit it if that is a secret."
    for path in paths_in(addition):
        if portable(path, project.workspace).is_absolute():
            yield f"It names {tilde(path)}, which another machine may not have."
    if extends and not names_a_file(extends) and ProfileLookup(project.folders).own(extends):
        yield f"It extends your own profile {extends}, which other people do not have."
