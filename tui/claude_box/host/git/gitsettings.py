"""Lists the settings that the host's git would use in a repository, and where each comes from."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from claude_box.host.git.repoconfig import MOST_BYTES, MOST_FILES, as_path, parse
from claude_box.host.git.repository import common_folder, git_folder_of, pointer, settings_of
from claude_box.host.links import is_clear_of
from claude_box.host.untrusted import read_start, real_path
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, untrusted_folders
from claude_box.policy.plan import Plan

_MOST_DEPTH = 10  # As in git.
_CONDITION = r"includeif\.(gitdir|gitdir/i|onbranch|hasconfig:remote\.\*\.url):(.+)\.path"
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class GitSetting(NamedTuple):
    value: str
    file: str
    """With symlinks resolved."""
    is_trusted: bool
    """No box could have written it, or chosen its file. Only then may it name a file to be read."""


GitSettings = dict[str, GitSetting]
"""The last value of each key, which is the one that git uses."""


def config_home(plan: Plan, environ: Mapping[str, str]) -> str:
    return environ.get("XDG_CONFIG_HOME") or f"{plan.home}/.config"


def workspace_git_folder(plan: Plan) -> str:
    """The workspace's git folder, or the one that `git init` would make."""
    top = plan.workspace.tree
    above = (git_folder_of(str(each)) for each in (top, *plan.workspace.source.parents))
    return next(filter(None, above), f"{top}/.git")


def of_user(plan: Plan, environ: Mapping[str, str], git_folder: str) -> GitSettings:
    """The system's and the user's settings, with the includes that apply to this repository."""
    files = []
    if environ.get("GIT_CONFIG_NOSYSTEM", "").lower() in ("", "0", "false", "no", "off"):
        files.append(environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))
    if "GIT_CONFIG_GLOBAL" in environ:
        files.append(environ["GIT_CONFIG_GLOBAL"])
    else:
        files += [f"{config_home(plan, environ)}/git/config", f"{plan.home}/.gitconfig"]
    reader = _Reader(plan, git_folder)
    return dict(each for file in files for each in reader.read(file, is_trusted=True))


def of_repository(plan: Plan, git_folder: str) -> GitSettings:
    files = (f"{common_folder(git_folder)}/config", f"{git_folder}/config.worktree")
    reader = _Reader(plan, git_folder)
    return dict(each for file in files for each in reader.read(file, is_trusted=False))


class _Reader:
    def __init__(self, plan: Plan, git_folder: str) -> None:
        self._plan, self._git_folder = plan, git_folder
        self._files_left = MOST_FILES

    def read(self, file: str, is_trusted: bool, depth: int = 0) -> Iterator[tuple[str, GitSetting]]:
        """Yields settings in the order in which git reads them."""
        real = real_path(file)
        if real is None or depth > _MOST_DEPTH or not self._files_left:
            return
        self._files_left -= 1
        is_trusted = is_trusted and is_clear_of(file, untrusted_folders(self._plan.mounts))
        for key, value in parse(read_start(real, MOST_BYTES) or b""):
            if key == "include.path" or self._holds(key, file):
                included = as_path(value, os.path.dirname(file), str(self._plan.home))
                yield from self.read(included, is_trusted, depth + 1)
            else:
                yield key, GitSetting(value, real, is_trusted)

    def _holds(self, key: str, file: str) -> bool:
        """Whether the key is an `includeIf` whose test passes."""
        test = re.fullmatch(_CONDITION, key)
        if test is None:
            return False
        kind, pattern = test.groups()
        git_folder, workspace = self._git_folder, self._plan.workspace
        if kind.startswith("hasconfig"):
            settings = settings_of(git_folder).items()
            subjects = [value for name, value in settings if re.fullmatch(r"remote\..+\.url", name)]
        elif kind == "onbranch":
            subjects = list(filter(None, [pointer(f"{git_folder}/HEAD", "ref: refs/heads/")]))
        else:
            subjects = [_original(workspace, git_folder)]
            if workspace.spelled and git_folder == workspace_git_folder(self._plan):
                subjects.append(f"{workspace.spelled}/.git")
            if pattern.startswith(("~/", "./")):
                start = self._plan.home if pattern[0] == "~" else os.path.dirname(file)
                pattern = os.path.realpath(start) + pattern[1:]
            pattern = pattern if pattern.startswith("/") else f"**/{pattern}"
        if pattern.endswith("/") and not kind.startswith("hasconfig"):
            pattern += "**"
        return any(_matches(pattern, each, ignore_case=kind == "gitdir/i") for each in subjects)


def _original(workspace: Mount, git_folder: str) -> str:
    """Returns the user's git folder for one in a copy, since their `includeIf` names that."""
    if workspace.copy is None or not is_within(git_folder, str(workspace.copy)):
        return git_folder
    path = git_folder.removeprefix(str(workspace.copy))
    if is_within(path, "/.git") and (top := git_folder_of(str(workspace.source))):
        return top + path.removeprefix("/.git")
    return f"{workspace.source}{path}"


def _matches(pattern: str, subject: str, *, ignore_case: bool) -> bool:
    """Tracks every place in the subject at once: a box's pattern could stall a backtracking one."""
    if ignore_case:
        pattern, subject = pattern.lower(), subject.lower()
    places = {0}
    for piece in filter(None, re.split(r"(\*\*/?|\*|\?)", pattern)):
        step = re.compile(_WILDCARDS.get(piece) or re.escape(piece))
        longest = len(subject) if "*" in piece else len(piece)
        places = {
            end
            for start in places
            for end in range(start, min(start + longest, len(subject)) + 1)
            if step.fullmatch(subject, start, end)
        }
    return len(subject) in places
