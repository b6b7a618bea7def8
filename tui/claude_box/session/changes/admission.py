"""Decides which of a copy's changes may reach the user's folder. The copy is hostile input.

The session's path rules are laid over the folder as it is now, so a file that has become a secret
since the launch counts as one.
"""

import contextlib
import functools
import re
import stat
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path

from claude_box.changes import live, marks, steps
from claude_box.changes.review import Review
from claude_box.changes.snapshots import nofollow, trees
from claude_box.changes.snapshots.trees import Change
from claude_box.folders import Folders
from claude_box.guards.loaded_paths import LoadedPaths
from claude_box.guards.survey import survey
from claude_box.launch.mounts import checked_home
from claude_box.policy.mounts import Mount
from claude_box.policy.paths import Why
from claude_box.policy.plan import Plan
from claude_box.policy.profile import Access
from claude_box.session.changes.copy_settings import CopySettings

# What NTFS and FAT take for `.git`, and the characters that HFS+ leaves out of a name.
_LIKE_DOT_GIT = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[:/\\]|\Z)", re.IGNORECASE)
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_FOLDER_SIGNS = ({"head", "objects", "refs"}, {"head", "commondir"})


class Hold(Enum):
    """Why a change is not applied."""

    PROTECTED = "hidden or protected"
    GIT_FOLDER = "git would take it for part of a repository's own folder"
    HOST_RUNS = "the host runs it by itself"
    """It is applied if the user names it."""


class Admission:
    def __init__(
        self, review: Review, settings: CopySettings, folders: Folders, environ: Mapping[str, str]
    ) -> None:
        self._review, workspace = review, review.roots[0]
        mount = Mount(workspace.source, workspace.target, True, settings.spelled)
        self.plan = Plan(
            checked_home(environ), (mount,), paths=settings.paths, secrets=settings.secrets
        )
        """The session's rules, as they would hold for a launch in place now."""
        self.survey = survey(self.plan, folders)

    def holds(self, number: int, changes: Sequence[Change]) -> dict[str, Hold]:
        """Returns the reason for each change to one root that is held back."""
        root, held = self._review.roots[number], {}
        in_git_folders = self._in_git_folders(number, changes) if changes else set()
        for path, old, new in changes:
            host, sides = f"{root.source}/{path}", list(filter(None, (old, new)))
            if self.is_protected(host, any(side.is_folder for side in sides)):
                held[path] = Hold.PROTECTED
            elif path in in_git_folders or _LIKE_DOT_GIT.search(_IGNORABLE.sub("", path)):
                held[path] = Hold.GIT_FOLDER
            elif not all(side.is_folder for side in sides):
                is_link = any(stat.S_ISLNK(side.mode) for side in sides)
                if marks.runs_by_itself(host[len(str(self._workspace)) :]) or self._loaded.covers(
                    host, is_link
                ):
                    held[path] = Hold.HOST_RUNS
        return held

    def is_protected(self, host: str, is_folder: bool = False) -> bool:
        ruling = self.survey.policy.by_any_route(host, is_folder)
        return ruling.access is not Access.WRITE and ruling.rule is not Why.HOST_RUNS

    @property
    def _workspace(self) -> Path:
        return self._review.roots[0].source

    @functools.cached_property
    def _loaded(self) -> LoadedPaths:
        return LoadedPaths(self.survey, str(self.plan.home))

    def _in_git_folders(self, number: int, changes: Sequence[Change]) -> set[str]:
        """Returns the changed paths in a folder that is a bare repository, or would become one."""
        review, paths = self._review, [change.path for change in changes]
        above = {path: {"", *steps.folders_above(path)} for path in paths}
        folders = set().union(*above.values())
        in_copy = trees.find(review.objects, review.present[number], folders - {""})
        are, become = set(), set()
        with nofollow.top_folder(review.roots[number].source) as top:
            for folder in folders:
                names = []
                with contextlib.suppress(OSError):
                    names = live.names(top, folder)
                tree = trees.subtree(in_copy[folder]) if folder else review.present[number]
                if _is_git_folder(names):
                    are.add(folder)
                elif _is_git_folder([*names, *trees.read(review.objects, tree)]):
                    become.add(folder)
        # The workspace's other files can still be applied, if the top does not get these names.
        signs = set().union(*_GIT_FOLDER_SIGNS) if "" in become else set()
        closed = are | (become - {""})
        return {x for x in paths if above[x] & closed or x.split("/")[0].casefold() in signs}


def _is_git_folder(names: Sequence[str]) -> bool:
    folded = {name.casefold() for name in names}
    return any(signs <= folded for signs in _GIT_FOLDER_SIGNS)
