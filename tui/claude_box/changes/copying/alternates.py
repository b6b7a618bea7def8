"""Gives a copied repository the objects that it borrows from others, as after `clone --shared`.

An earlier box could have named any folder in `objects/info/alternates`. So the folder is not
copied: git packs only what the repository's own refs, reflogs and index lead to.
"""

import os
import stat
import subprocess
from collections.abc import Sequence
from pathlib import Path

from claude_box.changes.copying.edits import CopyEditor
from claude_box.changes.copying.repositories import Layout, settings
from claude_box.errors import BoxError
from claude_box.host.programs import find_program
from claude_box.text import tilde

_PACK = (
    *("pack-objects", "--all", "--reflog", "--indexed-objects", "--missing=allow-any"),
    *("--non-empty", "--delta-base-offset", "--window=0", "-q", "objects/pack/pack"),
)
_FORMATS = {
    "extensions.objectformat": ("sha1", "sha256"),
    "extensions.refstorage": ("files", "reftable"),
}


def dissociate(
    edits: CopyEditor, layout: Layout, git_folder: str, untrusted: Sequence[Path]
) -> list[str]:
    """Returns the host folders that the repository borrowed from. Raises BoxError."""
    listed, config = f"{git_folder}/objects/info/alternates", f"{git_folder}/config"
    lines = os.fsdecode(edits.read(listed) or b"").splitlines()
    objects = layout.on_host(f"{git_folder}/objects")
    lenders = [os.path.normpath(os.path.join(objects, x)) for x in lines if x and x[0] != "#"]
    if not lenders:
        return []
    cannot = f"{tilde(os.path.dirname(objects))} borrows objects, and cannot be copied"
    remedy = "Run `git repack -a` there and delete objects/info/alternates, or go without --copy."
    program, own_config = find_program("git", untrusted), edits.read(config)
    if program is None:
        raise BoxError(f"{cannot} without git on the host", "Install it.")
    if own_config is None or not _is_plain(edits.top / git_folder):
        raise BoxError(f"{cannot}: it holds a symlink or a pointer to another git folder", remedy)
    edits.rewrite(listed, os.fsencode("".join(f"{lender}\n" for lender in lenders)))
    edits.rewrite(config, _neutral_config(settings(edits, git_folder)))
    edits.make_folder(f"{git_folder}/objects/pack")
    done = subprocess.run(
        [program, *_PACK],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        cwd=edits.top / git_folder,
        env={"GIT_DIR": ".", "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"},
        check=False,
    )
    if done.returncode:
        raise BoxError(cannot, *done.stderr.decode(errors="replace").splitlines()[:3], remedy)
    edits.rewrite(config, own_config)
    for path in (listed, f"{git_folder}/objects/info/commit-graphs"):  # A chain can span both.
        edits.remove(path)
    return lenders


def _neutral_config(own: dict[str, str]) -> bytes:
    """Keeps only the repository's format, since other settings can name programs."""
    formats = (
        f"{key.partition('.')[2]} = {own[key]}\n"
        for key, known in _FORMATS.items()
        if own.get(key) in known
    )
    return f"[core]\nrepositoryformatversion = 1\nbare\n[extensions]\n{''.join(formats)}".encode()


def _is_plain(git_folder: Path) -> bool:
    """Says whether git would read and write nothing outside this folder, but its alternates."""
    for folder, inner, files in os.walk(git_folder):
        if folder == str(git_folder):
            inner[:] = [name for name in inner if name not in ("hooks", "modules")]
            if "commondir" in files:
                return False
        modes = (os.lstat(f"{folder}/{name}").st_mode for name in (*inner, *files))
        if not all(stat.S_ISREG(mode) or stat.S_ISDIR(mode) for mode in modes):
            return False
    return True
