"""Makes what a box sees in place of a hidden file or folder."""

import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path

from claude_box.guards import masks
from claude_box.guards.guard import Guard
from claude_box.guards.scan.signatures import has_git_login
from claude_box.guards.survey import Survey
from claude_box.host.git.gitindex import GITLINK, IndexEntry
from claude_box.host.git.repoconfig import MOST_BYTES
from claude_box.host.git.repository import Tracking, is_own_config
from claude_box.host.untrusted import read_for_box, real_path
from claude_box.policy.layout import is_within
from claude_box.policy.paths import Why

NOTICE_NAME = "HIDDEN-BY-CLAUDE-BOX"
MOST_TRACKED = 2000
"""In one hidden folder. git in the box starts a process for each."""

_NOTICE = "hidden by claude-box. This is a stand-in: the real content is not in the box."
_PADDED_BYTES = 4096


def notice(name: str) -> bytes:
    """A stand-in's text, in the file's own syntax so that a loader finds it valid and empty."""
    if name.endswith((".json", ".tfstate", ".dockercfg")):
        return f'{{"//": "{_NOTICE}"}}\n'.encode()
    return f"{'<?php ' if name.endswith('.php') else ''}# {_NOTICE}\n".encode()


def masked(guard: Guard, survey: Survey) -> bytes:
    """A masked file's stand-in, from the file as it is now."""
    host = str(guard.host_path)
    entry = Tracking().entry(host) if guard in survey.tracked else None
    if (content := survey.masks.content(host, entry)) is not None:
        return content
    size = min(entry.size, masks.MOST_BYTES) if entry else len(notice(host))
    return notice(host).ljust(size, b"\n")[:size]


def rewrite(place: Path, content: bytes) -> None:
    """Change a stand-in in place, which needs no new mount.

    Blank lines cover the end of a longer text, so a reader finds neither that nor an empty file.
    """
    with open(place, "r+b") as file:
        file.write(content.ljust(os.fstat(file.fileno()).st_size, b"\n"))
        file.truncate(len(content))


def make_mount_points(folder: Path, guard: Guard, inside: Sequence[Guard]) -> None:
    """Make a place for each inner guard, in the read-only folder that replaces theirs."""
    for inner in inside:
        point = folder / inner.host_path.relative_to(guard.host_path)
        point.parent.mkdir(parents=True, exist_ok=True)
        if inner.is_folder:
            point.mkdir(exist_ok=True)
        else:
            point.touch()


def tracked_files(
    guard: Guard, inside: Sequence[Guard], tracking: Tracking
) -> dict[str, IndexEntry]:
    """Return the tracked files that the guard hides, by host path."""
    host = str(guard.host_path)
    if not guard.is_folder:
        entry = tracking.entry(host)
        return {host: entry} if entry else {}
    if tracking.repository(host) != tracking.repository(os.path.dirname(host)):
        return {}
    return {
        f"{host}/{name}": entry
        for name, entry in tracking.entries_below(host).items()
        if not {"", ".", ".."} & set(name.split("/"))  # A box can write the index.
        and not any(is_within(f"{host}/{name}", str(inner.host_path)) for inner in inside)
    }


def make(
    place: Path, guard: Guard, inside: Sequence[Guard], tracked: dict[str, IndexEntry]
) -> None:
    host = str(guard.host_path)
    if guard.is_folder:
        _make_folder(place, guard, inside, tracked)
    elif tracked:
        _make_like(place, host, tracked[host])
    elif guard.rule == Why.SECRET and is_own_config(host):
        place.write_bytes(without_logins(git_config(host)))
    else:
        place.write_bytes(notice(host))


def _make_folder(
    place: Path, guard: Guard, inside: Sequence[Guard], tracked: dict[str, IndexEntry]
) -> None:
    place.mkdir()
    make_mount_points(place, guard, inside)
    if guard.rule != Why.OWN_FOLDER:
        (place / NOTICE_NAME).write_bytes(notice(NOTICE_NAME))
    # Symlinks come last, so that no file is ever made through one.
    for host, entry in sorted(tracked.items(), key=lambda item: stat.S_ISLNK(item[1].mode)):
        inner = place / Path(host).relative_to(guard.host_path)
        try:
            if is_within(os.path.realpath(inner.parent), os.path.realpath(place)):
                inner.parent.mkdir(parents=True, exist_ok=True)
                if entry.mode == GITLINK:
                    inner.mkdir()
                elif stat.S_ISLNK(entry.mode) and _is_own_link(host):
                    inner.symlink_to(os.readlink(host))
                else:
                    _make_like(inner, host, entry)
        except (FileExistsError, NotADirectoryError):
            continue  # git writes no index in which one name is both a file and a folder.


def _is_own_link(host: str) -> bool:
    """Whether this is a symlink with none above it. A forged entry could name one outside."""
    return os.path.islink(host) and real_path(os.path.dirname(host)) == os.path.dirname(host)


def _make_like(place: Path, host: str, entry: IndexEntry) -> None:
    """Make a stand-in of the index's size and mode, or git would call the file changed."""
    with open(place, "xb") as file:
        file.write(notice(host).ljust(_PADDED_BYTES, b"\n"))
        file.truncate(entry.size)
    place.chmod(0o755 if entry.mode & stat.S_IXUSR else 0o644)


def is_submodule_config(host: str) -> bool:
    return "modules" in host.partition(".git/")[2].split("/") and is_own_config(host)


def git_config(host: str) -> bytes:
    """A git config's content, without the `core.worktree` that a submodule does not need.

    `git submodule update` writes that setting anew wherever it finds it, and dies if it cannot.
    """
    config = read_for_box(host, MOST_BYTES)
    return re.sub(rb"(?m)^\tworktree = .*\n", b"", config) if is_submodule_config(host) else config


def without_logins(config: bytes) -> bytes:
    """git cannot work without its config, so only the logins are taken out."""
    lines = re.sub(rb"(https?://)[^\s/@]+@", rb"\1", config).splitlines(keepends=True)
    kept = b"".join(line for line in lines if not has_git_login(line))
    return b"# Logins in this file are hidden by claude-box.\n" + kept
