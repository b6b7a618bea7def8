"""Gives a box what Git LFS needs besides its filter: the program, its settings and its hooks."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from claude_box.host.git.gitdrivers import refusal
from claude_box.host.git.gitsettings import GitSettings
from claude_box.host.programs import find_program
from claude_box.host.toolfinder import SYSTEM
from claude_box.host.untrusted import names_in, read_start
from claude_box.policy.layout import TOOLS, Bind, File, Placement, Scratch, is_within
from claude_box.policy.mounts import Mount, routes, untrusted_folders
from claude_box.text import tilde

HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")

# git-lfs knows this old form as its own, and replaces it with that of its version.
_PRE_PUSH = b'#!/bin/sh\ngit lfs pre-push "$@"\n'
_OPTION = (
    r"lfs\.(fetch(include|exclude|recent\w+)|skipdownloaderrors|allowincompletepush"
    r"|setlockablereadonly|lockignoredfiles|concurrenttransfers|standalonetransferagent"
    r"|prune\w+|([^@]+\.)?(locksverify|access))"
)
_MOST_BYTES = 64 << 10


def host_program(mounts: Sequence[Mount]) -> Path | None:
    found = find_program("git-lfs", untrusted_folders(mounts))
    return found and found.resolve()


def program(host: Path | None, uses_host_system: bool) -> Iterator[Placement]:
    """Lends the host's git-lfs, which is one file, to a box that may have none."""
    if host and uses_host_system and any(is_within(str(host), folder) for folder in SYSTEM):
        return
    launcher = Path(__file__).with_name("git_lfs.sh").read_bytes()
    yield File(f"{TOOLS}/bin/git-lfs", launcher, executable=True)
    if host:
        yield Bind(host, f"{TOOLS}/git/git-lfs")


def settings_for_box(settings: GitSettings, mounts: Sequence[Mount]) -> dict[str, str]:
    """The options that come along. The filter refuses if one that it depends on cannot."""
    made = {key: each.value for key, each in settings.items() if re.fullmatch(_OPTION, key)}
    for key in ("lfs.url", "lfs.pushurl"):
        if key in settings and not any(routes(mounts, settings[key].file)):
            made[key] = re.sub(r"(?<=://)[^/]*@|\?.*", "", settings[key].value)
    problem = None
    if storage := settings.get("lfs.storage"):
        made["lfs.storage"] = storage.value
        if os.path.isabs(storage.value) and not routes(mounts, os.path.normpath(storage.value)):
            problem = f"lfs.storage is {storage.value}, which is not mounted; add it with --rw"
    for key, each in settings.items():
        if key.startswith("lfs.extension.") and not routes(mounts, each.file):
            problem = f"{each.file} sets an LFS extension; set it in the repository's config"
    if problem:
        command = refusal("filter lfs", problem)
        made |= {f"filter.lfs.{step}": command for step in ("clean", "smudge", "process")}
        made["filter.lfs.required"] = "true"
    return made


def is_used(work_tree: str, common_folder: str) -> bool:
    """Whether the repository has LFS objects, or names the filter in its main attributes."""
    files = (f"{work_tree}/.gitattributes", f"{common_folder}/info/attributes")
    return bool(names_in(f"{common_folder}/lfs/objects")) or any(
        b"filter=lfs" in (read_start(file, _MOST_BYTES) or b"") for file in files
    )


def missing_hook(work_tree: str) -> str:
    return (
        f"{tilde(work_tree)} uses Git LFS and has no pre-push hook, which a box cannot "
        "add; run `git lfs update` there before you push from the host"
    )


def active_hooks(folder: str) -> list[str]:
    names = (name for name in names_in(folder) if re.fullmatch(r"[a-z0-9-]+", name))
    paths = (f"{folder}/{name}" for name in names)
    return [os.path.basename(p) for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)]


def hooks_folder(target: str, real: str, names: Sequence[str]) -> Iterator[Placement]:
    """A folder in which git-lfs can install its hooks, and which runs the `real` folder's too.

    git-lfs installs them by itself when it can, and carries on in silence when it cannot. With
    no pre-push hook, `git push` would send pointers to objects that the server never gets.
    """
    yield Scratch(target)
    yield File(f"{target}/pre-push", _PRE_PUSH, writable=True, executable=True)
    for name in names:
        hook = shlex.quote(f"{real}/{name}")
        script = f'#!/bin/sh\n[ ! -x {hook} ] || exec {hook} "$@"\n'
        yield File(f"{target}/{name}", os.fsencode(script), writable=True, executable=True)
