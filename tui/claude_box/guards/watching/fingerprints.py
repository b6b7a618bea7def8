"""Expands host-run folders into their files, and fingerprints each file to detect a change."""

import hashlib
import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claude_box.guards.hostrun import GIT_CONFIG, GIT_POINTER, REPOSITORY, HostRun
from claude_box.guards.scan.walk import DEPENDENCY_FOLDERS
from claude_box.host.git import repoconfig
from claude_box.host.untrusted import names_in, read_start, real_path
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.tool_files import NAMED_KINDS

# What git, gh and editors write in everyday use, and none of which names a program.
_INERT_SETTING = (
    r"branch\..*\.(merge|rebase|description|(vscode|gh)-merge-base|github-pr-[a-z-]+)"
    r"|remote\..*\.(fetch|tagopt|prune|gh-resolved)|lfs\.(repositoryformatversion|.*\.access)"
    r"|user\.(name|email)|pull\.(rebase|ff)|push\.default|submodule\..*\.active"
)
_LOCATION_SETTING = r"branch\..*\.(push)?remote|(remote|submodule)\..*\.(push)?url"
_MOST_BYTES = 1 << 20
_MOST_READ = 2000
"""Past this many files in one folder, or `_MOST_BYTES` in one file, change times are compared."""
_SKIPPED = {".git", *DEPENDENCY_FOLDERS}


class Fingerprints(NamedTuple):
    """The state of some host-run files at one moment, by host path."""

    files: dict[str, tuple[HostRun, object]]
    """Each file that exists, with the item that it belongs to and its fingerprint."""
    folders: set[str]
    """The folders that were listed. A new entry in one is a new host-run file."""


def snapshot(mounts: Sequence[Mount], items: Iterable[HostRun]) -> Fingerprints:
    taken = Fingerprints({}, set())
    for item in items:
        if item.kind != REPOSITORY:
            _add(mounts, item, taken)
        elif os.path.lexists(f"{item.path}/HEAD"):
            taken.files[item.path] = (item, None)
    return taken


def _add(mounts: Sequence[Mount], item: HostRun, taken: Fingerprints) -> None:
    """Add a file, or all the files below a folder, following symlinks within the mounts."""
    may_be_folder = item.kind not in (GIT_POINTER, *NAMED_KINDS)
    pending, listed, count = deque([item.path]), set(), 0
    while pending:
        path = pending.popleft()
        real = real_path(path) if may_be_folder and os.path.isdir(path) else None
        if real and real not in listed and routes(mounts, real):
            listed.add(real)
            taken.folders.add(path)
            if not os.access(path, os.R_OK):  # A tool can still open a file in it by name.
                taken.files[path] = (item, "unlisted")
            pending += (
                f"{path}/{name}"
                for name in names_in(path)
                if name not in _SKIPPED and not name.endswith(".sample")
            )
        elif fingerprint := _fingerprint(path, item.kind, by_content=count < _MOST_READ):
            count += 1
            taken.files.setdefault(path, (item, fingerprint))


def _fingerprint(path: str, kind: str, by_content: bool) -> object:
    real = real_path(path) or path
    try:
        status = os.stat(real)
    except (OSError, ValueError):
        return real if os.path.islink(path) else None
    if not stat.S_ISREG(status.st_mode):
        return real if os.path.islink(path) else None
    content = (
        read_start(real, _MOST_BYTES) if by_content and status.st_size <= _MOST_BYTES else None
    )
    if content is None:
        return (real, status.st_ino, status.st_ctime_ns)
    if kind == GIT_CONFIG:
        return tuple(each for each in repoconfig.parse(content) if not _is_inert(*each))
    return (real != path and real, status.st_mode & stat.S_IXUSR, hashlib.sha256(content).digest())


def _is_inert(key: str, value: str) -> bool:
    if re.fullmatch(_LOCATION_SETTING, key):
        return "::" not in value  # `ext::` and its like run a program.
    return re.fullmatch(_INERT_SETTING, key) is not None
