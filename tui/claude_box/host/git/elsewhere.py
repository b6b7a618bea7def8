"""Finds the parts of a mounted repository that lie outside the mounts, and says what to do.

None is mounted unasked. A box can write the files that name them, and the folder above a
workspace holds much that the user did not choose to show.
"""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from claude_box.host.git import repoconfig
from claude_box.host.git.repository import Tracking, common_folder, git_folder_of, settings_of
from claude_box.host.untrusted import read_start, real_path
from claude_box.policy.layout import Grant, is_within
from claude_box.policy.mounts import Mount, host_path, routes
from claude_box.policy.places import name_of, place_of
from claude_box.policy.plan import Plan
from claude_box.text import plain, tilde

MOST_NOTES = 5

_LINKED_PARTS = ("objects", "refs", "packed-refs", "config", "info", "logs", "modules", "lfs")
_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_MOST_BYTES = 64 << 10


def grant(
    plan: Plan, mounts: Sequence[Mount], dot_gits: Sequence[str], environ: Mapping[str, str]
) -> Grant:
    """`mounts` include the git folders that were granted, and `dot_gits` is each `.git` in them."""
    found = [
        *_around_workspace(plan, mounts),
        *(note for dot_git in dot_gits for note in _of_repository(plan, mounts, dot_git)),
        *(
            f"git in the box does not follow your {name}; mount that folder and add --env {name}"
            for name in _VARIABLES
            if environ.get(name) and name not in plan.env
        ),
    ]
    notes = tuple(map(plain, dict.fromkeys(found)))[:MOST_NOTES]
    briefing = "".join(f"The user was told at launch: {note}.\n" for note in notes).strip()
    return Grant("git-elsewhere", briefing=briefing, notes=notes)


def _around_workspace(plan: Plan, mounts: Sequence[Mount]) -> Iterator[str]:
    folder, tracking = str(plan.workspace.source), Tracking()
    repository = None if os.path.lexists(f"{folder}/.git") else tracking.repository(folder)
    if repository is None:
        return
    root = repository.root
    if plan.workspace.at_host_path and routes([m for m in mounts if m.at_host_path], root):
        return
    problem = f"git will not work in the box, since the workspace is a subfolder of {tilde(root)}"
    if is_within(str(plan.home), root):  # Such a repository holds dotfiles, and cannot be mounted.
        if tracking.holds(folder, is_folder=True):
            yield f"{problem}; commit on the host"
    elif plan.copies:
        yield f"{problem}; launch there instead"
    else:
        flag = "--rw" if plan.workspace.writable else "--ro"
        yield f"{problem}; launch there, or add `--layout host {flag} {typed(root)}`"


def _of_repository(plan: Plan, mounts: Sequence[Mount], dot_git: str) -> Iterator[str]:
    top = os.path.dirname(dot_git)
    git_folder = git_folder_of(top)
    if git_folder is None or not routes(mounts, top):
        return
    # `worktrees.py` has the note for a mount's own `.git` file.
    is_mounts_own = os.path.isfile(dot_git) and any(top == str(each.tree) for each in mounts)
    parts = [] if is_mounts_own else [("git folder", git_folder)]
    if routes(mounts, git_folder):
        parts += _parts(git_folder, str(plan.home))
    for what, path in parts:
        real = real_path(path)
        if real is None or not os.path.exists(real) or host_path(mounts, real):
            continue
        where = f"{routes(mounts, top)[0]} keeps its {what} in {tilde(real)}"
        if not routes(mounts, real):
            if plan.copies and what == "borrowed objects":  # The copy gets them.
                continue
            flag = "--ro" if what in ("borrowed objects", "included settings") else "--rw"
            folder = real if os.path.isdir(real) else os.path.dirname(real)
            remedy = f"if you set that up, add `--layout host {flag} {typed(folder)}`"
            if is_within(str(plan.home), folder):
                remedy = "move that to a folder that can be mounted"
            yield f"{where}, which git in the box cannot reach; {remedy}"
        elif not _leads_there(mounts, path):
            yield f"{where}, which git in the box reaches only with `--layout host`"


def _parts(git_folder: str, home: str) -> Iterator[tuple[str, str]]:
    """Yield what each part is, and its host path with any `..` left in."""
    common = common_folder(git_folder)
    yield "shared git folder", common
    for name in _LINKED_PARTS:
        if os.path.islink(link := f"{common}/{name}"):
            yield name, os.path.join(common, os.readlink(link))
    alternates = f"{common}/objects/info/alternates"
    for line in os.fsdecode(read_start(alternates, _MOST_BYTES) or b"").splitlines():
        if line and not line.startswith("#"):
            yield "borrowed objects", os.path.join(f"{common}/objects", line)
    settings = settings_of(git_folder)
    if work_tree := settings.get("core.worktree"):
        yield "work tree", os.path.join(git_folder, work_tree)
    if included := settings.get("include.path"):
        yield "included settings", repoconfig.as_path(included, common, home)


def _leads_there(mounts: Sequence[Mount], path: str) -> bool:
    """Whether a path that may climb out of its mount with `..` still arrives in the box."""
    start, climbs, rest = path.partition("/../")
    names = routes(mounts, start)
    if not climbs or not names:
        return True
    reached = os.path.normpath(f"{place_of(mounts, names[0])}/../{rest}")
    return name_of(mounts, reached) in routes(mounts, os.path.normpath(path))


def typed(folder: str) -> str:
    """Spell a folder as the user would in a shell."""
    shown = tilde(folder)
    return shown if shlex.quote(shown.lstrip("~")) == shown.lstrip("~") else shlex.quote(folder)
