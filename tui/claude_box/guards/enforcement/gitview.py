"""Makes git in the box overlook stand-ins, with settings that live outside the repository."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from claude_box.host.git import gitconfig
from claude_box.host.git.gitdrivers import HIDDEN_ATTRIBUTE
from claude_box.host.git.repository import Tracking, common_folder, pointed_at, pointer
from claude_box.host.untrusted import read_start
from claude_box.policy.layout import TOOLS, File, Grant
from claude_box.policy.mounts import Mount, mount_of, routes
from claude_box.policy.paths import ancestors
from claude_box.policy.patterns import literal
from claude_box.policy.places import place_of, real_routes

ENV = gitconfig.ENV
_FOLDER = gitconfig.FOLDER
_FILTER = "claude-box-hidden"
# A repository's own attributes outrank these. The last one lets its filters spot a stand-in.
_FROZEN = f"filter={_FILTER} -text {HIDDEN_ATTRIBUTE}"
_MOST_BYTES = 64 << 10


class UserLists(NamedTuple):
    """The user's own ignore list and attributes, as far as the box is given them."""

    ignore: str
    attributes: str


class GitView:
    """Each repository has its own lists, so one that a test suite makes in /tmp is unaffected."""

    def __init__(self, mounts: Sequence[Mount], tracking: Tracking) -> None:
        self._mounts, self._tracking = mounts, tracking
        self._ignored: defaultdict[str, list[str]] = defaultdict(list)
        self._frozen: defaultdict[str, list[str]] = defaultdict(list)
        self._let_through: list[str] = []
        self._negations: dict[str, list[str]] = {}

    def ignore(self, path: str, host: str, is_stand_in: bool = False) -> None:
        """`git add -A` passes over this untracked path."""
        for condition, pattern in self._patterns(path, host):
            self._ignored[condition].append(pattern)
        if is_stand_in and self._may_be_let_through(host):
            self._let_through.append(path)

    def freeze(self, path: str, host: str) -> None:
        """Make a tracked file always seem, to git, to hold what is staged for it."""
        for condition, pattern in self._patterns(path, host):
            self._frozen[condition].append(f"{quoted(pattern)} {_FROZEN}")

    def files(self, users_own: UserLists) -> list[File]:
        """git reads one ignore list and one attributes file, so each begins with the user's own."""
        files, config = [], ""
        for number, condition in enumerate(sorted({*self._ignored, *self._frozen}, key=len)):
            place = f"{_FOLDER}/{number}"
            settings = f"[core]\nexcludesFile = {place}.ignore\n"
            files.append(_file(f"{place}.ignore", users_own.ignore, *self._ignored[condition]))
            if condition in self._frozen:
                settings += f"attributesFile = {place}.attributes\n"
                settings += f'[filter "{_FILTER}"]\nclean = git cat-file blob :0:%f\n'
                files.append(
                    _file(f"{place}.attributes", users_own.attributes, *self._frozen[condition])
                )
            files.append(_file(f"{place}.config", settings))
            config += f"[includeIf {quoted('gitdir:' + condition)}]\npath = {place}.config\n"
        if self._let_through:
            script = Path(__file__).with_name("git.sh").read_bytes()
            files.append(File(f"{TOOLS}/bin/git", script, executable=True))
            files.append(_file(f"{_FOLDER}/stand-ins", *self._let_through))
        return [*files, _file(gitconfig.STAND_INS, config)] if files else []

    def _may_be_let_through(self, host: str) -> bool:
        """A repository's own lists outrank any that a setting names. This errs towards yes."""
        folder, name = os.path.split(host)
        lists = [f"{each}/.gitignore" for each in ancestors(folder) if routes(self._mounts, each)]
        if repository := self._tracking.repository(folder):
            lists.append(f"{common_folder(repository.git_folder)}/info/exclude")
        for file in set(lists) - self._negations.keys():
            lines = os.fsdecode(read_start(file, _MOST_BYTES) or b"").splitlines()
            negations = (line[1:].rstrip() for line in lines if line.startswith("!"))
            self._negations[file] = [os.path.basename(each).replace("\\", "") for each in negations]
        return any(fnmatchcase(name, each) for file in lists for each in self._negations[file])

    def _patterns(self, path: str, host: str) -> Iterator[tuple[str, str]]:
        repository = self._tracking.repository(os.path.dirname(host))
        git_folders = real_routes(self._mounts, repository.git_folder) if repository else []
        mount = mount_of(self._mounts, path)
        if repository and git_folders:
            inside = "/" + repository.relative(host)
        elif mount:  # Ready for a `git init` there.
            inside = path[len(mount.target) :]
            git_folders = real_routes([mount], f"{mount.tree}/.git")
        for git_folder in git_folders:
            yield as_pattern(git_folder), as_pattern(inside)


def ignore_list(granted: Iterable[Grant], home: Path) -> UserLists:
    placements = (placement for grant in granted for placement in grant.placements)
    files = {each.target: each.content for each in placements if isinstance(each, File)}
    contents = (files.get(f"{home}/.config/git/{name}", b"") for name in UserLists._fields)
    return UserLists(*map(os.fsdecode, contents))


def as_pattern(path: str) -> str:
    return re.sub(r"[\r\n]", "?", literal(path))


def quoted(text: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text) + '"'


def _file(target: str, *lines: str) -> File:
    return File(target, os.fsencode("".join(f"{line}\n" for line in lines)))


def repointed(mounts: Sequence[Mount], dot_git: str) -> Iterator[File]:
    """A `.git` file whose relative path leaves its mount leads nowhere in a box."""
    written, git_folder = pointer(dot_git, "gitdir: "), pointed_at(dot_git, "gitdir: ")
    reachable = real_routes(mounts, git_folder) if git_folder else []
    if not written or os.path.isabs(written) or not reachable:
        return
    for route in routes(mounts, dot_git):
        folders = (os.path.dirname(each) for each in (route, place_of(mounts, route)))
        if any(os.path.normpath(os.path.join(each, written)) not in reachable for each in folders):
            yield _file(route, f"gitdir: {reachable[0]}")
