"""A box's own copy of one folder of git hooks, which follows what the host changes in it."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from claude_box.folders import private_folder
from claude_box.guards import own_git
from claude_box.host.untrusted import names_in, read_for_box, read_start

_COMPARED_BYTES = 64 << 10


class HookCopy:
    def __init__(self, host: Path, folder: Path) -> None:
        """Make the copy inside `folder`, of which the box must see nothing else. Raises OSError."""
        self.host, self.copy = host, private_folder(folder / "copy")
        self._spare = folder / "spare"
        self._on_host = _versions(host)
        for name in self._on_host:
            _copy_tree(host / name, self.copy / name)
        self._given = _fingerprints(self.copy)
        self._is_behind = False

    def host_changed(self) -> None:
        self._is_behind = True

    def catch_up(self) -> None:
        """Give the box each entry that the host has changed, in place of the box's own."""
        if not self._is_behind:
            return
        self._is_behind = False
        before, self._on_host = self._on_host, _versions(self.host)
        if own_git.hooks_fit(self.host):
            for name in {name for name, _ in before.items() ^ self._on_host.items()}:
                with contextlib.suppress(OSError):
                    self._replace(name)

    def boxs_own(self) -> list[str]:
        """Name the hooks that the box wrote. An installer that writes the same changes nothing."""
        now = _fingerprints(self.copy)
        return [name for name, stamp in now.items() if self._given.get(name) != stamp]

    def _replace(self, name: str) -> None:
        """Only rename in the copy, since a write there would follow a link that the box made."""
        new, target = private_folder(self._spare) / name, self.copy / name
        try:
            _copy_tree(self.host / name, new)
            self._given |= _fingerprints(self._spare)
            if not os.path.lexists(new) or os.path.isdir(new) or os.path.isdir(target):
                with contextlib.suppress(FileNotFoundError):
                    target.rename(self._spare / f"{name}.old")
            new.rename(target)
        finally:
            shutil.rmtree(self._spare, ignore_errors=True)


def _copy_tree(source: Path, target: Path) -> None:
    below = () if source.is_symlink() else own_git.files_in(source)
    for path in (str(source), *below):
        with contextlib.suppress(FileNotFoundError):
            _copy_entry(path, target / os.path.relpath(path, source))


def _copy_entry(path: str, target: Path) -> None:
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        target.symlink_to(os.readlink(path))
    elif stat.S_ISDIR(mode):
        target.mkdir()
    elif stat.S_ISREG(mode):
        target.write_bytes(read_for_box(path, own_git.MOST_HOOK_BYTES))
        target.chmod(mode & 0o755 | 0o600)


def _versions(folder: Path) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for name in names_in(str(folder)):
        with contextlib.suppress(OSError):
            status = os.lstat(folder / name)
            found[name] = status.st_ino, status.st_ctime_ns, status.st_size, status.st_mode
    return found


def _fingerprints(folder: Path) -> dict[str, int]:
    names = names_in(str(folder))[: own_git.MOST_HOOKS]
    hooks = (name for name in names if "." not in name)
    return {name: hash(read_start(f"{folder}/{name}", _COMPARED_BYTES)) for name in hooks}
