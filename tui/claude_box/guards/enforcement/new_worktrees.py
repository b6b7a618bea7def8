"""Makes the worktrees that a box has added work on the host.

git ties a worktree to its repository with two absolute paths. Under the workspace layout they
start with `/workspace`, which the host lacks, and its `git gc` would in time forget the worktree.
Host paths work on both sides.
"""

import contextlib
import os

from claude_box.guards.hostrun import REPOSITORY
from claude_box.guards.survey import Survey
from claude_box.host.git.repository import pointer
from claude_box.host.untrusted import names_in, rewrite
from claude_box.policy.mounts import host_path
from claude_box.policy.places import name_of
from claude_box.policy.profile import Access

MOST_WORKTREES = 1000


def repair(survey: Survey) -> None:
    """Call it once the box has ended. It writes only files that the box could have."""
    mounts = [mount for mount in survey.policy.mounts if mount.writable and not mount.copy]

    def on_host(path: str | None) -> str | None:
        return path and host_path(mounts, name_of(mounts, os.path.normpath(path)))

    for common in (path for path, item in survey.host_run.items() if item.kind == REPOSITORY):
        for name in names_in(f"{common}/worktrees")[:MOST_WORKTREES]:
            record = f"{common}/worktrees/{name}"
            dot_git = on_host(pointer(f"{record}/gitdir"))
            if not dot_git or on_host(pointer(dot_git, "gitdir: ")) != record:
                continue
            lines = {f"{record}/gitdir": dot_git, dot_git: f"gitdir: {record}"}
            if all(survey.policy.by_any_route(f, False).access is Access.WRITE for f in lines):
                for file, line in lines.items():
                    with contextlib.suppress(OSError):
                        if pointer(file) != line:
                            rewrite(file, os.fsencode(f"{line}\n"))
